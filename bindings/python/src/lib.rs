//! `fencepost._native`: the private module under the Python package.
//!
//! Rust threads never enter the interpreter. They post to the [`notifications`] queue, and a
//! thread that Python owns empties it. Every call that can wait returns a [`pending::Pending`],
//! which the package either blocks on or awaits.

mod args;
mod cipher;
mod client;
mod conformance;
mod fast;
mod generate;
mod interpreter;
mod layout;
mod lease;
mod machine;
mod notifications;
mod options;
mod package;
mod pending;
mod plugin;
mod records;
mod shards;
mod strategies;
mod stream;

use fencepost::operation;
use pyo3::prelude::*;

/// Closes every client of this process, and waits a short while for their releases.
#[pyfunction]
fn close_all(py: Python<'_>) -> PyResult<()> {
    package::call_core_without_gil(py, || {
        fencepost::host::close_all();
        Ok(())
    })
}

/// The C runtime's exit hook would miss Ctrl-C, after which Python ends itself with the signal.
extern "C" fn close_after_the_interpreter() {
    drop(std::panic::catch_unwind(fencepost::host::close_all));
}

#[pymodule(gil_used = false)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let is_main_interpreter = interpreter::refuse_a_second(module.py())?;
    // This library has its own copy of the hook. A panic's message travels in an `Internal`.
    std::panic::set_hook(Box::new(|_| {}));
    for name in ["array", "fencepost._errors", "fencepost._records"] {
        package::load(module.py(), name)?;
    }
    // SAFETY: the function calls no Python. If the table is full, the C runtime's hook remains.
    unsafe { pyo3::ffi::Py_AtExit(Some(close_after_the_interpreter)) };

    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add("IS_MAIN_INTERPRETER", is_main_interpreter)?;
    module.add("DEFAULTS", options::defaults(module.py())?)?;
    module.add("ADMISSION", operation::ADMISSION)?;
    module.add("ACTIVATION_COMMIT", operation::ACTIVATION_COMMIT)?;
    module.add("STATE_COMMIT", operation::STATE_COMMIT)?;
    module.add("EFFECT_DISPATCH", operation::EFFECT_DISPATCH)?;
    module.add("RETRY", operation::RETRY)?;

    module.add_class::<cipher::Cipher>()?;
    module.add_class::<client::Client>()?;
    module.add_class::<client::Watch>()?;
    module.add_class::<stream::Stream>()?;
    module.add_class::<layout::Layout>()?;
    module.add_class::<lease::Fence>()?;
    module.add_class::<lease::LeaseCore>()?;
    module.add_class::<machine::MachineCore>()?;
    module.add_class::<pending::Pending>()?;
    module.add_class::<plugin::Call>()?;
    module.add_class::<plugin::Changes>()?;
    module.add_class::<shards::ShardGroup>()?;
    module.add_class::<strategies::IdSource>()?;

    module.add_function(wrap_pyfunction!(close_all, module)?)?;
    module.add_function(wrap_pyfunction!(conformance::check_backend, module)?)?;
    module.add_function(wrap_pyfunction!(conformance::check_strategy, module)?)?;
    module.add_function(wrap_pyfunction!(fast::add_fast_paths, module)?)?;
    module.add_function(wrap_pyfunction!(stream::logs, module)?)?;
    module.add_function(wrap_pyfunction!(notifications::take_notifications, module)?)?;
    module.add_function(wrap_pyfunction!(notifications::generation, module)?)
}
