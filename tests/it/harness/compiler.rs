//! A compiler that notes what it really compiles, and can be made to do more on the way.

use std::path::PathBuf;

use super::files::script;
use super::project::Project;

/// A script around `cc`, which is the project's `CC`.
pub struct Compiler {
    pub folder: PathBuf,
}

impl Compiler {
    /// `around` is shell code for each compile and link that is no trial of CMake's. It has `$file`, the name of the
    /// source or `link`, and `$here`, a folder for its own use. If it ends, the command runs.
    pub fn new(project: &mut Project, around: &str) -> Self {
        let folder = project.home.path().join("compiler");
        let text = format!(
            r####"here=${{0%/*}}
case " $* " in
*" -E "*|*" -### "*|*" -fsyntax-only "*|*cmTC_*|*CompilerId*) exec cc "$@";;
*" -c "*) for word; do case $word in *.c) file=${{word##*/}};; esac; done; echo "$file" >>"$here/compiled";;
*" -shared "*) file=link;;
*) exec cc "$@";;
esac
{around}
exec cc "$@""####
        );
        script(&folder.join("noting-cc"), &text);
        project.prefer(&folder).set("CC", "noting-cc");
        Self { folder }
    }

    /// The names of the sources that were compiled since the last call, sorted, with spaces between them.
    pub fn compiled(&self) -> String {
        let mut names = self.take("compiled");
        names.sort();
        names.join(" ")
    }

    /// The lines of a file in its folder, which starts anew.
    pub fn take(&self, name: &str) -> Vec<String> {
        let text = std::fs::read_to_string(self.folder.join(name)).unwrap_or_default();
        fs_err::write(self.folder.join(name), "").unwrap();
        text.lines().map(str::to_owned).collect()
    }
}
