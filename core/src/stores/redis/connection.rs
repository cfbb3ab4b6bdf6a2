//! One multiplexed connection, and whether it can still be trusted.

use std::collections::HashMap;
use std::future::poll_fn;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::task::Poll;

use futures_util::FutureExt;
use redis::aio::MultiplexedConnection;
use redis::{Cmd, RedisResult, Value};
use tokio::task::JoinHandle;

use super::errors::{classify, decode, is_forbidden};
use super::health::Durability;
use super::scripts::Call;
use super::settings::Address;
use crate::Result;
use crate::stores::support::liveness::Liveness;
use crate::stores::support::redial::SharedConnection;

pub(super) struct Connection {
    /// No other connection of this process has it.
    pub(super) serial: u64,
    pub(super) address: Address,
    /// Once demoted, this server would go on running our scripts.
    pub(super) writable_as_replica: bool,
    pub(super) durability: Durability,
    pub(super) liveness: Liveness,
    sender: MultiplexedConnection,
    driver: JoinHandle<()>,
    in_flight: Arc<AtomicUsize>,
}

/// What a server says of itself in reply to `HELLO`, which no ACL can forbid.
#[derive(Default)]
pub(super) struct Hello {
    pub(super) server: String,
    pub(super) version: String,
    pub(super) mode: String,
    pub(super) is_replica: bool,
}

/// Counts a request for as long as it awaits its reply.
struct InFlight<'a>(&'a AtomicUsize);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

/// Runs the driver. Under load it lets other tasks go first, so that their requests share a write.
async fn drive(driver: impl Future<Output = ()>, in_flight: Arc<AtomicUsize>) {
    let mut driver = std::pin::pin!(driver);
    loop {
        let mut is_woken = false;
        let until_woken = poll_fn(|context| match std::mem::replace(&mut is_woken, true) {
            true => Poll::Ready(false),
            false => driver.as_mut().poll(context).map(|()| true),
        });
        if until_woken.await {
            return;
        }
        if in_flight.load(Relaxed) > 1 {
            tokio::task::yield_now().await;
        }
    }
}

impl Connection {
    pub(super) fn new(
        address: &Address,
        sender: MultiplexedConnection,
        driver: impl Future<Output = ()> + Send + 'static,
    ) -> Self {
        static OPENED: AtomicU64 = AtomicU64::new(0);
        let (serial, in_flight) = (OPENED.fetch_add(1, Relaxed), Arc::default());
        let driver = tokio::spawn(drive(driver, Arc::clone(&in_flight)));
        let (address, liveness) = (address.clone(), Liveness::multiplexed());
        Self {
            serial,
            address,
            writable_as_replica: false,
            durability: Durability::Unknown,
            liveness,
            sender,
            driver,
            in_flight,
        }
    }

    /// Retires the connection, and fails the requests that are on their way.
    pub(super) fn close(&self) {
        self.liveness.retire();
        self.driver.abort();
    }

    fn track<F: Future>(&self, request: F) -> impl Future<Output = F::Output> {
        self.in_flight.fetch_add(1, Relaxed);
        let in_flight = InFlight(&self.in_flight);
        self.liveness.track(request).inspect(move |_| drop(in_flight))
    }

    /// As [`Liveness::unless_silent`], with a silence as an I/O error.
    pub(super) fn unless_silent(
        &self,
        is_retry: bool,
        request: impl Future<Output = RedisResult<Value>>,
    ) -> impl Future<Output = RedisResult<Value>> {
        let silent = |_| Err(io::Error::new(io::ErrorKind::TimedOut, "it has gone silent").into());
        self.liveness
            .unless_silent(is_retry, request)
            .map(move |reply| reply.unwrap_or_else(silent))
    }

    pub(super) async fn send(&self, command: &Cmd) -> RedisResult<Value> {
        self.track(self.sender.clone().send_packed_command(command)).await?.extract_error()
    }

    pub(super) async fn run(&self, call: &Call) -> RedisResult<Value> {
        match self.send(&call.by_hash).await {
            Err(error) if error.code() == Some("NOSCRIPT") => self.send(&call.with_source()).await,
            reply => reply,
        }
    }

    /// Runs a script on a cluster node that is importing its slot.
    pub(super) async fn run_asking(&self, call: &Call) -> RedisResult<Value> {
        let mut pair = redis::pipe();
        pair.cmd("ASKING").add_command(call.with_source());
        let mut replies = self.track(self.sender.clone().send_packed_commands(&pair, 0, 2)).await?;
        replies.pop().unwrap_or(Value::Nil).extract_error()
    }

    /// All is empty behind a proxy that does not know the command.
    pub(super) async fn hello(&self) -> Result<Hello> {
        let mut fields: HashMap<String, Value> = match self.send(redis::cmd("HELLO").arg(2)).await {
            Ok(reply) => decode(reply)?,
            Err(error) if is_forbidden(&error) || error.to_string().contains("unknown command") => {
                return Ok(Hello::default());
            }
            Err(error) => return Err(classify(&error, &self.address)),
        };
        let mut text = |key| fields.remove(key).map_or(Ok(String::new()), decode::<String>);
        Ok(Hello {
            server: text("server")?,
            version: text("version")?,
            mode: text("mode")?,
            is_replica: text("role")? == "replica",
        })
    }
}

impl SharedConnection for Connection {
    fn is_usable(&self) -> bool {
        !self.liveness.is_retired() && !self.driver.is_finished()
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.driver.abort();
    }
}
