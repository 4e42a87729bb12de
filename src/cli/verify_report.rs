//! The `--report` of `verify`, whose fields are kept for good.

use std::path::PathBuf;
use std::sync::Mutex;

use serde_json::{Value, json};

use crate::error::Error;
use crate::event::{Event, Observer};
use crate::release::{Comparison, Verdict};
use crate::system::process::secrets::mask;

const FORMAT: u32 = 1;

/// What `verify` has learnt, apart from its findings and warnings.
#[derive(Default)]
pub struct VerifyReport {
    files: Vec<Value>,
    pub comparison: Comparison,
}

/// An observer that keeps the warnings which it passes on.
pub struct Recorder<'a> {
    pub terminal: &'a dyn Observer,
    warnings: Mutex<Vec<Error>>,
}

impl VerifyReport {
    pub fn add_files(&mut self, files: &[PathBuf], verdict: &Verdict) {
        for file in files {
            self.files.push(json!({
                "path": file.to_string_lossy(),
                "size": file.metadata().map_or(0, |metadata| metadata.len()),
                "sound": verdict.sound.contains(file),
                "sources": verdict.sources.get(file),
            }));
        }
    }

    pub fn to_json(&self, findings: &[Error], warnings: &[Error]) -> String {
        let texts = |errors: &[Error]| Vec::from_iter(errors.iter().map(|error| mask(&error.to_string())));
        let report = json!({
            "format": FORMAT,
            "whlfactory": env!("CARGO_PKG_VERSION"),
            "success": findings.is_empty(),
            "files": self.files,
            "findings": texts(findings),
            "warnings": texts(warnings),
            "against": self.comparison.against,
            "changes": texts(&self.comparison.changes),
        });
        format!("{report:#}\n")
    }
}

impl<'a> Recorder<'a> {
    pub fn new(terminal: &'a dyn Observer) -> Self {
        Self { terminal, warnings: Mutex::default() }
    }

    pub fn into_warnings(self) -> Vec<Error> {
        self.warnings.into_inner().expect("the warnings are whole")
    }
}

impl Observer for Recorder<'_> {
    fn event(&self, event: Event<'_>) {
        if let Event::Warning(warning) = event {
            self.warnings.lock().expect("the warnings are whole").push(warning.clone());
        }
        self.terminal.event(event);
    }
}
