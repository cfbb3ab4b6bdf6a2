//! The authority over names: the [`Backend`] trait, and the stores that implement it.

mod changes;
pub(crate) mod checked;
mod contract;
#[cfg(feature = "etcd")]
mod etcd;
mod finding;
#[cfg(feature = "kubernetes-unversioned")]
mod kubernetes;
pub(crate) mod memory;
#[cfg(feature = "mysql")]
mod mysql;
mod names;
pub(crate) mod open;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "redis")]
mod redis;
pub(crate) mod rules;
#[cfg(any(feature = "etcd", feature = "kubernetes-unversioned"))]
mod session;
mod shared_reads;
mod slots;
#[cfg(any(feature = "postgres", feature = "mysql"))]
mod sql;
mod sqlite;
#[cfg(feature = "tls")]
mod tls;
pub(crate) mod url;

pub use changes::Changes;
pub(crate) use changes::Interest;
pub use contract::{Backend, Capabilities};
pub use finding::{Finding, Severity};
pub use names::{ClaimRequest, Claimed, Details, Ending, Grant, LeaseRef, Record, Standing};
pub use slots::{Slot, SlotWrite, Slots, Swapped};
