//! Keeps shared objects between runs and machines, in the user's ccache or sccache.
//!
//! Their own keys hold a command's absolute paths, our path maps among them, so a checkout at another path would miss.
//! Our key has none. So the cache is shown a stand-in compile, whose source is that key and whose result is the stored
//! object. The real compile runs beside it, and gives the same bytes as with no cache.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::compiler::Compiler;
use super::store::{Store, Stored};
use crate::error::Result;

/// What objects call the project when they go to a cache.
pub const PROJECT: &str = "/project";

/// The stand-in compiler. It leaves preprocessing to the real one, and fails unless it is given its result.
const STAND_IN: &str = r#"#!/bin/sh
case " $* " in *" -E "*) exec "$WHLFACTORY_PREPROCESSOR" "$@" ;; esac
[ -f result ] && cp result key.o
"#;

/// One key's place in a cache.
pub struct Slot<'a> {
    cache: &'a Path,
    compiler: &'a Compiler,
    stand_in: PathBuf,
    preprocessor: PathBuf,
    folder: TempDir,
}

impl<'a> Slot<'a> {
    /// `None` if the compiler is under no cache. `host` is nvcc's host compiler.
    pub fn open(
        compiler: &'a Compiler,
        host: Option<&Path>,
        store: &Store,
        key: &str,
    ) -> Result<Option<Self>> {
        let Some(cache) = compiler.cache() else { return Ok(None) };
        let folder = tempfile::tempdir()?;
        fs_err::write(folder.path().join("key.c"), format!("const char key[] = \"{key}\";\n"))?;
        let preprocessor = host.unwrap_or(&compiler.program).to_owned();
        Ok(Some(Self { cache, compiler, stand_in: stand_in(store)?, preprocessor, folder }))
    }

    pub fn get(&self) -> Result<Option<Stored>> {
        self.ask()?;
        Ok(Stored::read(&self.folder.path().join("key.o")))
    }

    /// A cache that is full or out of reach only keeps less.
    pub fn put(&self, stored: &Stored) -> Result<()> {
        fs_err::write(self.folder.path().join("result"), stored.to_bytes())?;
        self.ask()
    }

    fn ask(&self) -> Result<()> {
        let shell = self.compiler.start("/bin/sh").args(["-c", r#"cd "$0" && exec "$@" -c key.c -o key.o"#]);
        shell
            .args([self.folder.path(), self.cache, &self.stand_in])
            .envs([("WHLFACTORY_PREPROCESSOR", &self.preprocessor)])
            // The stand-in is new in each run, and the key names the real compiler.
            .envs([("CCACHE_COMPILERCHECK", "none")])
            .capture()?;
        Ok(())
    }
}

/// One for the whole run, since sccache first tries out each compiler that is new to it.
fn stand_in(store: &Store) -> Result<PathBuf> {
    let file = store.locks.join("gcc");
    let _lock = store.lock("stand-in", || Ok(()))?;
    if !file.exists() {
        fs_err::write(&file, STAND_IN)?;
        fs_err::set_permissions(&file, std::fs::Permissions::from_mode(0o755))?;
    }
    Ok(file)
}
