//! A server on loopback that ends with its test.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};

/// A running server.
pub struct Server {
    child: Child,
    lines: Receiver<String>,
    pub port: u16,
}

impl Server {
    /// Gives `command` a free port, and waits until the server has printed `ready`.
    pub fn start(ready: &str, command: impl FnOnce(u16) -> Command) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let ((reader, writer), (sender, lines)) = (std::io::pipe().unwrap(), channel());
        let child =
            command(port).stdin(Stdio::null()).stdout(writer.try_clone().unwrap()).stderr(writer).spawn();
        std::thread::spawn(move || {
            for line in BufReader::new(reader).split(b'\n').map_while(Result::ok) {
                let _ = sender.send(String::from_utf8_lossy(&line).into_owned());
            }
        });
        let server = Self { child: child.unwrap(), lines, port };
        let mut said = String::new();
        while !said.contains(ready) {
            said += &server.lines.recv().unwrap_or_else(|_| panic!("the server has stopped:\n{said}"));
            said += "\n";
        }
        server
    }

    /// The lines that it has printed since it was ready.
    pub fn log(&self) -> Vec<String> {
        self.lines.try_iter().collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // distccd passes this signal on to its workers.
        let _ = rustix::process::kill_process(
            rustix::process::Pid::from_child(&self.child),
            rustix::process::Signal::TERM,
        );
        let _ = self.child.wait();
    }
}
