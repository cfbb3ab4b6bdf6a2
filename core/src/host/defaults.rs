//! The defaults and limits that a binding needs, so that it states none itself.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Field, Options};
use crate::runtime::exit;
use crate::{
    Cipher64, ClaimOptions, LayoutSpec, MachineOptions, NonceKind, Reason, ShardOptions, Width,
    limits,
};

/// A client's namespace.
pub const NAMESPACE: &str = limits::DEFAULT_NAMESPACE;
/// A machine's pool.
pub const POOL: &str = limits::DEFAULT_POOL;
/// A claim's TTL.
pub const CLAIM_TTL: Duration = limits::DEFAULT_CLAIM_TTL;
/// How long a recalled shard may be kept.
pub const DRAIN: Duration = limits::DEFAULT_DRAIN;
/// The least TTL of a machine ID, which is also that of its first grant.
pub const MIN_MACHINE_TTL: Duration = limits::MIN_MACHINE_TTL;
/// The most bytes of any text that is passed in.
pub const MAX_TEXT_BYTES: usize = limits::MAX_TEXT_BYTES;
/// The size of a nonce.
pub const NONCE_WIDTH: Width = Width::Bits128;
/// The kind of a nonce.
pub const NONCE_KIND: NonceKind = NonceKind::Sortable;
/// The reason of a loss that a plug-in or a test reports without one.
pub const LOSS_REASON: Reason = Reason::Revoked;
/// The longest that a backend or a plug-in delays an exit.
pub const EXIT_LIMIT: Duration = exit::EXIT_LIMIT;

/// The defaults, and each option's name and type, for code that is not written in Rust.
///
/// Durations are milliseconds. An option whose default is not a plain value has `null`.
pub fn described() -> Value {
    let bits = |width: Width| width.bytes() * 8;
    json!({
        "claim": describe::<ClaimOptions>(),
        "machine": describe::<MachineOptions>(),
        "shards": describe::<ShardOptions>(),
        "layout": LayoutSpec::default(),
        "namespace": NAMESPACE,
        "pool": POOL,
        "nonce_bits": bits(NONCE_WIDTH),
        "nonce_widths": Width::ALL.map(bits),
        "nonce_kind": format!("{NONCE_KIND:?}").to_lowercase(),
        "cipher64": format!("{:?}", Cipher64::default()).to_lowercase(),
        "conflict_guard": limits::DEFAULT_CONFLICT_GUARD,
        "deterministic": limits::DEFAULT_DETERMINISTIC,
        "loss_reason": LOSS_REASON.as_str(),
        "min_machine_ttl_ms": MIN_MACHINE_TTL.as_millis(),
        "max_text_bytes": MAX_TEXT_BYTES,
        "exit_limit_ms": EXIT_LIMIT.as_millis(),
    })
}

fn describe<O: Options>() -> Vec<Value> {
    let mut defaults = O::default();
    let describe = |name: &&str| {
        let (kind, default) = match defaults.field(name)? {
            Field::Duration(duration) => ("duration", json!(duration.as_millis())),
            Field::OptionalDuration(duration) => {
                ("duration", json!(duration.map(|it| it.as_millis())))
            }
            Field::Flag(flag) => ("flag", json!(flag)),
            Field::Number(number) => ("number", json!(number)),
            Field::Text(text) => ("text", json!(text)),
            Field::OptionalText(text) => ("text", json!(text)),
            Field::Metadata(_) => ("metadata", Value::Null),
            Field::IdRange(_) => ("ids", Value::Null),
            Field::Layout(_) => ("layout", Value::Null),
            Field::Strategy(_) => ("strategy", Value::Null),
        };
        Some(json!({"name": name, "type": kind, "default": default}))
    };
    O::NAMES.iter().filter_map(describe).collect()
}
