//! `whlfactory init`.

use super::arguments::InitArguments;
use crate::error::Result;

pub fn run(arguments: &InitArguments) -> Result<()> {
    crate::factory::init(&arguments.path, &super::terminal::Terminal::new(super::terminal::Verbosity::Normal))
        .map(|recipe| super::print_data(&recipe.display().to_string()))
}
