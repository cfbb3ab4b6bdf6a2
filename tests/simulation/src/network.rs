//! Carries each client's requests to one store: late, twice, or not at all.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fencepost::backend::{
    Capabilities, Changes, ClaimRequest, Claimed, Ending, LeaseRef, Record, SlotWrite, Slots,
    Standing, Swapped,
};
use fencepost::simulation::{memory_store, run_in};
use fencepost::{Backend, Client, ClientOptions, Error, Result, async_trait};
use futures_util::FutureExt;

use crate::id_checker::IdChecker;
use crate::lease_checker::LeaseChecker;
use crate::{Host, MS, World, lock};

/// How a link treats requests. The default is perfect and instant.
#[derive(Clone, Copy, Default)]
pub struct Weather {
    /// The percentage of requests that never arrive.
    pub lose_requests: u64,
    /// The percentage of replies that never arrive.
    pub lose_replies: u64,
    /// The percentage of losses that the client hears of at once, as a reset connection.
    pub report_losses: u64,
    /// The percentage of requests that arrive a second time, up to 40 s later.
    pub repeat: u64,
    /// The percentage of messages that take up to 8 s longer.
    pub stall: u64,
    /// How long every request takes to arrive, in nanoseconds.
    pub request_delay: u64,
    /// How long every reply does.
    pub reply_delay: u64,
}

/// The store, on a host of its own, with the checkers looking over its shoulder.
pub struct Network {
    world: Arc<World>,
    server: Host,
    store: Arc<dyn Backend>,
    pub(crate) leases: LeaseChecker,
    pub(crate) ids: IdChecker,
    pub(crate) requests: AtomicU64,
    pub(crate) mishaps: AtomicU64,
}

impl Network {
    /// A store whose clock gains `drift_ppm` millionths.
    pub fn new(world: &Arc<World>, drift_ppm: i64) -> Arc<Self> {
        let server = world.host(drift_ppm);
        Arc::new(Self {
            world: Arc::clone(world),
            store: memory_store(Arc::new(server.clone())),
            leases: LeaseChecker::new(world, &server),
            ids: IdChecker::new(world, &server),
            server,
            requests: AtomicU64::new(0),
            mishaps: AtomicU64::new(0),
        })
    }

    /// A client on `host`, to which the store offers what `narrow` leaves of its capabilities.
    pub fn connect(
        self: &Arc<Self>,
        host: &Host,
        narrow: impl FnOnce(&mut Capabilities),
    ) -> (Client, Arc<Link>) {
        let mut capabilities = self.store.capabilities();
        narrow(&mut capabilities);
        let link = Arc::new(Link {
            network: Arc::clone(self),
            capabilities,
            weather: Mutex::default(),
            is_operator: AtomicBool::new(false),
        });
        let options = ClientOptions::new().owner("simulated").backend(Arc::clone(&link) as _);
        (fencepost::connect(run_in(options, Arc::new(host.clone()))).expect("valid options"), link)
    }

    /// How many requests clients have sent.
    pub fn requests(&self) -> u64 {
        self.requests.load(Relaxed)
    }

    fn mishap(&self, percent: u64) -> bool {
        let happens = percent > 0 && self.world.chance(percent);
        self.mishaps.fetch_add(happens.into(), Relaxed);
        happens
    }

    fn delay(&self, usual: u64, weather: &Weather) -> u64 {
        usual + if self.mishap(weather.stall) { self.world.pick(0..8000 * MS) } else { 0 }
    }

    fn holder(&self, namespace: &str, name: &str) -> Option<Record> {
        served(self.store.holder(namespace, name))
    }
}

/// The store answers at once, so each request is one step of the world.
fn served<T>(request: impl Future<Output = Result<T>>) -> T {
    request.now_or_never().expect("the store never waits").expect("the store never fails")
}

/// One client's way to the store.
pub struct Link {
    network: Arc<Network>,
    capabilities: Capabilities,
    weather: Mutex<Weather>,
    pub(crate) is_operator: AtomicBool,
}

