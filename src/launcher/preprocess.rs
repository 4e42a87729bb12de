//! Has a compiler preprocess a source, just as its compile would.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::error::Result;
use crate::system::process::Foreground;

/// What a compiler made of a source.
pub struct Preprocessed {
    pub text: Vec<u8>,
    /// Its remarks on the command line, which builds read to learn what it supports.
    pub remarks: Vec<String>,
    /// For nvcc: the host compiler, then its other stages.
    pub programs: Vec<PathBuf>,
}

/// `compiler` has the options and the source. `None` if it fails.
pub fn with_gnu(compiler: Foreground) -> Result<Option<Preprocessed>> {
    let output = compiler.args(["-E"]).capture()?;
    let said = String::from_utf8_lossy(&output.stderr);
    let remarks = said.lines().filter(|line| !line.contains('/')).map(str::to_owned).collect();
    Ok((output.code == 0).then_some(Preprocessed { text: output.stdout, remarks, programs: Vec::new() }))
}

/// `nvcc -E` gives the text for one GPU alone. So this runs the commands that a compile would run: one for the host, and
/// one for each GPU. `start` makes a process in the same environment.
pub fn with_nvcc(nvcc: Foreground, start: impl Fn(&str) -> Foreground) -> Result<Option<Preprocessed>> {
    let listing = nvcc.args(["--compile", "--dryrun"]).capture()?;
    let said = String::from_utf8_lossy(&listing.stderr);
    let (mut variables, mut text, mut programs) = (BTreeMap::new(), Vec::new(), Vec::new());
    let find =
        |name: &str, variables: &BTreeMap<&str, &str>| which::which_in(name, variables.get("PATH"), ".").ok();
    for line in said.lines().filter_map(|line| line.strip_prefix("#$ ")) {
        if let Some((name, value)) = line.split_once('=').filter(|(name, _)| !name.contains([' ', '/'])) {
            variables.insert(name, value);
        } else if let Some((command, _)) = line.rsplit_once(" -o \"").filter(|_| line.contains(" -E ")) {
            let output = start("/bin/sh").args(["-c", command]).envs(&variables).capture()?;
            let host = shlex::Shlex::new(command).next().and_then(|name| find(&name, &variables));
            let Some(host) = host.filter(|_| output.code == 0) else { return Ok(None) };
            text.extend(output.stdout);
            programs = vec![host];
        }
    }
    programs.extend(variables.get("CICC_PATH").map(|folder| PathBuf::from(folder).join("cicc")));
    programs
        .extend(["cicc", "cudafe++", "ptxas", "fatbinary"].iter().filter_map(|name| find(name, &variables)));
    Ok((listing.code == 0 && !text.is_empty()).then_some(Preprocessed {
        text,
        remarks: Vec::new(),
        programs,
    }))
}
