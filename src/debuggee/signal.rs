//! The signals of a Linux program. The numbers are the debuggee's, whatever the host's are.

use std::ops::Range;

// From the kernel's `asm-generic/signal.h`. Every supported processor uses these numbers.
const SIGILL: i32 = 4;
const SIGTRAP: i32 = 5;
const SIGABRT: i32 = 6;
const SIGBUS: i32 = 7;
const SIGFPE: i32 = 8;
const SIGSEGV: i32 = 11;

/// The values of `si_code` for a fault that has an address. `SI_KERNEL` (128) has none, and a
/// signal that a program sent has 0 or less.
const FAULT_CODES: Range<i64> = 1..128;

#[derive(Clone, Copy, Debug)]
pub struct Signal {
    pub number: i32,
    /// The address that faulted, where the source records it.
    pub address: Option<u64>,
}

impl Signal {
    /// From a source that records only the number.
    pub fn numbered(number: i32) -> Self {
        Self { number, address: None }
    }

    /// From the fields of a `siginfo_t`.
    pub(super) fn from_siginfo(number: i32, code: Option<i64>, address: Option<u64>) -> Self {
        let is_fault = matches!(number, SIGILL | SIGTRAP | SIGBUS | SIGFPE | SIGSEGV)
            && code.is_some_and(|code| FAULT_CODES.contains(&code));
        Self { number, address: if is_fault { address } else { None } }
    }

    /// Whether a broken virtual call can raise it.
    pub fn is_fatal(&self) -> bool {
        matches!(self.number, SIGILL | SIGABRT | SIGBUS | SIGFPE | SIGSEGV)
    }

    /// Whether the program ended itself, as `abort` does, rather than faulting.
    pub fn is_abort(&self) -> bool {
        self.number == SIGABRT
    }

    /// `None` for a signal that no broken object raises.
    pub fn name(&self) -> Option<&'static str> {
        match self.number {
            SIGILL => Some("SIGILL"),
            SIGTRAP => Some("SIGTRAP"),
            SIGABRT => Some("SIGABRT"),
            SIGBUS => Some("SIGBUS"),
            SIGFPE => Some("SIGFPE"),
            SIGSEGV => Some("SIGSEGV"),
            _ => None,
        }
    }
}
