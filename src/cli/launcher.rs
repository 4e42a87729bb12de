//! whlfactory as the launcher in front of a compiler. Only its own shims call it so.

use std::process::ExitCode;

use super::print::print_message;
use crate::launcher::{Ended, FLAG, launch};

/// `None` if whlfactory was called as usual.
pub fn run_if_asked() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    arguments.next().filter(|first| first == FLAG)?;
    let Ended { code, said } = launch(&Vec::from_iter(arguments))
        .unwrap_or_else(|error| Ended { code: 1, said: format!("whlfactory: {error}") });
    if !said.is_empty() {
        print_message(said.trim_end_matches('\n'));
    }
    Some(code.into())
}
