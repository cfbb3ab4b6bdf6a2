//! Strategies, in the kit and behind a machine.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use fencepost::blocking::{Client, connect};
use fencepost::conformance::{Report, check_strategy};
use fencepost::strategies::{custom, fixed, leased};
use fencepost::{
    ClientOptions, Error, ErrorKind, EventKind, IdSource, MachineOptions, Reason, Result, Strategy,
    StrategyGrant, StrategyLease,
};

use crate::wrapper::{Mischief, has_its_cause};
use crate::{PATIENCE, block_on, next_event};

const SHORT: Duration = Duration::from_secs(29);

/// A correct strategy, until a test changes a field.
struct Scripted {
    id_of_call: fn(u64) -> u64,
    deterministic: bool,
    granted_ttl: Option<Duration>,
    renewed_ttl: Option<Duration>,
    mischief: Option<(&'static str, Mischief)>,
    calls: AtomicU64,
    releases: Arc<AtomicU64>,
}

fn correct() -> Scripted {
    Scripted {
        id_of_call: |call| call,
        deterministic: false,
        granted_ttl: None,
        renewed_ttl: None,
        mischief: None,
        calls: AtomicU64::new(0),
        releases: Arc::default(),
    }
}

fn faulty(method: &'static str, mischief: Mischief) -> Scripted {
    Scripted { mischief: Some((method, mischief)), ..correct() }
}

impl Scripted {
    fn source(self) -> IdSource {
        custom(Arc::new(self))
    }

    async fn enter(&self, method: &str) -> Result<()> {
        match self.mischief {
            Some((planned, mischief)) if planned == method => mischief.play().await,
            _ => Ok(()),
        }
    }
}

#[async_trait]
impl Strategy for Scripted {
    async fn acquire(&self, ttl: Duration) -> Result<StrategyGrant> {
        self.enter("acquire").await?;
        let id = (self.id_of_call)(self.calls.fetch_add(1, Ordering::SeqCst));
        Ok(StrategyGrant::new(id, Arc::new(()), self.granted_ttl.unwrap_or(ttl)))
    }

    async fn renew(
        &self,
        lease: StrategyLease,
        ttl: Duration,
    ) -> Result<(StrategyLease, Duration)> {
        self.enter("renew").await.map(|()| (lease, self.renewed_ttl.unwrap_or(ttl)))
    }

    async fn release(&self, _lease: StrategyLease) -> Result<()> {
        self.releases.fetch_add(1, Ordering::SeqCst);
        self.enter("release").await
    }

