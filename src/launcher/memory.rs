//! What a command's memory came to, and whether that cost it its life.

use regex::bytes::regex;

use crate::system::process::Captured;

/// The most that one process has held, of all that this launcher has run, in bytes.
pub fn peak() -> u64 {
    // SAFETY: the structure is plain data, which the call fills.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    usage.ru_maxrss as u64 * if cfg!(target_os = "macos") { 1 } else { 1024 }
}

/// Whether SIGKILL ended the command, or one of the stages that its driver runs.
pub fn was_killed(Captured { code, stderr, .. }: &Captured) -> bool {
    let said = regex!(
        r"(?m-u)Killed signal terminated|: Killed\b|^Killed$|(due to|with) signal 9\b|LLVM ERROR: out of memory"
    );
    *code == 128 + 9 || *code != 0 && said.is_match(stderr)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_drivers_words_for_a_kill_are_known() {
        let is_kill =
            |code, said: &str| was_killed(&Captured { code, stdout: Vec::new(), stderr: said.into() });
        for said in [
            "cc: fatal error: Killed signal terminated program cc1",
            "g++: internal compiler error: Killed (program cc1plus)",
            "clang: error: unable to execute command: Killed",
            "nvcc error   : 'cicc' died due to signal 9 (Kill signal)",
            "collect2: fatal error: ld terminated with signal 9 [Killed]",
        ] {
            assert!(is_kill(1, said) && !is_kill(0, said), "{said}");
        }
        assert!(is_kill(137, "") && !is_kill(1, "a.c:1:1: error: 'Killed' undeclared"));
    }
}
