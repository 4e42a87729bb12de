//! `whlfactory schema`.

use crate::error::Result;
use crate::project::recipe::Recipe;

pub fn run() -> Result<()> {
    super::print::print_data(&Recipe::json_schema_text());
    Ok(())
}
