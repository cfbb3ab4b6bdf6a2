//! The caller's pointer, and the one call of its destructor.

use std::ffi::c_void;
use std::sync::Arc;

use fencepost::host::{Generation, Workers};

use crate::subscription::fencepost_destroy_fn;

static DESTRUCTORS: Workers = Workers::new();

pub(crate) struct UserData(Option<Parts>);

struct Parts {
    pointer: *mut c_void,
    destroy: fencepost_destroy_fn,
    made_in: Generation,
    /// Destroyed after this one.
    _parent: Option<Arc<UserData>>,
}

// SAFETY: the header says that callbacks and destructors run on any thread.
unsafe impl Send for Parts {}
// SAFETY: as above.
unsafe impl Sync for Parts {}

impl UserData {
    /// Make it before anything can fail, so that a failure destroys it too.
    pub(crate) unsafe fn new(pointer: *mut c_void, destroy: fencepost_destroy_fn) -> Self {
        Self::within(None, pointer, destroy)
    }

    pub(crate) unsafe fn within(
        parent: Option<Arc<UserData>>,
        pointer: *mut c_void,
        destroy: fencepost_destroy_fn,
    ) -> Self {
        Self(Some(Parts { pointer, destroy, made_in: Generation::current(), _parent: parent }))
    }

    pub(crate) fn pointer(&self) -> *mut c_void {
        self.0.as_ref().map_or(std::ptr::null_mut(), |parts| parts.pointer)
    }
}

impl Parts {
    fn finish(self) {
        // What a parent's destructor would close is still the parent's.
        if let Some(destroy) = self.destroy.filter(|_| self.made_in.is_current()) {
            // SAFETY: the caller gave the two together, and `self` is consumed.
            unsafe { destroy(self.pointer) }
        }
    }
}

impl Drop for UserData {
    fn drop(&mut self) {
        let Some(parts) = self.0.take() else { return };
        // The only runtime in this library is the one that renews, and a destructor may block.
        if parts.destroy.is_some() && tokio::runtime::Handle::try_current().is_ok() {
            DESTRUCTORS.run(move || parts.finish());
        } else {
            parts.finish();
        }
    }
}
