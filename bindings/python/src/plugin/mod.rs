//! Strategies and backends written in Python. The core's calls reach them through the
//! notification queue.

mod backend;
mod replies;
mod strategy;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

pub(crate) use backend::{Changes, backend};
use fencepost::host::{self, Generation, Lane, Lanes, Permit};
use fencepost::{Error, ErrorKind, Reason, Result};
use pyo3::prelude::*;
pub(crate) use strategy::strategy;
use tokio::sync::oneshot;

use crate::args::{field, items, text};
use crate::notifications::{SendableObject, WakerKey, lock, post_call};
use crate::package::{Object, catch_panic};
use crate::pending::Conversion;

/// A plug-in's exception, which becomes the `__cause__` of the one that the user sees.
#[derive(Debug)]
pub(crate) struct PluginException(pub(crate) SendableObject);

impl std::fmt::Display for PluginException {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a Python exception")
    }
}

impl std::error::Error for PluginException {}

/// The most calls of one plug-in that run at once in each lane, apart from watches.
const CALLS_AT_ONCE: usize = 256;

/// A `fencepost._plugins.Runner`, which calls the user's methods on Python's threads.
struct Runner {
    object: Arc<SendableObject>,
    methods: Vec<String>,
    lanes: Lanes,
}

impl Runner {
    fn new(runner: &Object<'_>) -> Result<Self> {
        // `_plugins` has imported it. Only a plug-in needs it, and it is slow.
        crate::package::load(runner.py(), "fencepost._contract")
            .map_err(|why| Error::new(ErrorKind::Internal, why.to_string()))?;
        let methods = field(runner, "methods", items)?;
        let methods = methods.iter().map(|name| text("a method", name)).collect::<Result<_>>()?;
        Ok(Self {
            object: Arc::new(SendableObject::new(runner)),
            methods,
            lanes: Lanes::new(CALLS_AT_ONCE),
        })
    }

    fn offers(&self, method: &str) -> bool {
        self.methods.iter().any(|offered| offered == method)
    }

    /// Calls `method` with the tuple `arguments`, and has `read` check what it returns.
    async fn call<T: Send + 'static>(
        &self,
        method: &'static str,
        arguments: Conversion,
        read: impl FnOnce(&Object<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let permit = self.lanes.enter(Lane::of(method)).await?;
        let (sender, receiver) = oneshot::channel();
        let reply: Reply = Box::new(move |outcome| {
            let bad_reply = |error: Error| Error::backend(error.message());
            drop(
                sender
                    .send(outcome.and_then(|value| catch_panic(|| read(value).map_err(bad_reply)))),
            );
        });
        let mut guard =
            AbandonOnDrop { key: WakerKey::new(), abandoned: Arc::default(), answered: false };
        post_call(Call {
            runner: Arc::clone(&self.object),
            method,
            arguments: Mutex::new(Some(arguments)),
            reply: Mutex::new(Some(reply)),
            permit: Mutex::new(Some(permit)),
            key: guard.key,
            abandoned: Arc::clone(&guard.abandoned),
            generation: Generation::current(),
        });
        let outcome = receiver.await;
        guard.answered = true;
        outcome.unwrap_or_else(|_| Err(Error::unavailable("its thread or event loop has ended")))
    }
}

/// Tells Python when the core stops waiting, so that it can cancel a coroutine.
struct AbandonOnDrop {
    key: WakerKey,
    abandoned: Arc<AtomicBool>,
    answered: bool,
}

impl Drop for AbandonOnDrop {
    fn drop(&mut self) {
        if !self.answered {
            self.abandoned.store(true, Ordering::SeqCst);
            self.key.notify();
        }
    }
}

type Reply = Box<dyn FnOnce(Result<&Object<'_>>) + Send>;

/// One call from the core to a plug-in.
#[pyclass(frozen, module = "fencepost._native")]
pub(crate) struct Call {
    runner: Arc<SendableObject>,
    #[pyo3(get)]
    method: &'static str,
    arguments: Mutex<Option<Conversion>>,
    reply: Mutex<Option<Reply>>,
    /// Given back with the answer, because an exception's traceback can keep this object alive.
    permit: Mutex<Option<Permit>>,
    key: WakerKey,
    abandoned: Arc<AtomicBool>,
    generation: Generation,
}

impl Call {
    fn answer(&self, outcome: Result<&Object<'_>>) {
        lock(&self.permit).take();
        let reply = lock(&self.reply).take();
        match reply {
            Some(reply) if self.generation.is_current() => reply(outcome),
            // Even dropping it would wake a task of the parent's runtime.
            inherited => std::mem::forget(inherited),
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if !self.generation.is_current() {
            std::mem::forget(std::mem::take(&mut self.reply));
        }
    }
}

#[pymethods]
impl Call {
    #[getter]
    fn runner<'py>(&self, py: Python<'py>) -> Object<'py> {
        self.runner.bind(py)
    }

    /// It is notified if the core stops waiting for the call.
    #[getter]
    fn key(&self) -> u64 {
        self.key.0
    }

    #[getter]
    fn abandoned(&self) -> bool {
        self.abandoned.load(Ordering::SeqCst)
    }

    fn take_arguments<'py>(&self, py: Python<'py>) -> PyResult<Option<Object<'py>>> {
        let arguments = lock(&self.arguments).take();
        arguments.map(|arguments| arguments(py)).transpose()
    }

    fn succeed(&self, value: &Object<'_>) {
        self.answer(Ok(value));
    }

    fn fail(&self, kind: &str, message: String, reason: &str, cause: &Object<'_>) {
        let error =
            host::plugin_error(host::parse_error_kind(kind), Reason::parse(reason), message);
        self.answer(Err(error.with_cause(PluginException(SendableObject::new(cause)))));
    }
}
