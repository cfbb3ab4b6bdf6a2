//! Shares the controlling terminal with a command that is in another process group.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::{AsRawFd, RawFd};

use libc::{SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, c_int};

use super::os::{self, Group};
use super::timing::TICK;

pub(super) struct Terminal(File);

impl Terminal {
    /// `None` under cron or a service manager.
    pub(super) fn open() -> Option<Self> {
        File::open("/dev/tty").ok().map(Self)
    }

    fn belongs_to(&self, group: Group) -> bool {
        os::foreground(self.0.as_raw_fd()) == group
    }

    /// The descriptor, if the command should have the terminal from its start. In a pipeline it
    /// gets it only by asking, since a neighbour such as a pager may need it more.
    pub(super) fn for_a_new_command(&self) -> Option<RawFd> {
        let is_alone = io::stdin().is_terminal() && io::stdout().is_terminal();
        (is_alone && self.belongs_to(Group::own())).then(|| self.0.as_raw_fd())
    }

    pub(super) fn resume(&self, command: Group) {
        self.for_a_new_command().into_iter().for_each(|fd| os::set_foreground(fd, command));
    }

    pub(super) fn take_from(&self, command: Group) {
        if self.belongs_to(command) {
            os::set_foreground(self.0.as_raw_fd(), Group::own());
        }
    }

    /// Gives the command the terminal that it asked for, or stops with it so that the shell sees
    /// a stopped job. Returns whether the command should then go on.
    pub(super) fn command_stopped(&self, command: Group, signal: c_int) -> bool {
        match signal {
            SIGTTIN | SIGTTOU if self.belongs_to(Group::own()) => {
                os::set_foreground(self.0.as_raw_fd(), command);
            }
            SIGSTOP if !self.belongs_to(command) => return false,
            _ => {
                // What the terminal sent to the command's group was meant for the shell's whole job.
                let whole_job = signal != SIGTSTP || self.belongs_to(command);
                self.take_from(command);
                os::suspend(whole_job);
                // With no shell to resume it the system refuses the stop, and this would spin.
                std::thread::sleep(TICK);
            }
        }
        true
    }
}
