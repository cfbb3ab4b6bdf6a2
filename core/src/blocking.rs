//! The same API for code without `async`.
//!
//! Each type dereferences to its asynchronous twin, which has the calls that never wait.
//!
//! ```
//! use fencepost::{ClaimOptions, ClientOptions, MachineOptions};
//!
//! let client = fencepost::blocking::connect(ClientOptions::new().url("memory:"))?;
//! let machine = client.machine(MachineOptions::new())?;
//! let lease = client.claim("billing", ClaimOptions::new())?;
//! lease.assert_current("state_commit")?;
//! assert!(machine.next_id()? < machine.next_id()?);
//! # Ok::<(), fencepost::Error>(())
//! ```

use std::ops::Deref;
use std::pin::pin;
use std::time::Duration;

use crate::backend::Finding;
use crate::runtime::block::{block_for, block_on};
use crate::{
    ClaimOptions, ClientOptions, Entry, MachineEntry, MachineOptions, PoolEntry, Reason, Result,
};

/// Releases bound themselves. This holds even if a plug-in blocks the thread that would do that.
const BACKSTOP: Duration = Duration::from_secs(4);

/// See [`crate::connect`].
pub fn connect(options: ClientOptions) -> Result<Client> {
    crate::connect(options).map(Client)
}

/// See [`crate::Client`].
#[derive(Clone, Debug)]
pub struct Client(crate::Client);

/// See [`crate::Lease`]. Dropping it waits for the release.
#[derive(Debug)]
#[must_use = "dropping a lease releases it"]
pub struct Lease(crate::Lease);

/// See [`crate::Machine`]. Dropping it waits for the release.
#[derive(Debug)]
#[must_use = "dropping a machine releases its ID"]
pub struct Machine(crate::Machine);

/// See [`crate::Watch`]. As an iterator it ends after its first error.
#[derive(Debug)]
pub struct Watch(Option<crate::Watch>);

macro_rules! wraps {
    ($($name:ident),*) => {$(
        impl Deref for $name {
            type Target = crate::$name;

            #[inline]
            fn deref(&self) -> &crate::$name {
                &self.0
            }
        }

        impl From<crate::$name> for $name {
            fn from(inner: crate::$name) -> Self {
                Self(inner)
            }
        }
    )*};
}
wraps!(Client, Lease, Machine);

macro_rules! waits {
    ($owner:ident: $(fn $name:ident($($argument:ident: $type:ty),*) -> $output:ty;)*) => {$(
        #[doc = concat!("See [`crate::", stringify!($owner), "::", stringify!($name), "`].")]
        pub fn $name(&self, $($argument: $type),*) -> Result<$output> {
            block_on(self.0.$name($($argument),*)).map(Into::into)
        }
    )*};
}

impl Client {
    waits! { Client:
        fn claim(name: &str, options: ClaimOptions) -> Lease;
        fn claim_maintenance(name: &str, purpose: &str, options: ClaimOptions) -> Lease;
        fn validate(name: &str, exported: &str) -> bool;
        fn assert_current(name: &str, exported: &str, operation: &str) -> ();
        fn release(name: &str, exported: &str) -> bool;
        fn holder(name: &str) -> Option<Entry>;
        fn list(prefix: &str) -> Vec<Entry>;
        fn revoke(name: &str) -> bool;
        fn machine(options: MachineOptions) -> Machine;
        fn machines(pool: &str) -> Vec<MachineEntry>;
        fn pools() -> Vec<PoolEntry>;
        fn revoke_machine(pool: &str, id: u64) -> bool;
        fn diagnose() -> Vec<Finding>;
        fn apply_schema() -> ();
    }

    /// See [`crate::Client::watch`].
    pub fn watch(&self, name: &str) -> Result<Watch> {
        self.0.watch(name).map(|watch| Watch(Some(watch)))
    }

    /// See [`crate::Client::close`].
    pub fn close(&self) {
        block_for(pin!(self.0.close()), BACKSTOP);
    }
}

impl Lease {
    waits! { Lease:
        fn validate() -> bool;
        fn assert_current(operation: &str) -> ();
    }

    /// Why the lease ended, or `None` if it is still held after `timeout`. `Duration::MAX` is for ever.
    pub fn wait_lost(&self, timeout: Duration) -> Option<Reason> {
        block_for(pin!(self.0.wait_lost()), timeout)
    }

    /// See [`crate::Lease::release`].
    pub fn release(&self) {
        block_for(pin!(self.0.release()), BACKSTOP);
    }
}

impl Machine {
    waits! { Machine:
        fn ready(timeout: Option<Duration>) -> ();
    }

    /// See [`crate::Machine::release`].
    pub fn release(&self) {
        block_for(pin!(self.0.release()), BACKSTOP);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.0.release_on_drop {
            self.release();
        }
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        if self.0.release_on_drop {
            self.release();
        }
    }
}

impl Iterator for Watch {
    type Item = Result<Option<Entry>>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(block_on(self.0.as_mut()?.next()).inspect_err(|_| self.0 = None))
    }
}
