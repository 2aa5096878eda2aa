//! Keeping stops that come in quick succession from starving a program's timers.
//!
//! A restarted call waits for its whole timeout again, as the kernel does not say how much was
//! left. An event loop that is stopped more often than its timeout would thus never time out.

use std::time::{Duration, Instant};

use nix::libc;

use super::poll_until;
use crate::host::linux::procfs::{self, SleepingCall, Status};

/// The longest timeout that is waited out. It is also how much this can delay an answer.
const LONGEST_TIMEOUT: Duration = Duration::from_millis(250);
/// For the thread to get a processor once its time is up.
const GRACE: Duration = Duration::from_millis(20);

/// The calls in which event loops wait, and their argument that is a timeout in milliseconds.
const EPOLL_CALLS: &[libc::c_long] = &[
    libc::SYS_epoll_pwait,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_epoll_wait,
];
const TIMEOUT_ARGUMENT: usize = 3;

/// Returns once each thread that is in a short wait has come out of it. The process runs meanwhile.
pub(super) fn let_short_waits_end(pid: u32) {
    // Whatever hides the threads is diagnosed when they are seized.
    let Ok(threads) = procfs::thread_ids(pid) else { return };
    let mut sleepers = Vec::new();
    for tid in threads {
        if SleepingCall::of(tid).is_some_and(|call| ends_soon(&call))
            && let Some(status) = Status::of(tid)
        {
            sleepers.push((tid, status));
        }
    }

    poll_until(Instant::now() + LONGEST_TIMEOUT + GRACE, || {
        sleepers.retain(|(tid, before)| {
            Status::of(*tid).is_some_and(|now| now.sleep_count() == before.sleep_count())
        });
        sleepers.is_empty()
    });
}

fn ends_soon(call: &SleepingCall) -> bool {
    // The argument is an `int`. One that is negative, for no timeout, is vast when unsigned.
    let timeout = Duration::from_millis((call.arguments[TIMEOUT_ARGUMENT] as u32).into());
    EPOLL_CALLS.contains(&(call.number as libc::c_long)) && timeout <= LONGEST_TIMEOUT
}
