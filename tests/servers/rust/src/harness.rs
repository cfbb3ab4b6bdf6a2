//! The harness process, and the JSON lines exchanged with it.

use std::io::{BufRead, BufReader, Write};
use std::process::{self, Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::{Mutex, PoisonError};

use serde_json::Value;

const PACKAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const UNAVAILABLE: i32 = 77;

#[derive(Debug)]
pub(crate) struct Harness {
    child: Child,
    pipes: Mutex<(ChildStdin, BufReader<ChildStdout>)>,
    owner: u32,
}

impl Harness {
    /// Returns the process and its first line, or `None` if what it needs cannot be had.
    pub(crate) fn launch(args: &[&str]) -> Option<(Self, String)> {
        // It inherits the real stderr, so the test runner cannot swallow its report of a skip.
        let mut child = Command::new("python3")
            .arg(PACKAGE)
            .args(args)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("the test servers need python3");
        let input = child.stdin.take().expect("stdin is piped");
        let mut output = BufReader::new(child.stdout.take().expect("stdout is piped"));
        let Some(line) = read_line(&mut output) else {
            let status = child.wait().expect("the harness can be waited for");
            assert!(
                status.code() == Some(UNAVAILABLE),
                "`tests/servers {}` failed ({status}); stderr has the cause",
                args.join(" ")
            );
            return None;
        };
        let harness = Self { child, pipes: Mutex::new((input, output)), owner: process::id() };
        Some((harness, line))
    }

    pub(crate) fn try_call(&self, command: &Value) -> Result<Value, String> {
        let mut pipes = self.pipes.lock().unwrap_or_else(PoisonError::into_inner);
        let (input, output) = &mut *pipes;
        input
            .write_all(format!("{command}\n").as_bytes())
            .map_err(|error| format!("the harness has exited: {error}"))?;
        let line = read_line(output).ok_or("the harness has exited")?;
        let mut reply: Value = serde_json::from_str(&line).map_err(|error| error.to_string())?;
        if reply["ok"] == true { Ok(reply["result"].take()) } else { Err(text(&reply["error"])) }
    }

    pub(crate) fn call(&self, command: &Value) -> Value {
        self.try_call(command).unwrap_or_else(|error| panic!("{command} failed: {error}"))
    }
}

impl Drop for Harness {
    fn drop(&mut self) {
        // A forked child leaves its parent's server alone. It may also be holding the pipe open,
        // which is why the parent asks the harness to close.
        if self.owner == process::id() {
            let (input, _) = self.pipes.get_mut().unwrap_or_else(PoisonError::into_inner);
            let _ = input.write_all(b"{\"op\": \"close\"}\n");
            let _ = self.child.wait();
        }
    }
}

fn read_line(output: &mut BufReader<ChildStdout>) -> Option<String> {
    output.lines().next()?.ok()
}

/// A string without its quotes; anything else as JSON.
pub(crate) fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
