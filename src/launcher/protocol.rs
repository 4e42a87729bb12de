//! What the launcher and the run say to each other: one line of JSON each way, over a socket.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::paths::Places;
use super::record::Record;
use super::store::Store;

/// Names the launcher whose command has started this one.
pub const PARENT: &str = "WHLFACTORY_PARENT_LAUNCHER";

/// What every launcher of one cell's build needs to know.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BuildContext {
    pub store: Store,
    pub places: Places,
    /// The build's tree. An object that names it is right for no other.
    pub tree: String,
    /// For an nvcc command that names no GPU.
    pub architectures: Vec<String>,
    /// Whether the commands have the options that Python itself was built with.
    pub has_pythons_options: bool,
    /// A digest of all that a script in front of the compiler may read. Empty if it is taken to read nothing.
    pub wrapper_inputs: String,
    /// The definition of `Py_LIMITED_API` for each compile that has none.
    pub limited_api: Option<String>,
    /// Whether every command is to give or keep debug information.
    pub has_debug_symbols: bool,
}

/// A launcher's question. Its job ends with its connection, so a kill frees it.
#[derive(Serialize, Deserialize)]
pub enum Request {
    /// The answer is the `BuildContext`.
    Settings,
    /// For all before the command itself. The answer comes when it has a job, and is its number or a refusal.
    TakeJob {
        record: Box<Record>,
        parent: Option<u64>,
    },
    GiveJobBack,
    /// The answer is an `Identity`, or none.
    Identify(PathBuf, BTreeMap<String, String>),
    /// The command is to run, with up to so many workers. The answer is how many it may have, or a refusal.
    Begin {
        record: Box<Record>,
        workers: usize,
    },
    /// The system has killed it. The answer is that of `Begin`.
    Killed {
        peak: u64,
    },
    /// The answer is a refusal, or none.
    End {
        record: Box<Record>,
        is_ok: bool,
        peak: u64,
    },
}

/// The error is why a command must not go on.
pub type Answer<T> = Result<T, String>;

/// One end of a connection.
pub struct Connection(BufReader<Shared>);

/// A stream that the server can also shut down from another thread, without a second descriptor.
struct Shared(Arc<UnixStream>);

impl Read for Shared {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self.0).read(buffer)
    }
}

impl Connection {
    pub fn new(stream: impl Into<Arc<UnixStream>>) -> Self {
        Self(BufReader::new(Shared(stream.into())))
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        (&*self.0.get_ref().0).write_all((serde_json::to_string(message)? + "\n").as_bytes())
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut line = String::new();
        if self.0.read_line(&mut line)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(serde_json::from_str(&line)?)
    }

    pub fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> io::Result<T> {
        self.send(request).and_then(|()| self.receive()).map_err(|error| {
            io::Error::new(
                error.kind(),
                format!("the run that started this command no longer answers: {error}"),
            )
        })
    }
}
