//! The registers of a stopped tracee. Only the thread that traces it may ask for them.

use nix::errno::Errno;
use nix::libc;

// ptrace names a register set by the type of the note that holds it in a core (`linux/elf.h`).
const NT_PRSTATUS: u32 = 1;
const NT_386_TLS: u32 = 0x200;
const NT_ARM_TLS: u32 = 0x401;
/// Larger than any of those sets.
const MAX_REGISTER_SET_SIZE: usize = 1024;

/// Registers in the kernel's layout for the tracee, which may be a 32-bit one.
#[derive(Clone)]
pub struct RawRegisters {
    pub general: Vec<u8>,
    /// The set with the thread pointer, where that is not a general register.
    pub tls: Option<RegisterSet>,
}

#[derive(Clone)]
pub struct RegisterSet {
    /// The type of the note that holds this set in a core.
    pub note_type: u32,
    pub bytes: Vec<u8>,
}

impl RawRegisters {
    /// `None` unless the thread has stopped.
    pub(super) fn of_stopped(tid: u32) -> Option<Self> {
        let general = RegisterSet::read(tid, NT_PRSTATUS)?.bytes;
        let tls = RegisterSet::read(tid, NT_386_TLS).or_else(|| RegisterSet::read(tid, NT_ARM_TLS));
        Some(Self { general, tls })
    }
}

impl RegisterSet {
    /// `None` if the thread has not stopped, or its processor has no such set.
    fn read(tid: u32, note_type: u32) -> Option<Self> {
        let mut bytes = vec![0u8; MAX_REGISTER_SET_SIZE];
        let mut vector = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
        // SAFETY: the kernel writes at most `iov_len` bytes into `bytes`, which outlives the call.
        let result = unsafe {
            libc::ptrace(libc::PTRACE_GETREGSET, tid, note_type as usize, &raw mut vector)
        };
        if result != 0 {
            return None;
        }
        bytes.truncate(vector.iov_len);
        Some(Self { note_type, bytes })
    }
}

/// Sets as many general registers as there are bytes for. The rest stay as they are.
pub(super) fn write_first_general(tid: u32, bytes: &[u8]) -> Result<(), Errno> {
    let mut vector =
        libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
    // SAFETY: the kernel only reads `iov_len` bytes of `bytes`, which outlives the call.
    let result =
        unsafe { libc::ptrace(libc::PTRACE_SETREGSET, tid, NT_PRSTATUS as usize, &raw mut vector) };
    Errno::result(result).map(drop)
}
