//! Calls up into the Python package, which defines the exceptions and the records.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fencepost::{Error, ErrorKind};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{IntoPyObjectExt, ffi};

use crate::plugin::PluginException;
use crate::records;

pub(crate) type Object<'py> = Bound<'py, PyAny>;

/// Kept from import time, because nothing can be imported while the interpreter shuts down.
static NAMES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();

/// Makes the names of `module` known to [`package_attribute`].
pub(crate) fn load(py: Python<'_>, module: &str) -> PyResult<()> {
    let names = NAMES.get_or_init(py, || PyDict::new(py).unbind());
    names.bind(py).update(py.import(module)?.dict().as_mapping())
}

/// A class or function of the package.
pub(crate) fn package_attribute<'py>(py: Python<'py>, name: &str) -> PyResult<Object<'py>> {
    NAMES.get(py).expect("the module was loaded").bind(py).as_any().get_item(name)
}

/// Calls the package's class or function `name`.
pub(crate) fn build<'py>(
    py: Python<'py>,
    name: &str,
    arguments: impl IntoPyObject<'py, Target = PyTuple>,
) -> PyResult<Object<'py>> {
    invoke(&package_attribute(py, name)?, &arguments.into_bound_py_any(py)?.cast_into()?)
}

/// Calls Python code.
///
/// Before 3.14, a daemon thread that runs bytecode during shutdown is ended by `pthread_exit`, and
/// that unwinding would abort the process at our first `catch_unwind`. Such a thread stops here.
pub(crate) fn invoke<'py>(
    callable: &Object<'py>,
    arguments: &Bound<'py, PyTuple>,
) -> PyResult<Object<'py>> {
    type Raw = *mut ffi::PyObject;
    type Declared = unsafe extern "C" fn(Raw, Raw) -> Raw;
    type Unwinding = unsafe extern "C-unwind" fn(Raw, Raw) -> Raw;
    struct StopThread;
    impl Drop for StopThread {
        fn drop(&mut self) {
            loop {
                std::thread::park();
            }
        }
    }
    // SAFETY: the two conventions differ only in whether the callee may unwind.
    let call = unsafe { std::mem::transmute::<Declared, Unwinding>(ffi::PyObject_CallObject) };
    let stop = StopThread;
    // SAFETY: this thread is attached, and both objects are alive.
    let result = unsafe { std::hint::black_box(call)(callable.as_ptr(), arguments.as_ptr()) };
    std::mem::forget(stop);
    // SAFETY: the call returned a new reference, or null with an exception set.
    unsafe { Bound::from_owned_ptr_or_err(callable.py(), result) }
}

pub(crate) fn exception<'py>(py: Python<'py>, error: &Error) -> PyResult<Object<'py>> {
    let cause =
        std::error::Error::source(error).and_then(|cause| cause.downcast_ref::<PluginException>());
    let fields = (
        error.kind().as_str(),
        error.message(),
        error.reason().map(|reason| reason.as_str()),
        error.operation(),
        error.holder().map(|holder| records::entry(py, holder)).transpose()?,
        cause.map(|cause| cause.0.bind(py)),
    );
    build(py, "from_core", fields)
}

#[cold]
pub(crate) fn raise(py: Python<'_>, error: Error) -> PyErr {
    exception(py, &error).map_or_else(|failure| failure, PyErr::from_value)
}

/// Turns a panic into `Internal`.
pub(crate) fn catch_panic<T>(work: impl FnOnce() -> fencepost::Result<T>) -> fencepost::Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let message = fencepost::host::panic_message(&*panic);
        Err(Error::new(ErrorKind::Internal, format!("a bug in fencepost: {message}")))
    })
}

/// Runs a call to the core, and raises its error or panic.
pub(crate) fn call_core<T>(
    py: Python<'_>,
    work: impl FnOnce() -> fencepost::Result<T>,
) -> PyResult<T> {
    catch_panic(work).map_err(|error| raise(py, error))
}

/// As [`call_core`], without the GIL.
pub(crate) fn call_core_without_gil<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> fencepost::Result<T> + Send,
) -> PyResult<T> {
    py.detach(|| catch_panic(work)).map_err(|error| raise(py, error))
}
