//! `whlfactory schema`.

use crate::error::Result;

pub fn run() -> Result<()> {
    super::print_data(&format!("{:#}", schemars::schema_for!(crate::recipe::Recipe).as_value()));
    Ok(())
}
