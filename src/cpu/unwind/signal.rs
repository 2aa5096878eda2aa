//! The frames that Linux builds for a signal handler, where no unwind information describes them.

use super::Frame;
use crate::debuggee::{Cpu, Registers};
use crate::image::AddressSpace;

/// `mov x8, #139`, the number of `rt_sigreturn`.
const AARCH64_MOV_X8_SIGRETURN: u64 = 0xd280_1168;
/// `svc #0`
const AARCH64_SVC: u64 = 0xd400_0001;
/// The two instructions to which a signal handler returns, read as one word.
const AARCH64_SIGRETURN: u64 = (AARCH64_SVC << 32) | AARCH64_MOV_X8_SIGRETURN;

// Linux's `struct rt_sigframe` on AArch64 is a `siginfo_t` and then a `ucontext_t`. In that,
// `uc_mcontext` has the address that faulted, and then x0 to x30, sp and pc.
const SIGINFO_SIZE: u64 = 128;
const AARCH64_MCONTEXT_OFFSET: u64 = 176;
const AARCH64_FAULT_ADDRESS_SIZE: u64 = 8;
const AARCH64_SAVED_REGISTERS_OFFSET: u64 =
    SIGINFO_SIZE + AARCH64_MCONTEXT_OFFSET + AARCH64_FAULT_ADDRESS_SIZE;
const AARCH64_SAVED_REGISTERS_SIZE: usize = size_of::<[u64; 33]>();

/// `mov rax, 15; syscall`, to which a signal handler returns on x86-64.
const X86_64_SIGRETURN: &[u8] = &[0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05];

/// `pop eax; mov eax, 119; int 0x80`, to which a plain signal handler returns on i386.
const I386_SIGRETURN: &[u8] = &[0x58, 0xb8, 0x77, 0, 0, 0, 0xcd, 0x80];
/// `mov eax, 173; int 0x80`, to which a handler with `SA_SIGINFO` returns.
const I386_RT_SIGRETURN: &[u8] = &[0xb8, 0xad, 0, 0, 0, 0xcd, 0x80];

// Where Linux's `struct sigcontext` is on i386, from the stack pointer once a handler has returned.
// The handler's arguments come first. With `SA_SIGINFO` there are three, and then a `siginfo_t`
// and a `ucontext_t`.
const I386_CONTEXT_OFFSET: u64 = 4;
const I386_RT_SIGINFO_OFFSET: u64 = 12;
const I386_MCONTEXT_OFFSET: u64 = 20;
const I386_RT_CONTEXT_OFFSET: u64 = I386_RT_SIGINFO_OFFSET + SIGINFO_SIZE + I386_MCONTEXT_OFFSET;
/// The words of that structure.
const I386_CONTEXT: [&str; 18] = [
    "gs",
    "fs",
    "es",
    "ds",
    "edi",
    "esi",
    "ebp",
    "esp",
    "ebx",
    "edx",
    "ecx",
    "eax",
    "trapno",
    "err",
    "pc",
    "cs",
    "eflags",
    "esp_at_signal",
];

/// Whether signal handlers return to this address, though no call comes before it.
pub(super) fn is_handlers_return(space: &AddressSpace, address: u64) -> bool {
    let has_code = |code: &[u8]| space.read_up_to(address, code.len()) == code;
    match space.arch().cpu {
        Cpu::X86_64 => has_code(X86_64_SIGRETURN),
        Cpu::X86 => has_code(I386_SIGRETURN) || has_code(I386_RT_SIGRETURN),
        Cpu::Aarch64 => space.word(address) == Ok(AARCH64_SIGRETURN),
        _ => false,
    }
}

/// The frame that a signal interrupted, if `own` is where a handler returns to.
pub(super) fn interrupted(space: &AddressSpace, own: &Registers, stack: u64) -> Option<Frame> {
    match space.arch().cpu {
        Cpu::Aarch64 if space.word(own.pc) == Ok(AARCH64_SIGRETURN) => {
            Some(on_aarch64(space, stack))
        }
        Cpu::X86 => on_i386(space, own, stack),
        _ => None,
    }
}

fn on_i386(space: &AddressSpace, own: &Registers, stack: u64) -> Option<Frame> {
    let arch = space.arch();
    let context_at = |offset: u64| {
        let size = I386_CONTEXT.len() * arch.word as usize;
        let bytes = space.read_up_to(stack.wrapping_add(offset), size);
        let words: Vec<_> = I386_CONTEXT.into_iter().zip(arch.words(&bytes)).collect();
        // The kernel saves the stack pointer twice.
        let ("esp_at_signal", second_copy) = *words.last()? else { return None };
        let mut registers = Registers::from_named(arch.cpu, words);
        registers.thread_pointer = own.thread_pointer;
        let is_sound = second_copy != 0 && registers.stack_pointer(arch.cpu) == Some(second_copy);
        is_sound.then_some(Frame { registers, is_interrupted: true })
    };

    let code = space.read_up_to(own.pc, I386_SIGRETURN.len());
    if code.starts_with(I386_SIGRETURN) {
        context_at(I386_CONTEXT_OFFSET)
    } else if code.starts_with(I386_RT_SIGRETURN) {
        context_at(I386_RT_CONTEXT_OFFSET)
    } else if code.is_empty() && space.is_in_vdso(own.pc) {
        // qemu-user leaves its vDSO out of a core, so the stack alone must tell.
        let second_argument = space.word(stack.wrapping_add(arch.word));
        let has_siginfo = second_argument == Ok(stack.wrapping_add(I386_RT_SIGINFO_OFFSET));
        context_at(if has_siginfo { I386_RT_CONTEXT_OFFSET } else { I386_CONTEXT_OFFSET })
    } else {
        None
    }
}

/// `stack` is where the kernel saved the registers.
fn on_aarch64(space: &AddressSpace, stack: u64) -> Frame {
    let address = stack.wrapping_add(AARCH64_SAVED_REGISTERS_OFFSET);
    let saved = space.read_up_to(address, AARCH64_SAVED_REGISTERS_SIZE);
    Frame { registers: Registers::from_kernel(space.arch(), &saved), is_interrupted: true }
}
