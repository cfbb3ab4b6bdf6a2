//! `lease.check()` and `machine.next_id()` with nothing between the interpreter and the core.
//!
//! Each is a raw method that answers the plain, successful call itself, and hands every other to
//! pyo3's method of the same name. They go on the public classes themselves, because CPython only
//! specialises a call when the method's class is exactly the object's.

use std::ffi::{CStr, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

use pyo3::exceptions::PyTypeError;
use pyo3::ffi::{self, Py_ssize_t, PyCFunctionFastWithKeywords as Method};
use pyo3::prelude::*;
use pyo3::types::PyType;
use pyo3::{PyClass, PyTypeInfo};

use crate::lease::LeaseCore;
use crate::machine::MachineCore;

type Raw = *mut ffi::PyObject;

const CONVENTION: i32 = ffi::METH_FASTCALL | ffi::METH_KEYWORDS;

struct FastPath {
    name: &'static CStr,
    doc: &'static CStr,
    method: Method,
    /// pyo3's method, found at its first use.
    general: AtomicPtr<c_void>,
}

static CHECK: FastPath = FastPath {
    name: c"check",
    doc: c"check($self, /, operation=None)\n--\n\n\
           Raise FenceLost unless the lease is held, by one look at the clock.\n\n\
           It is right after any pause, but learns of a supersede or a revoke only once the\n\
           backend has told it. assert_current and the token cover that gap.",
    method: check,
    general: AtomicPtr::new(null_mut()),
};

static NEXT_ID: FastPath = FastPath {
    name: c"next_id",
    doc: c"next_id($self, /, *, cipher=None)\n--\n\n\
           A unique 64-bit ID that carries the current time. Disabled without a lease.",
    method: next_id,
    general: AtomicPtr::new(null_mut()),
};

unsafe extern "C" fn check(this: Raw, args: *const Raw, count: Py_ssize_t, names: Raw) -> Raw {
    // SAFETY: CPython calls this attached, with `count` arguments, and has checked that `this` is
    // of the class that `add_fast_paths` put it on.
    unsafe {
        let is_plain = count == 0 || (count == 1 && ffi::PyUnicode_CheckExact(*args) != 0);
        if is_plain && names.is_null() && ask(this, |lease: &LeaseCore| lease.0.held()) {
            return Python::assume_attached().None().into_ptr();
        }
        CHECK.hand_over::<LeaseCore>(this, args, count, names)
    }
}

unsafe extern "C" fn next_id(this: Raw, args: *const Raw, count: Py_ssize_t, names: Raw) -> Raw {
    // SAFETY: as in `check`.
    unsafe {
        if count == 0
            && names.is_null()
            && let Some(id) = ask(this, |machine: &MachineCore| machine.core.try_next_id())
        {
            return ffi::PyLong_FromUnsignedLongLong(id);
        }
        NEXT_ID.hand_over::<MachineCore>(this, args, count, names)
    }
}

/// A panic gives the default, a no, and so the general method gets to report it.
///
/// # Safety
/// The thread is attached, and `this` is a live `T`.
#[inline(always)]
unsafe fn ask<T, R: Default>(this: Raw, question: impl FnOnce(&T) -> R) -> R
where
    T: PyClass<Frozen = pyo3::pyclass::boolean_struct::True> + Sync,
{
    // SAFETY: the caller's promise.
    let this = unsafe { Borrowed::from_ptr(Python::assume_attached(), this).cast_unchecked::<T>() };
    catch_unwind(AssertUnwindSafe(|| question(this.get()))).unwrap_or_default()
}

impl FastPath {
    /// # Safety
    /// The arguments are those of a call to this method on a `T`.
    #[cold]
    unsafe fn hand_over<T: PyTypeInfo>(
        &self,
        this: Raw,
        args: *const Raw,
        count: Py_ssize_t,
        names: Raw,
    ) -> Raw {
        // SAFETY: the caller's promise, and `find_general` has checked the calling convention.
        unsafe {
            let py = Python::assume_attached();
            let mut general = self.general.load(Ordering::Relaxed);
            if general.is_null() {
                match self.find_general::<T>(&Borrowed::from_ptr(py, this)) {
                    Ok(found) => general = found,
                    Err(error) => {
                        error.restore(py);
                        return null_mut();
                    }
                }
                self.general.store(general, Ordering::Relaxed);
            }
            std::mem::transmute::<*mut c_void, Method>(general)(this, args, count, names)
        }
    }

    fn find_general<T: PyTypeInfo>(&self, this: &Bound<'_, PyAny>) -> PyResult<*mut c_void> {
        let descriptor = T::type_object(this.py()).getattr(self.name.to_string_lossy())?;
        let bound = descriptor.call_method1("__get__", (this,))?;
        // SAFETY: both functions take any live object, and check its type.
        let (flags, function) = unsafe {
            (
                ffi::PyCFunction_GetFlags(bound.as_ptr()),
                ffi::PyCFunction_GetFunction(bound.as_ptr()),
            )
        };
        let function = function.filter(|_| flags == CONVENTION);
        function.map(|function| function as *mut c_void).ok_or_else(|| {
            PyTypeError::new_err("a bug in fencepost: a method has another calling convention")
        })
    }
}

/// A class decorator for the public subclasses of `LeaseCore` and `MachineCore`.
#[pyfunction]
pub(crate) fn add_fast_paths<'py>(cls: Bound<'py, PyType>) -> PyResult<Bound<'py, PyType>> {
    let path = match (cls.is_subclass_of::<LeaseCore>()?, cls.is_subclass_of::<MachineCore>()?) {
        (true, _) => &CHECK,
        (_, true) => &NEXT_ID,
        _ => return Err(PyTypeError::new_err("only leases and machines have fast paths")),
    };
    // CPython keeps the pointer for as long as the class lives.
    let definition = Box::leak(Box::new(ffi::PyMethodDef {
        ml_name: path.name.as_ptr(),
        ml_meth: ffi::PyMethodDefPointer { PyCFunctionFastWithKeywords: path.method },
        ml_flags: CONVENTION,
        ml_doc: path.doc.as_ptr(),
    }));
    // SAFETY: the definition is complete, and the result is a new reference or null.
    let descriptor = unsafe {
        Bound::from_owned_ptr_or_err(
            cls.py(),
            ffi::PyDescr_NewMethod(cls.as_type_ptr(), definition),
        )
    };
    cls.setattr(path.name.to_string_lossy(), descriptor?)?;
    Ok(cls)
}
