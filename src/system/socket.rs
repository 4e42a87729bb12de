//! A Unix socket that only this user can reach, and whose listener can be stopped even if its file is gone.

use std::io::{self, ErrorKind, PipeReader, PipeWriter, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

/// Systems allow a socket's path about a hundred bytes.
const LONGEST_FOLDER: usize = 60;
const OWNER_ONLY: u32 = 0o700;

/// The place of a socket: a private temporary folder, which is removed on drop.
pub struct Socket {
    folder: tempfile::TempDir,
}

/// Listens on a socket, and removes its file on drop.
pub struct Listener {
    listener: UnixListener,
    path: PathBuf,
    /// The device and the inode of the file that was bound.
    file: (u64, u64),
    /// A byte in this pipe tells `accept` to stop.
    stop_reader: PipeReader,
    stop_writer: PipeWriter,
}

impl Socket {
    pub fn new() -> Result<Self> {
        let mut parent = std::env::temp_dir();
        if parent.as_os_str().len() >= LONGEST_FOLDER {
            parent = PathBuf::from("/tmp");
        }
        let folder = tempfile::Builder::new()
            .prefix("whlfactory-")
            .permissions(PermissionsExt::from_mode(OWNER_ONLY))
            .tempdir_in(parent)?;
        Ok(Self { folder })
    }

    pub fn path(&self) -> PathBuf {
        self.folder.path().join("socket")
    }

    pub fn listen(&self) -> Result<Listener> {
        self.restore_folder()?;
        let path = self.path();
        let listener = UnixListener::bind(&path)
            .map_err(|error| Error::step(format!("cannot listen on {}: {error}", path.display())))?;
        listener.set_nonblocking(true)?;
        let file = file_identity(&path)?;
        let (stop_reader, stop_writer) = io::pipe()?;
        Ok(Listener { listener, path, file, stop_reader, stop_writer })
    }

    /// A cleaner may have removed the folder while nobody listened, which has done no harm.
    fn restore_folder(&self) -> Result<()> {
        let folder = self.folder.path();
        std::fs::DirBuilder::new().recursive(true).mode(OWNER_ONLY).create(folder)?;
        let metadata = fs_err::symlink_metadata(folder)?;
        if !metadata.is_dir() || metadata.uid() != rustix::process::geteuid().as_raw() {
            return Err(Error::step(format!("another user has replaced the folder {}", folder.display()))
                .hint("set TMPDIR to a folder of your own"));
        }
        Ok(())
    }
}

impl Listener {
    /// Waits for the next connection. Returns `None` once `stop` has been called.
    pub fn accept(&self) -> io::Result<Option<UnixStream>> {
        let readable = |fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
        let is_passing = |error: &io::Error| {
            matches!(
                error.kind(),
                ErrorKind::Interrupted | ErrorKind::WouldBlock | ErrorKind::ConnectionAborted
            )
        };
        loop {
            let mut watched = [readable(self.stop_reader.as_raw_fd()), readable(self.listener.as_raw_fd())];
            // SAFETY: the array has as many entries as the call is told, and both descriptors are open.
            let ready = unsafe { libc::poll(watched.as_mut_ptr(), 2, -1) };
            if watched[0].revents != 0 {
                return Ok(None);
            }
            let accepted = if ready < 0 { Err(io::Error::last_os_error()) } else { self.listener.accept() };
            match accepted {
                Ok((stream, _)) => {
                    // On macOS a connection inherits the listener's mode.
                    stream.set_nonblocking(false)?;
                    return Ok(Some(stream));
                }
                Err(error) if is_passing(&error) => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Ends every call of `accept`, now and later.
    pub fn stop(&self) {
        (&self.stop_writer).write_all(b"x").expect("the pipe has a reader, and room");
    }

    /// Whether the path has led to this listener all along. A socket's file cannot be put back once it is deleted.
    pub fn is_reachable(&self) -> bool {
        file_identity(&self.path).is_ok_and(|file| file == self.file)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        // It may be gone already.
        let _ = std::fs::remove_file(&self.path);
    }
}

fn file_identity(path: &Path) -> io::Result<(u64, u64)> {
    let metadata = fs_err::metadata(path)?;
    Ok((metadata.dev(), metadata.ino()))
}

/// Returns `None` only if it is certain that nobody listens.
pub fn connect(path: &Path) -> io::Result<Option<UnixStream>> {
    // Linux waits while a listener's queue is full. macOS refuses, as if there were no listener.
    let mut patience = 500;
    loop {
        let error = match UnixStream::connect(path) {
            Ok(stream) => return Ok(Some(stream)),
            Err(error) => error,
        };
        match error.kind() {
            ErrorKind::NotFound => return Ok(None),
            ErrorKind::ConnectionRefused if cfg!(target_os = "linux") => return Ok(None),
            ErrorKind::ConnectionRefused if patience > 0 => {
                patience -= 1;
                std::thread::sleep(std::time::Duration::from_millis(20));
            }
            _ => return Err(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listener_whose_folder_is_deleted_knows_it_and_still_stops() {
        let socket = Socket::new().unwrap();
        let listener = socket.listen().unwrap();
        let _client = connect(&socket.path()).unwrap().unwrap();
        assert!(listener.accept().unwrap().is_some());
        assert!(listener.is_reachable());

        fs_err::remove_dir_all(socket.folder.path()).unwrap();
        assert!(!listener.is_reachable());
        assert!(connect(&socket.path()).unwrap().is_none());
        std::thread::scope(|scope| {
            let accepting = scope.spawn(|| listener.accept());
            listener.stop();
            assert!(accepting.join().unwrap().unwrap().is_none());
        });

        drop(listener);
        assert!(socket.listen().unwrap().is_reachable());
    }
}
