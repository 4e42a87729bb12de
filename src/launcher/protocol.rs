//! What the launcher and the run say to each other: one line of JSON each way, over a socket.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::paths::Places;
use super::record::Record;

/// What every launcher of one cell's build needs to know.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub store: PathBuf,
    pub places: Places,
    /// For an nvcc command that names no GPU.
    pub architectures: Vec<String>,
}

/// A launcher's question. Its job ends with its connection, so a kill frees it.
#[derive(Serialize, Deserialize)]
pub enum Request {
    /// The answer is the `Settings`.
    Settings,
    /// The answer comes when it has a job.
    TakeJob,
    GiveJobBack,
    /// The answer is an `Identity`, or none.
    Identify(PathBuf, BTreeMap<String, String>),
    /// The compiler is about to run. The answer is the guard's refusal, or none.
    Begin(Box<Record>),
    End {
        record: Box<Record>,
        is_ok: bool,
    },
}

/// One end of a connection.
pub struct Connection(BufReader<UnixStream>);

impl Connection {
    pub fn new(stream: UnixStream) -> Self {
        Self(BufReader::new(stream))
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.0.get_mut().write_all((serde_json::to_string(message)? + "\n").as_bytes())
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut line = String::new();
        self.0.read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    }

    pub fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> io::Result<T> {
        self.send(request).and_then(|()| self.receive())
    }
}
