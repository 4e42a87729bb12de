//! A program and all that it starts, on Windows: a job object.

use std::io;
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle, RawHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::ptr::null;
use std::sync::{Arc, Mutex, Weak};

use windows_sys::Win32::System::Console::{GetConsoleOutputCP, SetConsoleOutputCP};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_BREAKAWAY_OK,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectExtendedLimitInformation, SetInformationJobObject, TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{CREATE_NEW_PROCESS_GROUP, CREATE_SUSPENDED};

// std keeps the handle of a child's first thread to itself, so ResumeThread cannot be used.
#[link(name = "ntdll", kind = "raw-dylib")]
unsafe extern "system" {
    fn NtResumeProcess(process: RawHandle) -> i32;
}

/// The job object that holds a program and its descendants.
pub struct Group {
    job: OwnedHandle,
    _console: Arc<Utf8Console>,
}

impl Group {
    pub fn spawn(command: Command, stdout: Stdio, stderr: Stdio) -> io::Result<(Child, Self)> {
        // SAFETY: both arguments may be null, and nothing else owns the result.
        let job = unsafe { HandleOrNull::from_raw_handle(CreateJobObjectW(null(), null())) };
        let job = job.try_into().map_err(|_| io::Error::last_os_error())?;
        let group = Self { job, _console: Utf8Console::shared() };
        // If we are killed, ninja must not go on writing to a tree that the next run has locked.
        group.limit(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)?;
        // It starts nothing before it is in the job, and leaves Ctrl-C to us.
        let mut child = (with_full_path(command).creation_flags(CREATE_SUSPENDED | CREATE_NEW_PROCESS_GROUP))
            .stdin(Stdio::null())
            .stdout(stdout)
            .stderr(stderr)
            .spawn()?;
        let job = group.job.as_raw_handle();
        let process = child.as_raw_handle();
        // SAFETY: both handles are open.
        if unsafe { AssignProcessToJobObject(job, process) == 0 || NtResumeProcess(process) < 0 } {
            let error = io::Error::last_os_error();
            child.kill()?;
            return Err(error);
        }
        Ok((child, group))
    }

    /// Ninja repeats a command whose end is not in its log, so there is no need to ask first.
    pub fn stop(&self, _insist: bool) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.job.as_raw_handle(), 130) };
    }

    fn limit(&self, flags: u32) -> io::Result<()> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags | JOB_OBJECT_LIMIT_BREAKAWAY_OK;
        let job = self.job.as_raw_handle();
        let size = size_of_val(&limits) as u32;
        // SAFETY: the handle is open, and the structure is the one that this class takes.
        let done = unsafe {
            SetInformationJobObject(job, JobObjectExtendedLimitInformation, (&raw const limits).cast(), size)
        };
        if done == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }
}

/// The servers that a finished program leaves, such as sccache and mspdbsrv, serve other builds too.
impl Drop for Group {
    fn drop(&mut self) {
        let _ = self.limit(0);
    }
}

/// The command with its program as a shell would find it: by PATHEXT, on the PATH that it is to get.
fn with_full_path(command: Command) -> Command {
    let own = command.get_envs().find(|(name, _)| name.eq_ignore_ascii_case("PATH"));
    let path = own.map_or_else(|| std::env::var_os("PATH"), |(_, path)| path.map(Into::into));
    let folder = command.get_current_dir().map(Into::into).or_else(|| std::env::current_dir().ok());
    let Ok(program) = which::which_in(command.get_program(), path, folder.unwrap_or_default()) else {
        return command;
    };
    let mut found = Command::new(program);
    found.args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => found.env(name, value),
            None => found.env_remove(name),
        };
    }
    if let Some(folder) = command.get_current_dir() {
        found.current_dir(folder);
    }
    found
}

/// Keeps the console at UTF-8, and restores its former code page on drop. cl lists a file's headers in the console's
/// code page, and Ninja reads that list as UTF-8.
struct Utf8Console(u32);

impl Utf8Console {
    fn shared() -> Arc<Self> {
        static SHARED: Mutex<Weak<Utf8Console>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock().expect("it is whole");
        shared.upgrade().unwrap_or_else(|| {
            // SAFETY: these calls take only numbers, and fail without harm where there is no console.
            let console = Arc::new(Self(unsafe { GetConsoleOutputCP() }));
            unsafe { SetConsoleOutputCP(65001) };
            *shared = Arc::downgrade(&console);
            console
        })
    }
}

impl Drop for Utf8Console {
    fn drop(&mut self) {
        // SAFETY: as above.
        unsafe { SetConsoleOutputCP(self.0) };
    }
}
