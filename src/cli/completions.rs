//! `whlfactory completions`.

use clap::CommandFactory;

use super::arguments::Arguments;

pub fn run(shell: clap_complete::Shell) {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "whlfactory", &mut script);
    super::print::print_data(String::from_utf8_lossy(&script).trim_end());
}
