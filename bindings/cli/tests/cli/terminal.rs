//! `run` under an interactive shell on a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::ptr::{null, null_mut};
use std::sync::mpsc::{self, Receiver};

use crate::support::{PATIENCE, Store, eventually, state};

struct Shell {
    bash: Child,
    keyboard: File,
    screen: Receiver<u8>,
}

impl Shell {
    fn open(store: &Store) -> Self {
        let (mut ours, mut theirs) = (0, 0);
        // SAFETY: both are valid for the write, and are then descriptors that nothing else owns.
        let [ours, theirs] = unsafe {
            assert_eq!(libc::openpty(&mut ours, &mut theirs, null_mut(), null(), null()), 0);
            // The copies are closed on exec, and the originals are not.
            [ours, theirs].map(|fd| File::from(OwnedFd::from_raw_fd(fd).try_clone().unwrap()))
        };
        let mut command = store.program("bash");
        command.args(["--norc", "--noediting", "-i"]).env("PS1", "prompt> ").env("HISTFILE", "");
        command
            .stdin(theirs.try_clone().unwrap())
            .stdout(theirs.try_clone().unwrap())
            .stderr(theirs);
        // SAFETY: the call is async-signal-safe, and takes only integers.
        unsafe {
            command.pre_exec(|| {
                libc::ioctl(0, libc::TIOCSCTTY, 0);
                Ok(())
            })
        };
        let (sender, screen) = mpsc::channel();
        let mut bytes =
            std::io::BufReader::new(ours.try_clone().unwrap()).bytes().map_while(Result::ok);
        std::thread::spawn(move || bytes.try_for_each(|byte| sender.send(byte)));
        let mut shell = Self { bash: command.spawn().unwrap(), keyboard: ours, screen };
        shell.answers("", "prompt> ");
        shell
    }

    /// Types `keys`, and returns what appears before `expected` does.
    #[track_caller]
    fn answers(&mut self, keys: &str, expected: &str) -> String {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        let mut seen = String::new();
        while !seen.ends_with(expected) {
            let Ok(byte) = self.screen.recv_timeout(PATIENCE) else {
                panic!("no {expected:?} in {seen:?}")
            };
            seen.push(byte.into());
        }
        seen[..seen.len() - expected.len()].to_owned()
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        drop((self.bash.kill(), self.bash.wait()));
    }
}

const ECHO: &str =
    r#"sh -c 'printf "%s=%s;" pid $$; while read -r line; do echo "got $line"; done'"#;

#[test]
fn the_command_reads_the_terminal_and_obeys_its_keys() {
    // In a pipeline the command is not given the terminal until it asks.
    for pipeline in ["", "| cat"] {
        let store = Store::new();
        let mut shell = Shell::open(&store);
        let line = format!("set -o pipefail; fencepost run job --ttl 5m -- {ECHO} {pipeline}\n");
        shell.answers(&line, "pid=");
        let pid = shell.answers("", ";").parse().unwrap();
        shell.answers("one\n", "got one");
        shell.answers("\x1a", "Stopped");
        assert_eq!(state(pid), Some('T'));
        shell.answers("", "prompt> ");
        shell.answers("fg\n", "done'");
        shell.answers("two\n", "got two");
        shell.answers("\x03", "prompt> ");
        shell.answers("echo code=$?\n", "code=130");
        assert_eq!(store.client().holder("job").unwrap(), None);
    }
}

#[test]
fn a_script_gets_its_terminal_back() {
    let store = Store::new();
    let mut shell = Shell::open(&store);
    let script = "fencepost run job -- true; fencepost run job -- ./missing; read x; echo got-$x";
    shell.answers(&format!("sh -c '{script}'\n"), "cannot run");
    shell.answers("back\n", "got-back");
}

#[test]
fn a_background_job_does_not_take_the_terminal() {
    let store = Store::new();
    let mut shell = Shell::open(&store);
    shell.answers(&format!("set -b; fencepost run job --ttl 5m -- {ECHO} &\n"), "Stopped");
    shell.answers("echo shell-$((1 + 1))\n", "shell-2");
    shell.answers("fg\n", "done'");
    shell.answers("one\n", "got one");
    shell.answers("\x04", "prompt> ");
    eventually("the release", || store.client().holder("job").unwrap().is_none());
}
