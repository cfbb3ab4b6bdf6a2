//! The guard and the ID generator, as raw Node-API callbacks.
//!
//! They take a small integer, which indexes a table that their data pointer leads to. Unwrapping a
//! checked handle would cost more than the work itself, and a function for each handle would make
//! their call sites polymorphic. An ID is returned through a buffer, since compiled JavaScript makes
//! a `bigint` faster than Node-API does.

use std::cell::RefCell;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{null, null_mut};
use std::rc::Rc;

use napi::bindgen_prelude::{External, FromNapiValue, Object, Unknown};
use napi::sys::{self, napi_callback_info, napi_env, napi_value};
use napi::{Env, Result};
use napi_derive::napi;

use crate::checked;
use crate::host::{Host, HostHandle};

/// Handles by number. A row lasts until its handle is collected.
pub struct Table<T> {
    rows: RefCell<Vec<Option<Rc<T>>>>,
    vacant: RefCell<Vec<u32>>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { rows: RefCell::default(), vacant: RefCell::default() }
    }
}

impl<T> Table<T> {
    pub fn insert(&self, item: &Rc<T>) -> u32 {
        let mut rows = self.rows.borrow_mut();
        let row = self.vacant.borrow_mut().pop().unwrap_or_else(|| {
            rows.push(None);
            rows.len() as u32 - 1
        });
        rows[row as usize] = Some(Rc::clone(item));
        row
    }

    pub fn remove(&self, row: u32) {
        self.rows.borrow_mut()[row as usize] = None;
        self.vacant.borrow_mut().push(row);
    }

    /// `None` for a vacant row or a panic too, so that the guard says no.
    #[inline(always)]
    fn with_row<R>(&self, row: u32, read: impl FnOnce(&T) -> Option<R>) -> Option<R> {
        let with_row = || read(self.rows.borrow().get(row as usize)?.as_deref()?);
        catch_unwind(AssertUnwindSafe(with_row)).ok().flatten()
    }
}

/// The host and the row that a callback was called for.
///
/// # Safety
///
/// `env` and `info` must be the arguments of a function that [`fast_calls`] made.
#[inline(always)]
unsafe fn arguments<'call>(env: napi_env, info: napi_callback_info) -> Option<(&'call Host, u32)> {
    let (mut count, mut argument, mut host, mut row) = (1, null_mut(), null_mut(), u32::MAX);
    // SAFETY: there is room for one argument. If a call fails, `host` stays null or `row` names no
    // row. The host lasts until the environment's clean-up, after which no JavaScript runs.
    unsafe {
        sys::napi_get_cb_info(env, info, &mut count, &mut argument, null_mut(), &mut host);
        sys::napi_get_value_uint32(env, argument, &mut row);
        Some((host.cast::<Host>().as_ref()?, row))
    }
}

/// `true` if the lease is held, else `undefined`.
unsafe extern "C" fn lease_held(env: napi_env, info: napi_callback_info) -> napi_value {
    let mut result = null_mut();
    // SAFETY: Node passes both arguments, to a function that `fast_calls` made.
    unsafe {
        if let Some((host, row)) = arguments(env, info)
            && host.leases.with_row(row, |lease| lease.held().then_some(())).is_some()
        {
            sys::napi_get_boolean(env, true, &mut result);
        }
    }
    result
}

/// `true` if it has written the next ID to the buffer, or `undefined` where that would wait or fail.
unsafe extern "C" fn try_next_id(env: napi_env, info: napi_callback_info) -> napi_value {
    let mut result = null_mut();
    // SAFETY: Node passes both arguments, to a function that `fast_calls` made. That has also made
    // the buffer, which is never freed before the environment, and which only this thread uses.
    unsafe {
        if let Some((host, row)) = arguments(env, info)
            && let Some(id) = host.machines.with_row(row, |machine| machine.try_next_id())
        {
            host.id_buffer.get().write_unaligned(id);
            sys::napi_get_boolean(env, true, &mut result);
        }
    }
    result
}

fn create_id_buffer<'env>(env: &'env Env, host: &Host) -> Result<Unknown<'env>> {
    // The functions of an earlier call would go on reading a buffer that is no longer written.
    if !host.id_buffer.get().is_null() {
        return Err(napi::Error::from_reason("part of the package was loaded twice"));
    }
    let (mut bytes, mut buffer, mut reference) = (null_mut(), null_mut(), null_mut());
    // SAFETY: `buffer` is a value of `env` once the first call succeeds. The reference is never
    // deleted, and users never see the buffer, so nothing can free or detach its bytes.
    unsafe {
        checked(sys::napi_create_arraybuffer(
            env.raw(),
            size_of::<u64>(),
            &mut bytes,
            &mut buffer,
        ))?;
        checked(sys::napi_create_reference(env.raw(), buffer, 1, &mut reference))?;
        host.id_buffer.set(bytes.cast());
        Unknown::from_napi_value(env.raw(), buffer)
    }
}

#[napi(catch_unwind)]
pub fn fast_calls<'env>(env: &'env Env, host: &External<HostHandle>) -> Result<Object<'env>> {
    let data = Rc::as_ptr(host).cast::<c_void>().cast_mut();
    let callbacks: [(&str, sys::napi_callback); 2] =
        [("leaseHeld", Some(lease_held)), ("tryNextId", Some(try_next_id))];
    let mut calls = Object::new(env)?;
    calls.set("idBuffer", create_id_buffer(env, host)?)?;
    for (name, callback) in callbacks {
        let mut function = null_mut();
        // SAFETY: the name is optional, and `function` is a value of `env` once the call succeeds.
        let function = unsafe {
            checked(sys::napi_create_function(
                env.raw(),
                null(),
                0,
                callback,
                data,
                &mut function,
            ))?;
            Unknown::from_napi_value(env.raw(), function)?
        };
        calls.set(name, function)?;
    }
    Ok(calls)
}