    fn deterministic(&self) -> bool {
        self.deterministic
    }
}

struct OnlyAcquire;

#[async_trait]
impl Strategy for OnlyAcquire {
    async fn acquire(&self, ttl: Duration) -> Result<StrategyGrant> {
        Ok(StrategyGrant::new(511, Arc::new(()), ttl))
    }
}

fn client() -> Client {
    connect(ClientOptions::new().url("memory:")).unwrap()
}

fn report_on(source: IdSource) -> Report {
    block_on(check_strategy(&client(), source)).unwrap()
}

fn eager(source: IdSource) -> MachineOptions {
    MachineOptions::new().strategy(source).renew_every(Duration::from_millis(50)).reacquire(false)
}

#[test]
fn correct_strategies_pass() {
    for (source, not_offered) in [
        (correct().source(), "stable_ids"),
        (leased(), "stable_ids"),
        (custom(Arc::new(OnlyAcquire)), "distinct_ids"),
        (fixed(7), "distinct_ids"),
        (fixed(7).conflict_guard(false), "distinct_ids"),
    ] {
        let report = report_on(source);
        for property in &report.properties {
            let expected = if property.name == not_offered { "not_offered" } else { "passed" };
            assert_eq!(property.outcome.as_str(), expected, "{report}");
        }
    }
}

#[test]
fn each_flaw_fails_only_its_property() {
    for (strategy, property, words) in [
        (Scripted { id_of_call: |call| call % 4, ..correct() }, "distinct_ids", "two holders"),
        (Scripted { deterministic: true, ..correct() }, "stable_ids", "gave 0 and then 1"),
        (Scripted { id_of_call: |call| 510 + call, ..correct() }, "id_range", "512 is outside"),
        (Scripted { granted_ttl: Some(SHORT), ..correct() }, "minimum_ttl", "29s"),
        (Scripted { renewed_ttl: Some(SHORT), ..correct() }, "minimum_ttl", "29s"),
        (faulty("renew", Mischief::Hang), "renewal", "strategy.renew got no answer"),
        (faulty("renew", Mischief::Panic), "renewal", "strategy.renew panicked"),
        (faulty("release", Mischief::Fail), "release", "strategy.release failed"),
    ] {
        let report = report_on(strategy.source());
        let failed =
            report.properties.iter().filter_map(|it| Some((it.name, it.outcome.reason()?)));
        let failed: Vec<_> = failed.collect();
        assert!(
            matches!(failed[..], [(name, why)] if name == property && why.contains(words)),
            "{report}"
        );
    }
}

#[test]
fn a_strategy_that_cannot_acquire_passes_nothing() {
    let report = report_on(faulty("acquire", Mischief::Fail).source());
    assert!(!report.passed());
    assert!(report.properties.iter().all(|it| it.outcome.as_str() != "passed"), "{report}");
}

#[test]
fn the_kit_gives_everything_back_and_keeps_out_of_the_clients_pools() {
    let (client, strategy) = (client(), Arc::new(correct()));
    block_on(check_strategy(&client, custom(strategy.clone()))).unwrap();
    assert_eq!(strategy.releases.load(Ordering::SeqCst), strategy.calls.load(Ordering::SeqCst));

    let shared = connect(ClientOptions::new().url("memory:kit-and-machine")).unwrap();
    let machine = shared.machine(MachineOptions::new().pool("own").strategy(fixed(7))).unwrap();
    assert!(block_on(check_strategy(&shared, fixed(7))).unwrap().passed());
    assert!(machine.held());
    assert_eq!(shared.pools().unwrap().len(), 1);
}

fn refusal(strategy: Scripted, wait: Duration) -> Error {
    client().machine(MachineOptions::new().strategy(strategy.source()).wait(wait)).unwrap_err()
}

#[test]
fn a_faulty_acquire_is_named() {
    let error = refusal(faulty("acquire", Mischief::Panic), PATIENCE);
    assert!(error.message().contains("strategy.acquire panicked: on purpose"), "{error}");
    let error = refusal(faulty("acquire", Mischief::Fail), PATIENCE);
    assert!(
        error.message().contains("strategy.acquire failed") && has_its_cause(&error),
        "{error}"
    );
    let error = refusal(faulty("acquire", Mischief::Hang), Duration::ZERO);
    assert_eq!(error.kind(), ErrorKind::Unavailable, "{error}");
    assert!(error.message().contains("strategy.acquire"), "{error}");
}

#[test]
fn a_bad_grant_is_refused_and_released() {
    for (strategy, words) in [
        (Scripted { id_of_call: |_| 512, ..correct() }, "strategy.acquire returned machine ID 512"),
        (
            Scripted { granted_ttl: Some(SHORT), ..correct() },
            "strategy.acquire granted a TTL of 29s",
        ),
    ] {
        let releases = Arc::clone(&strategy.releases);
        let error = refusal(strategy, PATIENCE);
        assert!(error.message().contains(words), "{error}");
        assert!(releases.load(Ordering::SeqCst) > 0);
    }
}

#[test]
fn a_short_renewal_disables_the_machine() {
    let client = client();
    let events = client.events();
    let strategy = Scripted { renewed_ttl: Some(SHORT), ..correct() };
    let machine = client.machine(eager(strategy.source()).lazy(true)).unwrap();
    drop(machine.ready(None));
    let mut events = std::iter::repeat_with(|| next_event(&events));
    let lost = events.find(|event| event.kind != EventKind::Acquired).unwrap();
    assert_eq!((lost.kind, lost.reason), (EventKind::Lost, Some(Reason::IllegalTtl)));
    assert!(lost.cause.unwrap().message().contains("strategy.renew granted only 29s"));
    assert_eq!(machine.next_id().unwrap_err().reason(), Some(Reason::IllegalTtl));
}

#[test]
fn a_faulty_renewal_is_retried_while_others_renew() {
    for mischief in [Mischief::Panic, Mischief::Fail, Mischief::Hang] {
        let client = client();
        let events = client.events();
        let troubled = client.machine(eager(faulty("renew", mischief).source())).unwrap();
        // Its absent `renew` succeeds.
        let _bystander = client.machine(eager(custom(Arc::new(OnlyAcquire)))).unwrap();
        let mut events = std::iter::repeat_with(|| next_event(&events));
        let cause = events.find(|event| event.kind == EventKind::Retrying).unwrap().cause.unwrap();
        assert!(cause.message().starts_with("strategy.renew "), "{cause}");
        let renewed = events.find(|event| event.kind == EventKind::Renewed).unwrap();
        assert_eq!(renewed.machine_id, Some(511));
        assert!(troubled.held());
    }
}
