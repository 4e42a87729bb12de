//! The files and folders that flags name. They are checked before the build, and no file of another kind is replaced.

use std::io::{BufReader, Read, Write};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::error::{Error, Result};
use crate::run::RunOptions;
use crate::system::files::{check_writable, follow, links_from, remove_dead_partials, write_whole};

/// The kind of an output file.
#[derive(Clone, Copy)]
pub enum Content {
    Report,
    Timeline,
}

/// The place of `--report` or `--timings`.
pub struct OutputFile {
    content: Content,
    /// Absolute. The links to an ordinary file are followed.
    pub path: PathBuf,
    /// A pipe, a device or an open descriptor: it is written to, and never replaced.
    is_stream: bool,
}

/// The fields by which a report is known, however it has been laid out since.
#[derive(Deserialize)]
#[expect(dead_code, reason = "only their presence matters")]
struct ReportFields {
    format: u32,
    whlfactory: String,
    success: bool,
    /// `verify` lists files in their place.
    #[serde(alias = "files")]
    cells: IgnoredAny,
}

impl OutputFile {
    pub fn check(content: Content, path: &Path) -> Result<Self> {
        if is_stream(path) {
            return Ok(Self { content, path: std::path::absolute(path)?, is_stream: true });
        }
        let output = Self { content, path: follow(path).map_err(Error::into_input)?, is_stream: false };
        let can_be_folder = |folder: &&Path| !folder.ancestors().any(is_no_folder);
        let folder = if output.path.is_dir() { None } else { output.path.parent().filter(can_be_folder) };
        let Some(folder) = folder else {
            return Err(Error::input(format!("{} cannot be a file", output.path.display()))
                .hint("name a file in a folder"));
        };
        output.check_replaceable()?;
        check_writable(folder).map_err(|error| error.hint(output.hint()))?;
        remove_dead_partials(folder);
        Ok(output)
    }

    /// Refuses a file whose place the run needs for another output.
    pub fn check_apart(&self, options: &RunOptions) -> Result<()> {
        let mut folders = options.sdk.iter().map(|(folder, _)| folder).chain([&options.out_dir]);
        let is_named_twice = options.own_files.iter().filter(|file| **file == self.path).count() > 1;
        if !self.is_stream && (is_named_twice || folders.any(|folder| folder.starts_with(&self.path))) {
            return Err(
                Error::input(format!("two outputs would go to {}", self.path.display())).hint(self.hint())
            );
        }
        Ok(())
    }

    pub fn write(&self, text: &str) -> Result<()> {
        if !self.is_stream {
            // The build may have put something there.
            self.check_replaceable()?;
            return write_whole(&self.path, text);
        }
        // Opened again, a redirected file would have a second position, and later lines would overwrite these.
        let descriptor = links_from(&self.path).find(|path| is_descriptor(path));
        let written = match descriptor.as_deref().and_then(|path| path.file_name()?.to_str()) {
            Some("1") => {
                std::io::stdout().write_all(text.as_bytes()).and_then(|()| std::io::stdout().flush())
            }
            Some("2") => std::io::stderr().write_all(text.as_bytes()),
            _ => fs_err::OpenOptions::new().append(true).open(&self.path)?.write_all(text.as_bytes()),
        };
        // A reader that has left, such as `head`, is no failure.
        written.or_else(|error| match error.kind() {
            std::io::ErrorKind::BrokenPipe => Ok(()),
            _ => Err(Error::from(error).context(format!("cannot write to {}", self.path.display()))),
        })
    }

    fn check_replaceable(&self) -> Result<()> {
        let Ok(metadata) = self.path.metadata() else { return Ok(()) };
        // `mktemp` makes an empty file, but in a Python package an empty file has a meaning.
        let is_python = self
            .path
            .extension()
            .is_some_and(|suffix| suffix == "py" || suffix == "pyi" || suffix == "typed");
        if metadata.is_file() && ((metadata.len() == 0 && !is_python) || self.is_earlier_output()) {
            return Ok(());
        }
        let noun = match self.content {
            Content::Report => "report",
            Content::Timeline => "timeline",
        };
        Err(Error::input(format!("{} exists, and is not an earlier {noun}", self.path.display()))
            .hint(format!("{}, or delete this one first", self.hint())))
    }

    fn is_earlier_output(&self) -> bool {
        let Ok(file) = std::fs::File::open(&self.path) else { return false };
        match self.content {
            Content::Report => serde_json::from_reader::<_, ReportFields>(BufReader::new(file)).is_ok(),
            Content::Timeline => {
                let mut start = Vec::new();
                file.take(256).read_to_end(&mut start).is_ok()
                    && String::from_utf8_lossy(&start).contains(super::timeline::TITLE)
            }
        }
    }

    fn hint(&self) -> &'static str {
        match self.content {
            Content::Report => "name another file with --report",
            Content::Timeline => "name another file with --timings",
        }
    }
}

/// The absolute path of a folder that a flag names. It need not exist yet.
pub fn folder(path: &Path) -> Result<PathBuf> {
    let path = follow(path).map_err(Error::into_input)?;
    if path.ancestors().any(is_no_folder) {
        return Err(Error::input(format!("{} cannot be a folder", path.display())).hint("name another"));
    }
    remove_dead_partials(&path);
    Ok(path)
}

fn is_no_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok() && !path.is_dir()
}

/// As `/dev/fd/3` or `/proc/self/fd/1`, where `/dev/stdout` leads.
fn is_descriptor(path: &Path) -> bool {
    let is_listing =
        |folder: &Path| folder.ends_with("fd") && (folder.starts_with("/proc") || folder == "/dev/fd");
    path.parent().is_some_and(is_listing) && path.exists()
}

/// A disk is a device too, but one that holds data.
#[cfg(unix)]
fn is_stream(path: &Path) -> bool {
    use std::os::unix::fs::FileTypeExt;
    let is_pipe_or_device = |kind: std::fs::FileType| kind.is_fifo() || kind.is_char_device();
    path.metadata().is_ok_and(|metadata| is_pipe_or_device(metadata.file_type()))
        || links_from(path).any(|path| is_descriptor(&path))
}

/// `NUL`, `CON` and named pipes all have this start once they are absolute.
#[cfg(windows)]
fn is_stream(path: &Path) -> bool {
    std::path::absolute(path).is_ok_and(|path| path.to_string_lossy().starts_with(r"\\.\"))
}
