//! The addon's state for one JavaScript thread, and its clean-up when the thread ends.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::rc::Rc;
use std::sync::{Arc, Mutex, Once};
use std::thread::{self, ThreadId};

use fencepost::host::{LogLevel, block_for, defaults};
use fencepost::{Lease, Machine};
use napi::bindgen_prelude::{External, Function, Object};
use napi::{Env, Result};
use napi_derive::napi;
use serde_json::json;

use crate::client::ClientState;
use crate::fast::Table;
use crate::json::{OrThrow, duration};
use crate::lock;
use crate::notifier::Notifier;
use crate::plugin_calls::PluginCalls;
use crate::tasks::{Output, TaskId, Tasks};

/// The threads that have a host, oldest first. Each gets every warning; only the oldest prints it.
static THREADS: Mutex<Vec<ThreadId>> = Mutex::new(Vec::new());

pub type HostHandle = Rc<Host>;

pub struct Host {
    notifier: Arc<Notifier>,
    pub tasks: Tasks,
    pub plugin_calls: Arc<PluginCalls>,
    pub leases: Table<Lease>,
    pub machines: Table<Machine>,
    /// See `fast`, which sets it.
    pub id_buffer: Cell<*mut u64>,
    clients: RefCell<Vec<Rc<ClientState>>>,
}

impl Host {
    /// Closes `client` when this thread ends, even if JavaScript has forgotten it by then.
    pub fn close_at_thread_end(&self, client: &Rc<ClientState>) {
        let mut clients = self.clients.borrow_mut();
        clients.retain(|other| Rc::strong_count(other) > 1 || other.holds_anything());
        clients.push(Rc::clone(client));
    }

    fn end(&self) {
        self.notifier.close();
        self.plugin_calls.close();
        lock(&THREADS).retain(|other| *other != thread::current().id());
        self.tasks.cancel_all();
        let closing: Vec<_> =
            self.clients.take().iter().map(|state| state.client.close()).collect();
        let all_closed = async {
            for closed in closing {
                closed.await;
            }
        };
        block_for(pin!(all_closed), defaults::EXIT_LIMIT);
    }
}

#[napi(catch_unwind)]
pub fn start(
    env: &Env,
    async_resource: Object,
    on_wake: Function<(), ()>,
) -> Result<External<HostHandle>> {
    // The addon has its own copy of the standard library, so this silences no one else's panics.
    static QUIET: Once = Once::new();
    QUIET.call_once(|| std::panic::set_hook(Box::new(|_| {})));

    let notifier = Arc::new(Notifier::new(env, &async_resource, &on_wake)?);
    let host = Rc::new(Host {
        tasks: Tasks::new(Arc::clone(&notifier)),
        notifier,
        plugin_calls: Arc::default(),
        leases: Table::default(),
        machines: Table::default(),
        id_buffer: Cell::default(),
        clients: RefCell::default(),
    });
    // The hook's reference also keeps the host for as long as the functions in `fast` can run.
    env.add_env_cleanup_hook(Rc::clone(&host), |host| {
        drop(catch_unwind(AssertUnwindSafe(|| host.end())));
    })?;
    lock(&THREADS).push(thread::current().id());
    Ok(External::new(host))
}

#[napi(catch_unwind)]
pub fn poll(host: &External<HostHandle>, task: TaskId) -> Result<Option<Output>> {
    host.tasks.poll(task).or_throw()
}

#[napi(catch_unwind)]
pub fn cancel(host: &External<HostHandle>, task: TaskId) {
    host.tasks.cancel(task);
}

#[napi(catch_unwind)]
pub fn take_woken(host: &External<HostHandle>) -> Vec<TaskId> {
    host.notifier.take_woken()
}

#[napi(catch_unwind)]
pub fn park(host: &External<HostHandle>, limit_ms: f64) {
    host.notifier.park(duration(limit_ms));
}

#[napi(catch_unwind)]
pub fn keep_alive(env: &Env, host: &External<HostHandle>, keep: bool) -> Result<()> {
    host.notifier.keep_alive(env, keep)
}

#[napi(catch_unwind)]
pub fn logs(host: &External<HostHandle>, verbose: bool) -> TaskId {
    let inbox = fencepost::host::logs(if verbose { LogLevel::Debug } else { LogLevel::Warning });
    host.tasks.add_queue(move |context| {
        inbox.poll_next(context).map(|record| {
            let level = match record.level {
                LogLevel::Debug => "debug",
                LogLevel::Info => "info",
                _ => "warning",
            };
            let is_oldest = lock(&THREADS).first() == Some(&thread::current().id());
            json!({"level": level, "message": record.message, "isOldestThread": is_oldest})
        })
    })
}
