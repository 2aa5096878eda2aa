//! On x86 the kernel decides on a restart after the stop, from the result that it then finds
//! (`arch_do_signal_or_restart`). So only the result is changed.

use super::{INTERRUPTED, Words};

/// The kernel's ERESTARTNOHAND: restart the call, but return EINTR if a signal handler runs.
const RESTART_UNLESS_HANDLED: i64 = -514;

/// Where `user_regs_struct` has what, in words.
struct Layout {
    word_size: usize,
    word_count: usize,
    /// `ax`
    result: usize,
    /// `orig_ax`, which is -1 outside a system call.
    number: usize,
    /// From `arch/x86/entry/syscalls`.
    restartable: &'static [i64],
}

#[rustfmt::skip]
const X86_64: Layout = Layout {
    word_size: 8,
    word_count: 27,
    result: 10,
    number: 15,
    restartable: &[
        232, 281, 441,        // epoll_wait, epoll_pwait, epoll_pwait2
        128, 65, 220,         // rt_sigtimedwait, semop, semtimedop
        208, 426,             // io_getevents, io_uring_enter
        42, 43, 288,          // connect, accept, accept4
        0, 19, 327,           // read, readv, preadv2
        1, 20, 328,           // write, writev, pwritev2
        45, 47, 299,          // recvfrom, recvmsg, recvmmsg
        44, 46, 307,          // sendto, sendmsg, sendmmsg
        40, 275,              // sendfile, splice
    ],
};

#[rustfmt::skip]
const I386: Layout = Layout {
    word_size: 4,
    word_count: 17,
    result: 6,
    number: 11,
    restartable: &[
        256, 319, 441,        // epoll_wait, epoll_pwait, epoll_pwait2
        177, 421,             // rt_sigtimedwait, and with a 64-bit time
        117, 420,             // ipc, which has semop; semtimedop with a 64-bit time
        247, 426,             // io_getevents, io_uring_enter
        102, 362, 364,        // socketcall, connect, accept4
        3, 145, 378,          // read, readv, preadv2
        4, 146, 379,          // write, writev, pwritev2
        371, 372, 337, 417,   // recvfrom, recvmsg, recvmmsg, and with a 64-bit time
        369, 370, 345,        // sendto, sendmsg, sendmmsg
        187, 239, 313,        // sendfile, sendfile64, splice
    ],
};

/// The first registers as they must be for a restart. `None` if no call needs one.
pub(super) fn repaired(general: &[u8]) -> Option<Vec<u8>> {
    let fits = |layout: &Layout| layout.word_size * layout.word_count == general.len();
    let layout = [X86_64, I386].into_iter().find(fits)?;
    let words = Words { bytes: general, word_size: layout.word_size };

    let is_interrupted = words.get(layout.result) == INTERRUPTED;
    if !is_interrupted || !layout.restartable.contains(&words.get(layout.number)) {
        return None;
    }
    Some(words.ending_with(layout.result, RESTART_UNLESS_HANDLED))
}

#[cfg(test)]
mod tests {
    use super::*;

    const EPOLL_WAIT: i64 = 232;
    const CLOSE: i64 = 3;

    fn registers(layout: &Layout, number: i64, result: i64) -> Vec<u8> {
        let mut words = vec![7; layout.word_count];
        words[layout.number] = number;
        words[layout.result] = result;
        words.iter().flat_map(|word| word.to_le_bytes()[..layout.word_size].to_vec()).collect()
    }

    #[test]
    fn only_the_result_of_an_interrupted_call_is_changed() {
        let written = repaired(&registers(&X86_64, EPOLL_WAIT, INTERRUPTED)).unwrap();
        let expected = registers(&X86_64, EPOLL_WAIT, RESTART_UNLESS_HANDLED);
        assert!(expected.starts_with(&written) && written.len() == 88, "{written:?}");
    }

    #[test]
    fn nothing_else_is_restarted() {
        assert_eq!(repaired(&registers(&X86_64, CLOSE, INTERRUPTED)), None, "close");
        assert_eq!(repaired(&registers(&X86_64, EPOLL_WAIT, 1)), None, "a call that succeeded");
        assert_eq!(repaired(&registers(&X86_64, -1, INTERRUPTED)), None, "no call at all");
    }

    #[test]
    fn a_32_bit_program_has_numbers_of_its_own() {
        assert!(repaired(&registers(&I386, CLOSE, INTERRUPTED)).is_some(), "it is `read` there");
        assert_eq!(repaired(&registers(&I386, EPOLL_WAIT, INTERRUPTED)), None);
    }
}
