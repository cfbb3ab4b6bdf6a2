/*
 * fencepost: leased machine IDs and fenced ownership. C99.
 *
 * cbindgen generates this file from ffi/src: edit that, and run `make header`.
 *
 * These rules hold for every function, unless its own comment says otherwise.
 *
 * Errors. A function that can fail returns a fencepost_status. On failure it leaves its outputs
 * as they were and, unless `error` is NULL, sets `*error` to an error for fencepost_error_free.
 * On success it leaves `*error` as it was. Any of them can fail FENCEPOST_INVALID_ARGUMENT (a
 * NULL, invalid UTF-8, a value past a limit) or FENCEPOST_INTERNAL. One that "asks the backend"
 * blocks for up to 5 s a request, and can also fail FENCEPOST_UNAVAILABLE,
 * FENCEPOST_BACKEND_ERROR, FENCEPOST_UNSUPPORTED and, once its client is closed,
 * FENCEPOST_CANCELLED. A function without a status takes a NULL handle, and gives 0, false or NULL.
 *
 * Ownership. Arguments are borrowed for the call. What comes back through a `T **` is yours to
 * give to T's _free function, once. A `const` pointer that comes back is borrowed from the handle
 * that it came from. Handles can be freed in any order, on any thread, and from callbacks, static
 * destructors and forked children. Strings are UTF-8 and end in NUL.
 *
 * Threads. Every handle can be used by many threads at once. No call may start on a handle that
 * is being freed.
 *
 * Structs. Zero one that you fill in, set `struct_size` to its sizeof, then set what you need:
 * zero means the default, and so does a NULL pointer to options. Structs only grow, at the end.
 * An option that this library is too old to know is an error unless it is zero. For a struct that
 * the library fills in, set `struct_size` first. A flag is on if it is not zero.
 *
 * Callbacks. They run on the library's pool of threads, outside its locks and off the thread that
 * renews, and may block or call the library. They must return: no exception, no longjmp. `destroy`
 * may be NULL. It is called with `user_data` exactly once, after the last callback has returned,
 * even if the function that took it fails. A forked child does not call its parent's, and exit
 * does not wait for it.
 */
