//! Redis and Valkey: standalone, Sentinel and Cluster.
//!
//! The decisions are made on the server, by the scripts in `lua/`. `layout` says what they store,
//! and `router` finds the server to run them on.

mod batch;
mod claim;
mod cluster;
mod connection;
mod diagnose;
mod dial;
mod errors;
mod health;
mod incarnation;
mod layout;
mod list;
mod look;
mod parameters;
mod repair;
mod router;
mod scripts;
mod sentinel;
mod settings;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use self::errors::malformed;
use self::layout::{Bytes, group_key, lease_key, root_key_of, whole_ms};
use self::router::Router;
use self::scripts::Scripts;
use self::settings::Settings;
use super::open::Opener;
use super::support::url::StoreUrl;
use super::{
    BatchReply, Names, NamespacePage, Obstacle, Page, Store, TokenSource, TripLimits, is_looking,
};
use crate::backend::{
    Backend, Capabilities, Changes, ClaimRequest, Claimed, Ending, Finding, Incarnation, LeaseRef,
    Record, Slot, SlotWrite, Slots, Standing, Swapped,
};
use crate::{Error, Result};

/// A full batch keeps the server, which runs one script at a time, for a few milliseconds. Claims
/// are larger, and a renewal cannot pass those that have been sent.
const TRIP_LIMITS: TripLimits =
    TripLimits { claims: 32, renewals: 256, releases: 256, ..TripLimits::unbatched(256) };

pub(super) fn opener(url: StoreUrl) -> Result<Opener> {
    let settings = Arc::new(Settings::parse(url)?);
    Ok(Box::new(move || {
        Arc::new(Redis { router: Router::new(&settings), scripts: Scripts::new() })
    }))
}

struct Redis {
    router: Arc<Router>,
    scripts: Scripts,
}

impl Redis {
    fn grace_ms(&self) -> u64 {
        whole_ms(self.router.settings.restart_grace)
    }

    /// The namespace's source of tokens, as it was before.
    async fn raise_source(&self, namespace: &str, floor: u64) -> Result<u64> {
        let root_key = root_key_of(namespace);
        self.router.run(&root_key, &self.scripts.raise_tokens.call(&[&root_key], floor)).await
    }
}

fn standing(code: i64) -> Result<Standing> {
    match code {
        0 => Ok(Standing::Gone),
        1 => Ok(Standing::Current),
        2 => Ok(Standing::Superseded),
        _ => Err(malformed("it is not a lease's standing")),
    }
}

fn was_live(code: i64) -> Result<bool> {
    match code {
        0 | 1 => Ok(code == 1),
        _ => Err(malformed("it is not a yes or a no")),
    }
}

#[async_trait]
impl Store for Redis {
    fn trip_limits(&self) -> TripLimits {
        TRIP_LIMITS
    }

    async fn claim_batch(&self, claims: &[&ClaimRequest]) -> Result<BatchReply<Claimed>> {
        self.grant_each(claims).await
    }

    async fn renew_batch(
        &self,
        renewals: &[(&LeaseRef, Duration)],
    ) -> Result<BatchReply<Standing>> {
        self.renew_each(renewals).await
    }

    async fn release_batch(&self, leases: &[&LeaseRef]) -> Result<BatchReply<bool>> {
        self.release_each(leases).await
    }

    async fn list_page(&self, namespace: &str, prefix: &str, cursor: Option<&str>) -> Result<Page> {
        self.scan(namespace, prefix, cursor).await
    }

    fn incarnation_changes(&self) -> u64 {
        self.router.incarnations.changes()
    }

    fn token_source(&self) -> TokenSource {
        TokenSource::Clock
    }

    async fn highest_token(&self, namespace: &str) -> Result<u64> {
        self.raise_source(namespace, 0).await
    }

    async fn raise_tokens(&self, namespace: &str, floor: u64) -> Result<()> {
        self.raise_source(namespace, floor).await.map(drop)
    }

    async fn obstacles(&self, namespace: &str, _names: &Names) -> Result<Vec<Obstacle>> {
        Ok(self.look_at_grace(&root_key_of(namespace)).await?.into_iter().collect())
    }

    async fn namespaces(&self, cursor: Option<&str>) -> Result<NamespacePage> {
        self.scan_namespaces(cursor).await
    }

    async fn repair(&self, namespace: &str, name: &str, min_token: Option<u64>) -> Result<bool> {
        self.repair_name(&root_key_of(namespace), name, min_token).await
    }

    async fn remove_slot(&self, namespace: &str, group: &str, slot: &Slot) -> Result<()> {
        self.delete_slot(&root_key_of(namespace), group, slot).await
    }

    fn disconnect(&self) {
        self.router.disconnect();
    }
}

#[async_trait]
impl Backend for Redis {
    fn capabilities(&self) -> Capabilities {
        Capabilities { incarnation: true, ..Capabilities::BUILT_IN }
    }

