//! The system calls behind `run`. None allocates, so each can be made between fork and exec.

use std::io;
use std::mem::zeroed;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::ptr::{null, null_mut};
use std::time::Duration;

use libc::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2, SIGWINCH, c_int};

pub(super) type Pid = libc::pid_t;

pub(super) const FORWARDED: [c_int; 9] =
    [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH, SIGTSTP, SIGCONT];

#[cfg(target_os = "linux")]
const BOOT_CLOCK: libc::clockid_t = libc::CLOCK_BOOTTIME;
#[cfg(not(target_os = "linux"))]
const BOOT_CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC;

/// The time on a clock that counts a suspend, and that every process reads alike.
pub(super) fn now() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for the write.
    unsafe { libc::clock_gettime(BOOT_CLOCK, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// A process group, by the ID of its leader.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Group(pub(super) Pid);

impl Group {
    pub(super) fn own() -> Self {
        // SAFETY: it takes nothing, and cannot fail.
        Self(unsafe { libc::getpgrp() })
    }

    pub(super) fn signal(self, signal: c_int) {
        self.send(-self.0, signal);
    }

    pub(super) fn signal_leader(self, signal: c_int) {
        self.send(self.0, signal);
    }

    /// A process that may not be signalled still counts, and so does one that awaits its parent.
    pub(super) fn is_empty(self) -> bool {
        !self.send(-self.0, 0)
    }

    /// Whether there was such a process.
    fn send(self, target: Pid, signal: c_int) -> bool {
        // To `kill`, 0 is the caller's own group and -1 is every process.
        if self.0 <= 1 {
            return false;
        }
        // SAFETY: it takes only integers.
        let sent = unsafe { libc::kill(target, signal) } == 0;
        sent || io::Error::last_os_error().raw_os_error() != Some(libc::ESRCH)
    }
}

/// A child that has ended or stopped, if there is one.
pub(super) fn changed_child() -> Option<(Pid, ExitStatus)> {
    let mut status = 0;
    // SAFETY: `status` is valid for the write.
    let pid = unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG | libc::WUNTRACED) };
    (pid > 0).then(|| (pid, ExitStatus::from_raw(status)))
}

/// Makes orphaned descendants this process's children. A container's first process may never
/// collect them, and until someone does their group is not empty.
pub(super) fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    // SAFETY: it takes only integers.
    unsafe {
        libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as libc::c_ulong)
    };
}

/// Has the kernel kill this process when `parent` dies, in case the watchdog is killed with it.
pub(super) fn die_with(parent: Pid) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    // SAFETY: it takes only integers.
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong)
    };
    match std::os::unix::process::parent_id() as Pid == parent {
        true => Ok(()),
        false => Err(io::Error::from_raw_os_error(libc::ESRCH)),
    }
}

/// Puts this process out of reach of what is sent to its parent's group, terminal or service.
pub(super) fn detach() -> io::Result<()> {
    for signal in FORWARDED {
        // SAFETY: it installs no handler.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
    // SAFETY: it takes nothing.
    if unsafe { libc::setsid() } < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

pub(super) fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeroes are a valid `sigaction`, and a null new action changes nothing.
    unsafe {
        let mut action: libc::sigaction = zeroed();
        libc::sigaction(signal, null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

fn with_disposition(signal: c_int, disposition: libc::sighandler_t, work: impl FnOnce()) {
    // SAFETY: zeroes are a valid `sigaction`. Callers pass `SIG_IGN` or `SIG_DFL`, and the action
    // that is put back is the one that was there.
    unsafe {
        let (mut action, mut before): (libc::sigaction, libc::sigaction) = (zeroed(), zeroed());
        action.sa_sigaction = disposition;
        libc::sigaction(signal, &action, &mut before);
        work();
        libc::sigaction(signal, &before, null_mut());
    }
}

/// Stops as Ctrl-Z would, alone or with this process's group, and returns when continued.
pub(super) fn suspend(whole_group: bool) {
    let target = if whole_group { 0 } else { std::process::id() as Pid };
    with_disposition(SIGTSTP, libc::SIG_DFL, || {
        // SAFETY: it takes only integers.
        unsafe { libc::kill(target, SIGTSTP) };
    });
}

pub(super) fn foreground(terminal: RawFd) -> Group {
    // SAFETY: it takes only an integer.
    Group(unsafe { libc::tcgetpgrp(terminal) })
}

pub(super) fn set_foreground(terminal: RawFd, group: Group) {
    // Otherwise a caller in the background is stopped for trying.
    with_disposition(libc::SIGTTOU, libc::SIG_IGN, || {
        // SAFETY: it takes only integers.
        unsafe { libc::tcsetpgrp(terminal, group.0) };
    });
}

/// Waits up to `timeout` for data or the end of the input.
pub(super) fn is_readable(input: BorrowedFd<'_>, timeout: Duration) -> bool {
    let mut request = libc::pollfd { fd: input.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: `request` is one valid `pollfd`.
    unsafe { libc::poll(&mut request, 1, timeout.as_micros().div_ceil(1000) as c_int) > 0 }
}

/// The core's exit hook would release the lease.
pub(super) fn exit_without_hooks(code: u8) -> ! {
    // SAFETY: it takes only an integer.
    unsafe { libc::_exit(code.into()) }
}
