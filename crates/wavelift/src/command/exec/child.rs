//! Runs a program as a child, so that whoever started this process sees what they would of the program.
//!
//! All signals are blocked here, and taken one by one. Since none gets a handler, the program inherits what is ignored.

#![allow(unsafe_code, reason = "the standard library has no signals")]

use std::io;
use std::mem::zeroed;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use libc::{c_int, pid_t, siginfo_t, sigset_t};

/// While this lives, no signal ends the process.
pub struct HeldSignals {
    earlier_mask: sigset_t,
}

impl HeldSignals {
    pub fn new() -> Self {
        Self { earlier_mask: set_mask(&all_signals()) }
    }

    /// Starts the program, and passes signals on to it until it ends.
    pub fn run(&self, command: &mut Command) -> io::Result<ExitStatus> {
        let child = self.spawn(command)?;
        loop {
            // SAFETY: zeros are a valid `siginfo_t`, and both pointers are to live values.
            let (signal, details) = unsafe {
                let mut details = zeroed();
                (libc::sigwaitinfo(&all_signals(), &mut details), details)
            };
            if signal == libc::SIGCHLD {
                match change_of(child)?.map(|status| (status, status.stopped_signal())) {
                    Some((status, None)) => return Ok(status),
                    // Whoever sent SIGSTOP to the child alone will continue the child alone.
                    None | Some((_, Some(libc::SIGSTOP))) => {}
                    Some((_, Some(stop))) => take(stop),
                }
            } else if signal > 0 && is_passed_on(&details, child) {
                // SAFETY: no memory is involved. The ID is still the child's, which has not been reaped.
                unsafe { libc::kill(child, signal) };
            }
        }
    }

    fn spawn(&self, command: &mut Command) -> io::Result<pid_t> {
        let (mask, parent) = (self.earlier_mask, std::process::id());
        // SAFETY: the closure makes only system calls, as is allowed after a fork. No handler is installed.
        unsafe {
            // Where SIGCHLD is ignored, a child leaves no status.
            let on_child = libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            command.pre_exec(move || {
                // SIGKILL cannot be passed on, so the kernel is asked to.
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
                if std::os::unix::process::parent_id() != parent {
                    libc::raise(libc::SIGKILL);
                }
                libc::signal(libc::SIGCHLD, on_child);
                set_mask(&mask);
                Ok(())
            });
        }
        Ok(command.spawn()?.id() as pid_t)
    }
}

impl Drop for HeldSignals {
    fn drop(&mut self) {
        set_mask(&self.earlier_mask);
    }
}

/// Ends this process by `signal`. Only the first process of a container survives that.
pub fn end_by(signal: c_int) {
    // SAFETY: no memory is involved.
    unsafe {
        // A core dump would replace the program's.
        libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong);
        libc::signal(signal, libc::SIG_DFL);
    }
    take(signal);
}

/// Whether the program should get a signal that came here.
fn is_passed_on(details: &siginfo_t, child: pid_t) -> bool {
    use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTSTP, SIGTTIN, SIGTTOU, SIGWINCH};
    match (details.si_code, details.si_signo) {
        // A terminal signals the whole process group, but a hang-up first goes to the session's leader alone.
        (libc::SI_KERNEL, SIGINT | SIGQUIT | SIGTSTP | SIGTTIN | SIGTTOU | SIGWINCH) => false,
        // SAFETY: no memory is involved.
        (libc::SI_KERNEL, SIGHUP) => unsafe { libc::getsid(0) == libc::getpid() },
        // SAFETY: a signal from `kill` has a sender.
        (libc::SI_USER, _) => unsafe { details.si_pid() != child },
        _ => true,
    }
}

/// How the child has ended or stopped, if it has.
fn change_of(child: pid_t) -> io::Result<Option<ExitStatus>> {
    let mut status = 0;
    // SAFETY: the pointer is to a live value.
    match unsafe { libc::waitpid(child, &mut status, libc::WNOHANG | libc::WUNTRACED) } {
        -1 => Err(io::Error::last_os_error()),
        0 => Ok(None),
        _ => Ok(Some(ExitStatus::from_raw(status))),
    }
}

/// Lets `signal` have its effect on this process.
fn take(signal: c_int) {
    let mut others = all_signals();
    // SAFETY: the pointer is to a live value. A blocked signal waits, and merges with one that is waiting already.
    unsafe {
        libc::sigdelset(&mut others, signal);
        libc::kill(libc::getpid(), signal);
    }
    set_mask(&set_mask(&others));
}

fn all_signals() -> sigset_t {
    // SAFETY: zeros are a valid set.
    unsafe {
        let mut set = zeroed();
        libc::sigfillset(&mut set);
        set
    }
}

/// Blocks just these signals, and gives those that were blocked.
fn set_mask(mask: &sigset_t) -> sigset_t {
    let mut earlier = all_signals();
    // SAFETY: both pointers are to live values.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, mask, &mut earlier) };
    earlier
}
