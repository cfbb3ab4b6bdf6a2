//! The Lua scripts. Every request but a look is one of them, so each is atomic and reads the server's clock.
//!
//! None is flagged `no-writes`, even those that only read: that is what makes a replica refuse them.

use redis::{Cmd, ToRedisArgs};

pub(super) struct Script {
    source: &'static str,
    sha1: String,
}

macro_rules! script {
    ($shebang:expr, $($part:literal),+) => {
        Script::new(concat!($shebang, "\n", $(include_str!(concat!("lua/", $part, ".lua"))),+))
    };
}

/// A script that still runs when the server is out of memory, so that holders keep their leases.
macro_rules! script_allowing_oom {
    ($($part:literal),+) => { script!("#!lua flags=allow-oom", $($part),+) };
}

pub(super) struct Scripts {
    pub(super) claim: Script,
    pub(super) replace: Script,
    pub(super) renew: Script,
    pub(super) renew_each: Script,
    pub(super) release: Script,
    pub(super) release_each: Script,
    pub(super) holder: Script,
    pub(super) list: Script,
    pub(super) list_derived: Script,
    pub(super) read_slots: Script,
    pub(super) swap_slot: Script,
    pub(super) identify: Script,
    pub(super) raise_tokens: Script,
    pub(super) repair: Script,
    pub(super) remove_slot: Script,
    /// The server refuses it whenever it would refuse a claim.
    pub(super) nothing: Script,
}

impl Scripts {
    pub(super) fn new() -> Self {
        Self {
            claim: script!("#!lua", "clock", "namespace", "text", "record", "index", "claim"),
            replace: script_allowing_oom!("clock", "namespace", "text", "record", "index", "claim"),
            renew: script_allowing_oom!("clock", "text", "record", "renew", "apply_to_one"),
            renew_each: script_allowing_oom!("clock", "text", "record", "renew", "apply_to_each"),
            release: script_allowing_oom!("text", "record", "release", "apply_to_one"),
            release_each: script_allowing_oom!("text", "record", "release", "apply_to_each"),
            holder: script_allowing_oom!("clock", "namespace", "text", "holder"),
            list: script_allowing_oom!("clock", "namespace", "text", "list"),
            list_derived: script_allowing_oom!(
                "clock",
                "namespace",
                "text",
                "index",
                "list_derived"
            ),
            read_slots: script_allowing_oom!("clock", "namespace", "read_slots"),
            swap_slot: script_allowing_oom!("clock", "namespace", "swap_slot"),
            identify: script_allowing_oom!("clock", "namespace", "identify"),
            raise_tokens: script_allowing_oom!("clock", "namespace", "raise_tokens"),
            repair: script_allowing_oom!("clock", "namespace", "text", "repair"),
            remove_slot: script_allowing_oom!("clock", "namespace", "remove_slot"),
            nothing: Script::new("#!lua\nreturn 0"),
        }
    }
}

impl Script {
    fn new(source: &'static str) -> Self {
        Self { source, sha1: redis::Script::new(source).get_hash().to_owned() }
    }

    pub(super) fn call(&self, keys: &[impl ToRedisArgs], arguments: impl ToRedisArgs) -> Call {
        let mut by_hash = Cmd::with_capacity(16, 512);
        by_hash.arg("EVALSHA").arg(&self.sha1).arg(keys.len()).arg(keys).arg(arguments);
        Call { source: Some(self.source), by_hash }
    }
}

/// A script with its keys and arguments, or a plain command.
pub(super) struct Call {
    source: Option<&'static str>,
    pub(super) by_hash: Cmd,
}

impl Call {
    pub(super) fn plain(command: &Cmd) -> Self {
        Self { source: None, by_hash: command.clone() }
    }

    /// The same call for a server that does not have the script, which then keeps it.
    pub(super) fn with_source(&self) -> Cmd {
        let Some(source) = self.source else { return self.by_hash.clone() };
        let mut command = redis::cmd("EVAL");
        command.arg(source);
        for argument in self.by_hash.args_iter().skip(2) {
            if let redis::Arg::Simple(bytes) = argument {
                command.arg(bytes);
            }
        }
        command
    }
}