impl Link {
    /// Changes how later requests fare.
    pub fn set(&self, weather: Weather) {
        *lock(&self.weather) = weather;
    }

    async fn send<T: Send + 'static>(
        &self,
        serve: impl Fn(&Network) -> T + Clone + Send + 'static,
    ) -> Result<T> {
        let (network, weather) = (Arc::clone(&self.network), *lock(&self.weather));
        let world = &self.network.world;
        network.requests.fetch_add(1, Relaxed);
        if network.mishap(weather.repeat) {
            let (late, network, serve) =
                (world.sleep(world.pick(0..40_000 * MS)), network.clone(), serve.clone());
            self.network.server.start(late.map(move |()| drop(serve(&network))));
        }
        let (reply, answer) = tokio::sync::oneshot::channel();
        if !network.mishap(weather.lose_requests) {
            self.network.server.start(async move {
                network.world.sleep(network.delay(weather.request_delay, &weather)).await;
                let result = serve(&network);
                if !network.mishap(weather.lose_replies) {
                    network.world.sleep(network.delay(weather.reply_delay, &weather)).await;
                    drop(reply.send(result));
                }
            });
        } else {
            drop(reply);
        }
        match answer.await {
            Ok(result) => Ok(result),
            Err(_) if world.chance(weather.report_losses) => {
                Err(Error::unavailable("connection reset"))
            }
            Err(_) => std::future::pending().await,
        }
    }
}

#[async_trait]
impl Backend for Link {
    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    async fn claim(&self, request: &ClaimRequest) -> Result<Claimed> {
        let request = request.clone();
        self.send(move |network| {
            let claimed = served(network.store.claim(&request));
            if let Claimed::Granted(grant) = &claimed {
                network.leases.granted(&request, grant.token);
            }
            claimed
        })
        .await
    }

    async fn claim_maintenance(&self, request: &ClaimRequest) -> Result<Claimed> {
        self.claim(request).await
    }

    async fn validate(&self, lease: &LeaseRef) -> Result<Standing> {
        let lease = lease.clone();
        self.send(move |network| served(network.store.validate(&lease))).await
    }

    async fn renew(&self, lease: &LeaseRef, ttl: Duration) -> Result<Standing> {
        let lease = lease.clone();
        self.send(move |network| {
            let standing = served(network.store.renew(&lease, ttl));
            network.leases.renewed(&lease.name, lease.token, ttl, standing == Standing::Current);
            network.leases.compare(&lease.name, network.holder(&lease.namespace, &lease.name));
            standing
        })
        .await
    }

    async fn release(&self, lease: &LeaseRef, ending: Ending) -> Result<bool> {
        let (lease, by_operator) = (lease.clone(), self.is_operator.load(Relaxed));
        self.send(move |network| {
            let was_live = served(network.store.release(&lease, ending));
            network.leases.released(&lease.name, lease.token, ending, by_operator);
            network.leases.compare(&lease.name, network.holder(&lease.namespace, &lease.name));
            was_live
        })
        .await
    }

    async fn list(&self, namespace: &str, prefix: &str) -> Result<Vec<Record>> {
        let (namespace, prefix) = (namespace.to_owned(), prefix.to_owned());
        self.send(move |network| served(network.store.list(&namespace, &prefix))).await
    }

    async fn watch(&self, namespace: &str, changes: Changes) -> Result<()> {
        self.network.store.watch(namespace, changes).await
    }

    async fn read_slots(&self, namespace: &str, group: &str) -> Result<Slots> {
        let (namespace, group) = (namespace.to_owned(), group.to_owned());
        self.send(move |network| served(network.store.read_slots(&namespace, &group))).await
    }

    async fn swap_slot(&self, write: &SlotWrite) -> Result<Swapped> {
        let write = write.clone();
        self.send(move |network| {
            let swapped = served(network.store.swap_slot(&write));
            if let Some(slot) = swapped.slot.as_ref().filter(|_| !write.group.is_empty()) {
                network.ids.stored(slot);
            }
            swapped
        })
        .await
    }
}
