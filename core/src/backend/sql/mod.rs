//! What the SQL backends share. Each operation is one call of a routine in the store's schema, sent
//! as one message: one round trip, and no transaction that a silent client could leave open.

mod batch;
mod driver;
mod hosts;
pub(super) mod parameters;
mod pool;
mod recent;
mod rows;
mod store;

pub(super) use driver::{Argument, Call, Driver, Fault, check_version, describe};
pub(super) use hosts::Hosts;
pub(super) use recent::Recent;
pub(super) use rows::{Row, first};
pub(super) use store::SqlStore;
