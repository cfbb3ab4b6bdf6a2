//! Hears of ended leases by pub/sub, and notices when the store restarts, moves or is emptied.

use std::convert::Infallible;
use std::time::Duration;

use futures_util::StreamExt;
use redis::aio::PubSub;
use tokio::time::{sleep, timeout};

use super::Redis;
use super::errors::{classify, decode};
use super::link::Link;
use crate::backend::Changes;
use crate::{Error, ErrorKind, Result};

const PULSE_EVERY: Duration = Duration::from_secs(1);
/// A connection that is silent for this long is taken for dead.
const PULSE_LIMIT: Duration = Duration::from_secs(2);
const RECONNECT_EVERY: Duration = Duration::from_millis(250);

impl Redis {
    /// Reconnects by itself, at a steady pace: after a restart without data, every moment until
    /// the holders ask again is one in which a name may have two owners.
    pub(super) async fn follow(&self, home: &str, changes: &Changes) -> Result<()> {
        loop {
            let Err(error) = self.follow_one_server(home, changes).await;
            if error.kind() != ErrorKind::Unavailable {
                return Err(error);
            }
            sleep(RECONNECT_EVERY).await;
        }
    }

    async fn follow_one_server(&self, home: &str, changes: &Changes) -> Result<Infallible> {
        let link = self.router.link(home).await?;
        let subscriber = self.subscribe(&link, home).await?;
        let mut since = self.pulse(&link, home).await?;
        changes.resync();
        let pulses = async {
            loop {
                sleep(PULSE_EVERY).await;
                if std::mem::replace(&mut since, self.pulse(&link, home).await?) != since {
                    changes.resync();
                }
            }
        };
        match subscriber {
            Some(subscriber) => tokio::select! {
                ended = pulses => ended,
                ended = listen(subscriber, changes) => ended,
            },
            None => pulses.await,
        }
    }

    /// `None` if the server will not have it. Pulses alone then tell of a restart.
    pub(super) async fn subscribe(&self, link: &Link, home: &str) -> Result<Option<PubSub>> {
        let mut subscriber = self.router.subscriber(link).await?;
        match timeout(PULSE_LIMIT, subscriber.subscribe(home)).await.map_err(|_| silent())? {
            Ok(()) => Ok(Some(subscriber)),
            Err(error) => match classify(&error, &link.address) {
                refusal if refusal.kind() == ErrorKind::BackendError => Ok(None),
                failure => Err(failure),
            },
        }
    }

    /// When the namespace was created, as long as `link` still leads to its primary.
    async fn pulse(&self, link: &Link, home: &str) -> Result<u64> {
        let call = self.scripts.pulse.call(&[home], None::<&str>);
        let Ok(reply) = timeout(PULSE_LIMIT, self.router.exchange(link, &call)).await else {
            // Renewals that are stuck on it then move to a new link.
            link.close();
            return Err(silent());
        };
        let since = decode(reply?.map_err(|error| classify(&error, &link.address))?)?;
        if link.is_usable() { Ok(since) } else { Err(silent()) }
    }
}

async fn listen(subscriber: PubSub, changes: &Changes) -> Result<Infallible> {
    let (mut sink, mut messages) = subscriber.split();
    let reports = async {
        while let Some(message) = messages.next().await {
            let text = str::from_utf8(message.get_payload_bytes()).unwrap_or_default();
            if let Some((token, name)) = text.split_once(' ') {
                changes.ended(name, token.parse().ok());
            }
        }
    };
    let pings = async {
        loop {
            sleep(PULSE_EVERY).await;
            // A refusal of PING shows life as well as a PONG does.
            if timeout(PULSE_LIMIT, sink.ping::<redis::Value>()).await.is_err() {
                break;
            }
        }
    };
    tokio::select! {
        () = reports => {}
        () = pings => {}
    }
    Err(silent())
}

fn silent() -> Error {
    Error::unavailable("the connection has closed or gone silent")
}
