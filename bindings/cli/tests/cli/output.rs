//! What reaches stdout and stderr, and bad input.

use std::fs::File;
use std::process::Stdio;

use fencepost::{ClientOptions, MachineOptions};
use serde_json::Value;

use crate::support::{Store, eventually, patient};

const HOSTILE: &str = "a\x1b[2J\r\n\u{9b}\x7f\u{202e}\u{2066}é";

#[test]
fn other_peoples_text_cannot_steer_the_terminal() {
    let store = Store::new();
    let options = ClientOptions::new().url(&store.url).owner(HOSTILE).namespace(HOSTILE);
    let client = fencepost::blocking::connect(options).unwrap();
    let notes = patient().metadata([(HOSTILE, HOSTILE)]);
    let _lease = client.claim_maintenance(HOSTILE, HOSTILE, notes).unwrap();
    let _machine = client.machine(MachineOptions::new().pool(HOSTILE).identity(HOSTILE)).unwrap();
    let call = |words: &[&str]| {
        let ended = store.spawn(store.command("--namespace").arg(HOSTILE).args(words)).end();
        let printed = ended.stdout + &ended.stderr;
        let is_plain = |c: char| c.is_ascii_graphic() || " \né".contains(c);
        assert!(printed.contains('é') && printed.chars().all(is_plain), "{printed:?}");
        printed
    };
    let escaped = r"a\u{1b}[2J\r\n\u{9b}\u{7f}\u{202e}\u{2066}é";
    assert_eq!(call(&["status", "--machines"]).matches(escaped).count(), 10);
    let status: Value = serde_json::from_str(&call(&["status", "--json"])).unwrap();
    assert_eq!(status["leases"][0]["metadata"][HOSTILE], HOSTILE);
    let busy: Value =
        serde_json::from_str(&call(&["run", "--json", HOSTILE, "--", "true"])).unwrap();
    assert_eq!(busy["error"]["kind"], "Busy");
    call(&["run", HOSTILE, "--", "true"]);
    call(&["run", "free", "--", HOSTILE]);
    call(&[HOSTILE]);
    call(&["status", &format!("--{HOSTILE}")]);
    call(&["id", "-n", HOSTILE]);
    call(&["revoke", HOSTILE]);
}

#[test]
fn no_help_or_error_shows_a_password() {
    // Refused before any I/O, in every build.
    let url = "postgres://app:hunter2@127.0.0.1:port/db?password=hunter2";
    let store = Store::at(url);
    let lines = [
        "--help",
        "run --help",
        "help status",
        "completions zsh",
        "status",
        "doctor --json",
        "status --url URL",
        "URL",
        "doctor URL",
        "status --ulr=URL",
        "status --json=URL",
        "decode URL",
        "run job --ttl URL -- true",
        "id --layout URL",
        "completions URL",
    ];
    for line in lines {
        let ended = store.call(&line.replace("URL", url));
        let printed = ended.stdout + &ended.stderr;
        assert!(!printed.is_empty() && !printed.contains("hunter2"), "{line}: {printed}");
    }
}

#[test]
fn a_closed_pipe_is_not_an_error_but_a_full_disk_is() {
    let store = Store::new();
    let code = |words: &str, stdout: Stdio| {
        let mut child = store.command(words).stdout(stdout).stderr(Stdio::null()).spawn().unwrap();
        eventually(words, || child.try_wait().unwrap().is_some());
        child.wait().unwrap().code()
    };
    let closed = || std::io::pipe().unwrap().1.into();
    for words in ["id -n 99999999999", "status --watch", "completions fish", "doctor", "--help"] {
        assert_eq!(code(words, closed()), Some(0), "{words}");
        assert_eq!(code(words, File::create("/dev/full").unwrap().into()), Some(74), "{words}");
    }
    assert_eq!(code("revoke nobody", closed()), Some(1));
    assert_eq!(store.client().machines("default").unwrap(), []);
}

#[test]
fn the_cores_warnings_reach_stderr_even_from_a_short_command() {
    let store = Store::new();
    let mut command = store.command("status");
    let ended = store.spawn(command.env_remove("FENCEPOST_URL").env("container", "test")).end();
    ended.fails(0, "fencepost: warning: using the embedded store inside a container");
}

#[test]
fn bad_input_is_named_and_runs_nothing() {
    let store = Store::new();
    let cases = [
        ("", "Usage"),
        ("run job", "COMMAND"),
        ("run -- touch ran", "NAME"),
        ("run job --machine -- touch ran", "cannot be used with"),
        ("run job --pool p -- touch ran", "cannot be used with"),
        ("run job --layout twitter -- touch ran", "cannot be used with"),
        ("run --machine --hold-at-least 1m -- touch ran", "cannot be used with"),
        ("run job --ttl 15 -- touch ran", "a number and a unit"),
        ("run job --ttl 2d -- touch ran", "ttl"),
        ("run job --grace 6s -- touch ran", "at most 5.0s"),
        ("run job --metadata key -- touch ran", "KEY=VALUE"),
        ("run --machine --ttl 5s -- touch ran", "ttl"),
        ("run job --url= -- touch ran", "empty"),
        ("run job --namespace= -- touch ran", "namespace"),
        ("id --machine-bits 30", "widths"),
        ("id --ids 9-1", "empty"),
        ("revoke job --pool p", "cannot be used with"),
        ("status --watch --interval 0", "100ms"),
    ];
    for (words, complaint) in cases {
        store.call(words).fails(64, complaint);
    }
    let empty = store.spawn(store.command("run job -- touch ran").env("FENCEPOST_URL", ""));
    empty.end().fails(64, "FENCEPOST_URL");
    assert_eq!(std::fs::read_dir(&store.folder).unwrap().count(), 0);
}
