//! On AArch64 the kernel decides on a restart before the stop (`do_signal`), so the call is rewound
//! by hand. Its result has overwritten its first argument by then, and ptrace does not offer the
//! original. That is therefore noted while the thread still sleeps.

use super::{INTERRUPTED, Words};
use crate::host::linux::procfs::{SleepingCall, Status};

// `user_pt_regs`, in words. The arguments are the first six.
const WORD_SIZE: usize = 8;
const WORD_COUNT: usize = 34;
const RESULT: usize = 0;
const NUMBER: usize = 8;
const STACK_POINTER: usize = 31;
const PROGRAM_COUNTER: usize = 32;

/// The size of `svc`, the instruction that makes the call.
const INSTRUCTION_SIZE: u64 = 4;

/// From `asm-generic/unistd.h`.
#[rustfmt::skip]
const RESTARTABLE: &[u64] = &[
    22, 441,         // epoll_pwait, epoll_pwait2
    137, 193, 192,   // rt_sigtimedwait, semop, semtimedop
    4, 426,          // io_getevents, io_uring_enter
    203, 202, 242,   // connect, accept, accept4
    63, 65, 286,     // read, readv, preadv2
    64, 66, 287,     // write, writev, pwritev2
    207, 212, 243,   // recvfrom, recvmsg, recvmmsg
    206, 211, 269,   // sendto, sendmsg, sendmmsg
    71, 76,          // sendfile, splice
];

/// A thread's sleep in a call that can be restarted.
#[derive(Clone)]
pub(super) struct Sleep {
    pub call: SleepingCall,
    /// How often the thread has slept, with this time.
    count: u64,
    /// The signals that it blocks meanwhile. `epoll_pwait` has a mask of its own.
    blocked_signals: u64,
}

impl Sleep {
    pub fn of(tid: u32) -> Option<Self> {
        let status = Status::of(tid)?;
        let call = SleepingCall::of(tid).filter(|call| RESTARTABLE.contains(&call.number))?;
        Some(Self { call, count: status.sleep_count()?, blocked_signals: status.blocked_signals() })
    }

    /// The stop counts as one more sleep. With any other in between, the note is of another call.
    pub fn was_ended_by_stop(&self, tid: u32) -> bool {
        Status::of(tid).and_then(|status| status.sleep_count()) == Some(self.count + 1)
    }

    pub fn is_due_a_handler(&self, tid: u32) -> bool {
        Status::of(tid)
            .is_some_and(|status| status.pending_handled_signals() & !self.blocked_signals != 0)
    }
}

/// The first registers as they were on the way into the call. `None` unless they are those of this
/// very call, interrupted.
pub(super) fn rewound(call: &SleepingCall, general: &[u8]) -> Option<Vec<u8>> {
    if general.len() != WORD_SIZE * WORD_COUNT {
        return None;
    }
    let words = Words { bytes: general, word_size: WORD_SIZE };
    let holds = |index: usize, value: u64| words.get(index) == value as i64;
    let is_same_call = holds(NUMBER, call.number)
        && holds(STACK_POINTER, call.stack_pointer)
        && holds(PROGRAM_COUNTER, call.return_address)
        && (1..call.arguments.len()).all(|index| holds(index, call.arguments[index]));
    if !is_same_call || words.get(RESULT) != INTERRUPTED {
        return None;
    }

    let instruction = call.return_address.wrapping_sub(INSTRUCTION_SIZE);
    let mut rewound = words.ending_with(PROGRAM_COUNTER, instruction as i64);
    rewound[..WORD_SIZE].copy_from_slice(&call.arguments[0].to_le_bytes());
    Some(rewound)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CALL: SleepingCall = SleepingCall {
        number: 22,
        arguments: [3, 0x7000, 1, u64::MAX, 0, 8],
        stack_pointer: 0x6ff0,
        return_address: 0x1004,
    };

    fn registers(first: u64, program_counter: u64) -> Vec<u8> {
        let mut words = [0; WORD_COUNT];
        words[..6].copy_from_slice(&CALL.arguments);
        words[RESULT] = first;
        words[NUMBER] = CALL.number;
        words[STACK_POINTER] = CALL.stack_pointer;
        words[PROGRAM_COUNTER] = program_counter;
        words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    #[test]
    fn an_interrupted_call_gets_its_first_argument_and_its_instruction_back() {
        let written = rewound(&CALL, &registers(INTERRUPTED as u64, 0x1004)).unwrap();
        assert_eq!(written, registers(3, 0x1000)[..33 * WORD_SIZE]);
    }

    #[test]
    fn a_thread_that_has_moved_on_is_left_alone() {
        assert_eq!(rewound(&CALL, &registers(1, 0x1004)), None, "the call succeeded");
        assert_eq!(rewound(&CALL, &registers(INTERRUPTED as u64, 0x2004)), None, "another call");
        let other_buffer = SleepingCall { arguments: [3, 0x8000, 1, u64::MAX, 0, 8], ..CALL };
        assert_eq!(rewound(&other_buffer, &registers(INTERRUPTED as u64, 0x1004)), None);
    }
}
