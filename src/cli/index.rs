//! `whlfactory index`.

use std::path::PathBuf;

use clap::Args;

use super::terminal::{Terminal, Verbosity};
use crate::error::Result;
use crate::release::{index, wheels_in};

#[derive(Args)]
pub struct IndexArguments {
    /// A folder of wheels, or one wheel
    dir: PathBuf,
    /// The index's folder. Wheels that are already in it are kept
    #[arg(short, long, value_name = "SITE")]
    out_dir: PathBuf,
}

pub fn run(arguments: &IndexArguments) -> Result<()> {
    let places = index(&wheels_in(&arguments.dir)?, &arguments.out_dir, &Terminal::new(Verbosity::Normal))?;
    places.iter().for_each(|place| super::print::print_data(&place.to_string_lossy()));
    Ok(())
}
