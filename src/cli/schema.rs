//! `whlfactory schema`.

use crate::error::Result;
use crate::recipe::Recipe;

pub fn run() -> Result<()> {
    super::print_data(&Recipe::json_schema_text());
    Ok(())
}
