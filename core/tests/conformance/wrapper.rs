//! A correct backend, behind a layer that misbehaves as a test tells it to.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use fencepost::backend::{
    Backend, Capabilities, ClaimRequest, Claimed, Ending, Grant, LeaseRef, Standing,
};
use fencepost::{Error, Result};

use crate::store::{Flaw, Store};

#[derive(Clone, Copy)]
pub(crate) enum Mischief {
    Panic,
    Hang,
    Fail,
    Tamper(fn(&mut Grant)),
}

/// The cause of each [`Mischief::Fail`].
#[derive(Debug)]
pub(crate) struct DiskFull;

impl std::fmt::Display for DiskFull {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the disk is full")
    }
}

impl std::error::Error for DiskFull {}

impl Mischief {
    pub(crate) async fn play(self) -> Result<()> {
        match self {
            Self::Panic => panic!("on purpose"),
            Self::Hang => std::future::pending().await,
            Self::Fail => Err(Error::backend("cannot write").with_cause(DiskFull)),
            Self::Tamper(_) => Ok(()),
        }
    }
}

pub(crate) fn has_its_cause(error: &Error) -> bool {
    std::error::Error::source(error).is_some_and(|cause| cause.is::<DiskFull>())
}

/// It offers `renew` and `release`, and always behaves for the name `bystander`.
pub(crate) struct Wrapper {
    pub(crate) store: Arc<Store>,
    plan: Mutex<Option<(&'static str, Mischief)>>,
}

impl Wrapper {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self { store: Store::with(Flaw::None), plan: Mutex::default() })
    }

    pub(crate) fn misbehave(&self, method: &'static str, mischief: Mischief) {
        *self.plan.lock().unwrap() = Some((method, mischief));
    }

    async fn enter(&self, method: &str, name: &str) -> Result<Option<Mischief>> {
        let plan = *self.plan.lock().unwrap();
        match plan.filter(|&(planned, _)| planned == method && name != "bystander") {
            Some((_, mischief)) => mischief.play().await.map(|()| Some(mischief)),
            None => Ok(None),
        }
    }
}

#[async_trait]
impl Backend for Wrapper {
    fn capabilities(&self) -> Capabilities {
        let mut some = Capabilities::default();
        (some.renew, some.release) = (true, true);
        some
    }

    async fn claim(&self, request: &ClaimRequest) -> Result<Claimed> {
        let mischief = self.enter("claim", &request.name).await?;
        let mut claimed = self.store.claim(request).await?;
        if let (Some(Mischief::Tamper(tamper)), Claimed::Granted(grant)) = (mischief, &mut claimed)
        {
            tamper(grant);
        }
        Ok(claimed)
    }

    async fn validate(&self, lease: &LeaseRef) -> Result<Standing> {
        self.enter("validate", &lease.name).await?;
        self.store.validate(lease).await
    }

    async fn renew(&self, lease: &LeaseRef, ttl: Duration) -> Result<Standing> {
        self.enter("renew", &lease.name).await?;
        self.store.renew(lease, ttl).await
    }

    async fn release(&self, lease: &LeaseRef, ending: Ending) -> Result<bool> {
        self.enter("release", &lease.name).await?;
        self.store.release(lease, ending).await
    }
}
