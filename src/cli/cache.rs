//! `whlfactory cache`.

use super::arguments::CacheAction;
use super::print::print_data;
use super::select::cache_dir;
use super::table;
use crate::error::{Result, counted};
use crate::wheel::{cache_usage, clean_cache};

pub fn run(action: CacheAction) -> Result<()> {
    let folder = cache_dir()?;
    let (usage, verb) = match action {
        CacheAction::Show => (cache_usage(&folder)?, "in"),
        CacheAction::Clean => (clean_cache(&folder)?, "removed from"),
    };
    let files = counted(usage.entries, "compressed file");
    print_data(&format!("{files} ({}) {verb} {}", table::size(usage.bytes), folder.display()));
    Ok(())
}
