//! Restarting a system call that our stop interrupted. It is the only write to a process.
//!
//! A stop wakes a sleeping thread as a signal does. The kernel then restarts most calls by itself,
//! but some return EINTR (signal(7) lists them), which a program with no handler does not expect.
//! The repair is made as soon as the thread stops, so it holds if `vtbl` is killed later.
//!
//! Only calls that have done nothing when they return EINTR are restarted. `close`, for one, has
//! given up its descriptor by then, and an `ioctl` may have done anything. `connect` is restarted,
//! as the kernel does where the socket has no timeout: the second call awaits the same handshake.

mod aarch64;
mod x86;

use nix::libc;

use super::registers::write_first_general;

/// The result of an interrupted call.
const INTERRUPTED: i64 = -(libc::EINTR as i64);

/// What is kept about one thread's system call. Only AArch64 needs anything.
#[derive(Clone, Default)]
pub(super) struct Restart {
    sleep: Option<aarch64::Sleep>,
    /// The registers as they were before the call was rewound.
    interrupted: Option<Vec<u8>>,
}

impl Restart {
    pub fn before_interrupt(tid: u32) -> Self {
        let mut restart = Self::default();
        if cfg!(target_arch = "aarch64") {
            restart.sleep = aarch64::Sleep::of(tid);
        }
        restart
    }

    /// `general` are the registers of the thread, which has just stopped.
    pub fn repair(&mut self, tid: u32, general: &[u8]) {
        if cfg!(any(target_arch = "x86_64", target_arch = "x86")) {
            if let Some(repaired) = x86::repaired(general) {
                write(tid, &repaired);
            }
        } else if let Some(sleep) = &self.sleep
            && sleep.was_ended_by_stop(tid)
            && let Some(rewound) = aarch64::rewound(&sleep.call, general)
        {
            write(tid, &rewound);
            self.interrupted = Some(general.to_vec());
        }
    }

    /// A signal with a handler must interrupt the call. The kernel sees to that on x86, but it
    /// does not know of a call that we have rewound.
    pub fn yield_to_signals(&self, tid: u32) {
        if let Some(interrupted) = &self.interrupted
            && let Some(sleep) = &self.sleep
            && sleep.is_due_a_handler(tid)
        {
            write(tid, interrupted);
        }
    }
}

fn write(tid: u32, general: &[u8]) {
    // This fails only if the thread has been killed.
    write_first_general(tid, general).ok();
}

/// General registers in the kernel's layout, on a little-endian processor.
struct Words<'a> {
    bytes: &'a [u8],
    word_size: usize,
}

impl Words<'_> {
    /// Extends the sign of a 32-bit register.
    fn get(&self, index: usize) -> i64 {
        let mut word = [0; size_of::<i64>()];
        let padding = word.len() - self.word_size;
        word[padding..].copy_from_slice(&self.bytes[index * self.word_size..][..self.word_size]);
        i64::from_le_bytes(word) >> (8 * padding)
    }

    /// The registers up to this one, which gets a new value.
    fn ending_with(&self, index: usize, value: i64) -> Vec<u8> {
        [&self.bytes[..index * self.word_size], &value.to_le_bytes()[..self.word_size]].concat()
    }
}
