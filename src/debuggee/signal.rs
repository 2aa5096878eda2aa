//! The signals of a Linux program. The numbers are the debuggee's, whatever the host's are.

use std::ops::Range;

use super::{Cpu, Thread};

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

/// `SI_USER`, as `kill` gives. `raise`, `sigqueue` and timers have lower codes.
const HIGHEST_SENT_CODE: i64 = 0;
/// The `si_code` of a `SIGTRAP` that ends a single step.
const TRAP_TRACE: i64 = 2;

/// AArch64's `brk`, and its bits other than the 16 of its operand.
const BRK: u32 = 0xd420_0000;
const BRK_MASK: u32 = 0xffe0_001f;

/// Whose a `SIGTRAP` is. Debuggers stop a program with the signal that its own traps raise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum TrapOwner {
    Unknown,
    Debugger,
    Program,
}

#[derive(Clone, Copy, Debug)]
pub struct Signal {
    pub number: i32,
    /// The address that faulted, where the source records it.
    pub address: Option<u64>,
    /// It is known to come from `kill`, `raise` or the like, so no instruction is at fault.
    pub is_sent: bool,
    trap_owner: TrapOwner,
}

impl Signal {
    /// From a source that records only the number.
    pub fn numbered(number: i32) -> Self {
        Self::from_siginfo(number, None, None)
    }

    /// From the fields of a `siginfo_t`.
    pub fn from_siginfo(number: i32, code: Option<i64>, address: Option<u64>) -> Self {
        let is_fault = matches!(number, SIGILL | SIGTRAP | SIGBUS | SIGFPE | SIGSEGV)
            && code.is_some_and(|code| FAULT_CODES.contains(&code));
        let is_step = number == SIGTRAP && code == Some(TRAP_TRACE);
        Self {
            number,
            address: if is_fault { address } else { None },
            is_sent: code.is_some_and(|code| code <= HIGHEST_SENT_CODE),
            trap_owner: if is_step { TrapOwner::Debugger } else { TrapOwner::Unknown },
        }
    }

    /// The same signal, from a source that would not record a debugger's own stop.
    pub(super) fn raised_by_program(self) -> Self {
        Self { trap_owner: TrapOwner::Program, ..self }
    }

    /// Whether it is a crash, such as a broken object can cause.
    pub fn is_fatal(&self) -> bool {
        match self.number {
            SIGILL | SIGABRT | SIGBUS | SIGFPE | SIGSEGV => true,
            SIGTRAP => self.trap_owner == TrapOwner::Program,
            _ => false,
        }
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

impl Thread {
    /// Takes a `SIGTRAP` for the program's if the thread is at a trap that it can never get past.
    /// `read_code` gives the program's own bytes, without a debugger's breakpoints.
    pub fn settle_trap(&mut self, cpu: Cpu, read_code: impl Fn(u64, &mut [u8]) -> bool) {
        let Some(signal) = &mut self.signal else { return };
        // On x86 such traps raise SIGILL, and a program goes on after `int3`.
        if cpu != Cpu::Aarch64
            || signal.number != SIGTRAP
            || signal.trap_owner != TrapOwner::Unknown
        {
            return;
        }
        let mut instruction = [0; size_of::<u32>()];
        if read_code(self.registers.pc, &mut instruction)
            && u32::from_le_bytes(instruction) & BRK_MASK == BRK
        {
            *signal = signal.raised_by_program();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRAP_BRKPT: i64 = 1;
    /// `brk #0x3e8`, which is g++'s `__builtin_trap`, and `nop`.
    const TRAP: u32 = 0xd420_7d00;
    const NOP: u32 = 0xd503_201f;

    fn is_fatal_at(instruction: u32, code: i64) -> bool {
        let signal = Some(Signal::from_siginfo(SIGTRAP, Some(code), None));
        let mut thread = Thread { signal, ..Thread::default() };
        thread.settle_trap(Cpu::Aarch64, |_, bytes| {
            bytes.copy_from_slice(&instruction.to_le_bytes());
            true
        });
        thread.signal.unwrap().is_fatal()
    }

    #[test]
    fn only_the_programs_own_trap_is_fatal() {
        assert!(is_fatal_at(TRAP, TRAP_BRKPT));
        assert!(!is_fatal_at(NOP, TRAP_BRKPT), "a breakpoint");
        assert!(!is_fatal_at(TRAP, TRAP_TRACE), "a step that has only come to the trap");
    }

    #[test]
    fn a_signal_that_was_sent_has_no_address() {
        const SI_TKILL: i64 = -6;
        let sent = Signal::from_siginfo(SIGSEGV, Some(SI_TKILL), Some(1234));
        assert_eq!((sent.is_sent, sent.address), (true, None));
        assert!(!Signal::numbered(SIGSEGV).is_sent);
    }
}
