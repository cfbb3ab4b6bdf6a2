//! Finding the primary among a URL's hosts, and the URL parameters that SQL backends share.

use std::future::Future;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::time::Instant;

use super::Fault;
use crate::backend::url::{Host, StoreUrl, bad_url};
use crate::{Error, Result};

const DEFAULT_POOL_SIZE: u64 = 16;
/// With several hosts, a silent one must leave time for the next within the same request.
const TURN: Duration = Duration::from_secs(2);
/// How soon a rotated certificate file is picked up.
const REREAD_AFTER: Duration = Duration::from_secs(10);

pub(crate) struct Hosts {
    hosts: Vec<Host>,
    timeout: Option<Duration>,
    start_at: AtomicUsize,
}

/// Sets where the next search starts, even if this one is dropped while a host is silent.
struct Bookmark<'a> {
    start_at: &'a AtomicUsize,
    index: usize,
}

impl Drop for Bookmark<'_> {
    fn drop(&mut self) {
        self.start_at.store(self.index, Ordering::Relaxed);
    }
}

impl Hosts {
    pub(crate) fn new(hosts: Vec<Host>, timeout: Option<Duration>) -> Self {
        let timeout = timeout.or((hosts.len() > 1).then_some(TURN));
        Self { hosts, timeout, start_at: AtomicUsize::new(0) }
    }

    /// Tries each host, from the last that worked. A refusal, such as a bad password, ends it.
    pub(crate) async fn find<'a, T, F>(&'a self, dial: impl Fn(&'a Host) -> F) -> Result<T, Fault>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        let (start, count) = (self.start_at.load(Ordering::Relaxed), self.hosts.len());
        let mut failures = Vec::new();
        for index in (start..start + count).map(|index| index % count) {
            let host = &self.hosts[index];
            let mut bookmark = Bookmark { start_at: &self.start_at, index: index + 1 };
            match self.in_time(dial(host)).await {
                Err(Fault::Lost(error)) if count > 1 => failures.push(format!("{host}: {error}")),
                outcome => {
                    bookmark.index = index;
                    return outcome;
                }
            }
        }
        let message = format!("no host is a reachable primary: {}", failures.join("; "));
        Err(Fault::Lost(Error::unavailable(message)))
    }

    async fn in_time<T>(&self, dial: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        let Some(limit) = self.timeout else { return dial.await };
        tokio::time::timeout(limit, dial).await.unwrap_or_else(|_| {
            Err(Fault::Lost(Error::unavailable(format!("no connection within {limit:?}"))))
        })
    }
}

/// Something read from files, shared by the connections that open at about the same time.
pub(crate) struct Recent<T>(tokio::sync::Mutex<Option<(Instant, T)>>);

impl<T: Clone> Recent<T> {
    pub(crate) fn new() -> Self {
        Self(tokio::sync::Mutex::new(None))
    }

    pub(crate) async fn get(&self, read: impl Future<Output = Result<T>>) -> Result<T> {
        let mut kept = self.0.lock().await;
        match &*kept {
            Some((read_at, value)) if read_at.elapsed() < REREAD_AFTER => Ok(value.clone()),
            _ => Ok(kept.insert((Instant::now(), read.await?)).1.clone()),
        }
    }
}

/// Takes a parameter that has several spellings. An empty value counts as none.
pub(crate) fn take_any(url: &mut StoreUrl, spellings: &[&str]) -> Result<Option<String>> {
    let mut given = spellings.iter().filter_map(|key| Some((key, url.take(key)?)));
    match (given.next(), given.next()) {
        (Some((one, _)), Some((other, _))) => {
            Err(bad_url(format!("{one} and {other} are the same parameter; give one of them")))
        }
        (only, _) => Ok(only.map(|(_, value)| value).filter(|value| !value.is_empty())),
    }
}

pub(crate) fn take_number(
    url: &mut StoreUrl,
    spellings: &[&str],
    range: RangeInclusive<u64>,
) -> Result<Option<u64>> {
    let (key, least, most) = (spellings[0], range.start(), range.end());
    let parse = |text: String| {
        let number = text.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| bad_url(format!("{key} must be a whole number, {least} to {most}")))
    };
    take_any(url, spellings)?.map(parse).transpose()
}

pub(crate) fn take_pool_size(url: &mut StoreUrl) -> Result<usize> {
    let size = take_number(url, &["pool_size", "connection_limit"], 1..=1024)?;
    Ok(size.unwrap_or(DEFAULT_POOL_SIZE) as usize)
}

/// `connect_timeout`, in seconds. Zero is the same as none.
pub(crate) fn take_timeout(url: &mut StoreUrl) -> Result<Option<Duration>> {
    let seconds = take_number(url, &["connect_timeout", "connect-timeout"], 0..=86_400)?;
    Ok(seconds.filter(|&seconds| seconds > 0).map(Duration::from_secs))
}