    async fn claim(&self, request: &ClaimRequest) -> Result<Claimed> {
        self.grant(request, None).await
    }

    async fn replace(&self, replaced: &LeaseRef, request: &ClaimRequest) -> Result<Claimed> {
        self.grant(request, Some(replaced)).await
    }

    async fn claim_maintenance(&self, request: &ClaimRequest) -> Result<Claimed> {
        self.claim(request).await
    }

    async fn validate(&self, lease: &LeaseRef) -> Result<Standing> {
        self.renew(lease, Duration::ZERO).await
    }

    async fn renew(&self, lease: &LeaseRef, ttl: Duration) -> Result<Standing> {
        let root_key = root_key_of(&lease.namespace);
        let arguments = (layout::grant(lease), layout::renewal(lease, ttl));
        let call = self.scripts.renew.call(&[&lease_key(&root_key, &lease.name)], arguments);
        standing(self.router.run(&root_key, &call).await?)
    }

    async fn release(&self, lease: &LeaseRef, ending: Ending) -> Result<bool> {
        let root_key = root_key_of(&lease.namespace);
        let arguments = (layout::grant(lease), layout::ending(lease, ending));
        let call = self.scripts.release.call(&[&lease_key(&root_key, &lease.name)], arguments);
        was_live(self.router.run(&root_key, &call).await?)
    }

    async fn list_derived(&self, namespace: &str, base: &str) -> Result<Vec<Record>> {
        self.read_index(&root_key_of(namespace), base).await
    }

    async fn holder(&self, namespace: &str, name: &str) -> Result<Option<Record>> {
        let root_key = root_key_of(namespace);
        if is_looking() {
            return self.look_at_name(&root_key, name).await;
        }
        let (now_ms, text, floor) = self.read_name(&root_key, name).await?;
        layout::name(name, text.as_deref(), floor.as_deref(), now_ms)
    }

    async fn watch(&self, namespace: &str, changes: Changes) -> Result<()> {
        self.follow(&root_key_of(namespace), &changes).await.map(|never| match never {})
    }

    async fn read_slots(&self, namespace: &str, group: &str) -> Result<Slots> {
        let root_key = root_key_of(namespace);
        if is_looking() {
            return self.look_at_slots(&root_key, group).await;
        }
        let call =
            self.scripts.read_slots.call(&[&root_key, &group_key(&root_key, group)], None::<&str>);
        let (incarnation, now_ms, stored, parts): (Option<String>, u64, Bytes, usize) =
            self.router.run(&root_key, &call).await?;
        self.router.incarnations.note_stored(&root_key, incarnation.as_deref());
        if stored.iter().filter(|&&byte| byte == 0).count() != parts.saturating_sub(1) {
            return self.look_at_slots(&root_key, group).await;
        }
        let slots = layout::pairs(&stored).map(|(key, text)| layout::slot(key, text, now_ms));
        Ok(Slots::new(slots.collect(), Some(now_ms.saturating_add(1))))
    }

    async fn swap_slot(&self, write: &SlotWrite) -> Result<Swapped> {
        let SlotWrite { namespace, group, key, expected, value, ttl, .. } = write;
        if key.contains('\0') || value.contains('\0') {
            return Err(Error::invalid("a slot's key and value must not contain NUL"));
        }
        let root_key = root_key_of(namespace);
        let whole = match expected {
            Some(slot) if slot.is_damaged => self.find_slot(&root_key, group, slot).await?,
            _ => None,
        };
        let (expected, is_whole) = match &whole {
            Some((_, whole)) => (Some(&whole[..]), Some("whole")),
            None => (expected.as_ref().map(|slot| slot.value.as_bytes()), None),
        };
        let grace = if write.grants_nothing { 0 } else { self.grace_ms() };
        let arguments = (key, value, whole_ms(*ttl), grace, expected, is_whole);
        let call =
            self.scripts.swap_slot.call(&[&root_key, &group_key(&root_key, group)], arguments);
        let (incarnation, now_ms, text): (Option<String>, u64, Option<Bytes>) =
            self.router.run(&root_key, &call).await?;
        self.router.incarnations.note_stored(&root_key, incarnation.as_deref());
        let slot = text.map(|text| layout::slot(key.as_bytes(), &text, now_ms));
        Ok(Swapped::new(slot, Some(now_ms.saturating_add(1))))
    }

    async fn incarnation(&self, namespace: &str) -> Result<Option<Incarnation>> {
        match is_looking() {
            true => self.look_at_incarnation(&root_key_of(namespace)).await,
            false => self.incarnation_of(&root_key_of(namespace)).await,
        }
    }

    async fn diagnose(&self, namespace: &str) -> Result<Vec<Finding>> {
        self.findings(&root_key_of(namespace)).await
    }
}
