//! `whlfactory init`.

use super::arguments::InitArguments;
use crate::error::Result;

pub fn run(arguments: &InitArguments) -> Result<()> {
    crate::init::init(&arguments.path, &super::terminal::Terminal::new(super::terminal::Verbosity::Normal))
        .map(|recipe| super::print::print_data(&recipe.display().to_string()))
}
