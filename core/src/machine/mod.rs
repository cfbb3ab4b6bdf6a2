//! A machine ID that no other live process has, and unique IDs made from it.

mod cipher;
mod cursor;
mod generate;
mod handle;
mod layout;
mod ledger;
mod manager;
mod nonce;
mod observe;
mod options;
mod plugin;
mod pool;
mod record;
mod source;
pub mod strategies;
mod strategy;
mod tenure;
#[cfg(test)]
mod tests;
mod timeline;

pub use cipher::{Cipher, Cipher64};
pub use handle::{Machine, Window};
pub use layout::{Decoded, FieldOrder, Layout, LayoutSpec};
pub(crate) use ledger::Ledger;
pub use nonce::{Nonce, NonceKind, Width};
pub use observe::{MachineEntry, PoolEntry};
pub(crate) use options::DEFAULT_MAX_DRIFT;
pub use options::MachineOptions;
pub use strategies::IdSource;
pub use strategy::{Strategy, StrategyGrant, StrategyLease};
