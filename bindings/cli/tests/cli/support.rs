//! A scratch store, and processes that end with the test.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use fencepost::blocking::Client;
use fencepost::{ClaimOptions, ClientOptions};
use serde_json::Value;
use tempfile::TempDir;

pub(crate) const PROGRAM: &str = env!("CARGO_BIN_EXE_fencepost");
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Store {
    pub(crate) folder: TempDir,
    pub(crate) url: String,
}

impl Store {
    pub(crate) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { url: format!("sqlite://{}/store.db", folder.path().display()), folder }
    }

    pub(crate) fn at(url: &str) -> Self {
        Self { url: url.to_owned(), ..Self::new() }
    }

    pub(crate) fn client(&self) -> Client {
        fencepost::blocking::connect(ClientOptions::new().url(&self.url).owner("tester")).unwrap()
    }

    /// As cron would start it: with almost no environment, and no terminal.
    pub(crate) fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let bin = std::path::Path::new(PROGRAM).parent().unwrap().display();
        command.env_clear().env("PATH", format!("{bin}:/usr/bin:/bin"));
        command.env("FENCEPOST_URL", &self.url).env("XDG_STATE_HOME", self.folder.path());
        command.current_dir(&self.folder).stdin(Stdio::null());
        let new_session = || {
            // SAFETY: both take only integers. A test runner in the background may ignore these.
            unsafe {
                libc::setsid();
                for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT] {
                    libc::signal(signal, libc::SIG_DFL);
                }
            }
            Ok(())
        };
        // SAFETY: it makes only async-signal-safe calls.
        unsafe { command.pre_exec(new_session) };
        command
    }

    pub(crate) fn command(&self, words: &str) -> Command {
        let mut command = self.program(PROGRAM);
        command.args(words.split_whitespace());
        command
    }

    pub(crate) fn call(&self, words: &str) -> Ended {
        self.spawn(&mut self.command(words)).end()
    }

    /// `fencepost run OPTIONS -- sh -c SCRIPT`
    pub(crate) fn run(&self, options: &str, script: &str) -> Running {
        self.spawn(self.command(&format!("run {options} -- sh -c")).arg(script))
    }

    pub(crate) fn spawn(&self, command: &mut Command) -> Running {
        let stderr = tempfile::NamedTempFile::new_in(&self.folder).unwrap();
        let mut child =
            command.stdout(Stdio::piped()).stderr(stderr.reopen().unwrap()).spawn().unwrap();
        Running { lines: lines_of(child.stdout.take().unwrap()), child, stderr }
    }

    pub(crate) fn read(&self, file: &str) -> String {
        fs::read_to_string(self.folder.path().join(file)).unwrap_or_default()
    }
}

fn lines_of(stdout: ChildStdout) -> Receiver<String> {
    let (sender, lines) = mpsc::channel();
    let mut read = BufReader::new(stdout).lines().map_while(Result::ok);
    std::thread::spawn(move || read.try_for_each(|line| sender.send(line)));
    lines
}

pub(crate) struct Running {
    child: Child,
    lines: Receiver<String>,
    stderr: tempfile::NamedTempFile,
}

impl Running {
    pub(crate) fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    pub(crate) fn stderr(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap()
    }

    #[track_caller]
    pub(crate) fn line(&self) -> String {
        self.lines.recv_timeout(PATIENCE).unwrap_or_else(|why| panic!("{why}: {}", self.stderr()))
    }

    /// The process IDs on the next line.
    pub(crate) fn pids(&self) -> Vec<i32> {
        self.line().split(' ').map(|pid| pid.parse().unwrap()).collect()
    }

    pub(crate) fn end(mut self) -> Ended {
        eventually("the end of fencepost", || self.child.try_wait().unwrap().is_some());
        let lines = std::iter::from_fn(|| self.lines.recv_timeout(PATIENCE).ok());
        let stdout = lines.map(|line| line + "\n").collect();
        Ended { code: self.child.wait().unwrap().code(), stdout, stderr: self.stderr() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        drop((self.child.kill(), self.child.wait()));
    }
}

#[derive(Debug)]
pub(crate) struct Ended {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ended {
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    #[track_caller]
    pub(crate) fn fails(self, code: i32, complaint: &str) -> Self {
        assert!(self.stderr.contains(complaint), "no {complaint:?} in {self:#?}");
        self.exits(code)
    }

    #[track_caller]
    pub(crate) fn ok(self) -> String {
        self.exits(0).stdout
    }

    #[track_caller]
    pub(crate) fn json(self, code: i32) -> Value {
        serde_json::from_str(&self.exits(code).stdout).unwrap()
    }
}

pub(crate) fn patient() -> ClaimOptions {
    ClaimOptions::new().ttl(PATIENCE * 5).wait(PATIENCE)
}

#[track_caller]
pub(crate) fn eventually(what: &str, mut has_happened: impl FnMut() -> bool) {
    let started_at = Instant::now();
    while !has_happened() {
        assert!(started_at.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub(crate) fn signal(pid: i32, signal: i32) {
    // SAFETY: it takes only integers.
    assert_eq!(unsafe { libc::kill(pid, signal) }, 0);
}

/// The letter that `ps` would show, or `None` if there is no such process.
pub(crate) fn state(pid: i32) -> Option<char> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    stat.rsplit_once(") ")?.1.chars().next()
}

pub(crate) fn all_dead(pids: &[i32]) -> bool {
    pids.iter().all(|&pid| matches!(state(pid), None | Some('Z' | 'X')))
}

pub(crate) fn unix_ms() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64
}
