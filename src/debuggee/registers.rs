//! A thread's general registers, by DWARF number.

use object::elf;

use super::{Arch, Cpu};

#[derive(Clone, Debug, Default)]
pub struct Registers {
    pub pc: u64,
    /// Indexed by DWARF register number; `None` where the value is not known.
    pub general: [Option<u64>; 32],
    /// The base of thread-local storage.
    pub thread_pointer: Option<u64>,
}

// Names that no processor's list below has.
const PROGRAM_COUNTER: &str = "pc";
const THREAD_POINTER: &str = "tp";
/// Stands for a word of the kernel's that is of no use here, such as the flags.
const SKIPPED: &str = "";

// The names of each processor's registers, in the order of their DWARF numbers.
const X86_64: &[&str] = &[
    "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11", "r12", "r13",
    "r14", "r15",
];
const X86: &[&str] = &["eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi"];
const AARCH64: &[&str] = &[
    "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14",
    "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27",
    "x28", "x29", "x30", "sp",
];
const ARM: &[&str] =
    &["r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10", "r11", "r12", "sp", "lr"];
const S390X: &[&str] = &[
    "r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10", "r11", "r12", "r13", "r14",
    "r15",
];

// The kernel's `user_regs_struct` on x86, whose order is not DWARF's.
#[rustfmt::skip]
const X86_64_KERNEL_ORDER: &[&str] = &[
    "r15", "r14", "r13", "r12", "rbp", "rbx", "r11", "r10", "r9", "r8", "rax", "rcx", "rdx", "rsi",
    "rdi",
    SKIPPED,          // orig_rax
    PROGRAM_COUNTER,
    SKIPPED, SKIPPED, // cs, eflags
    "rsp",
    SKIPPED,          // ss
    THREAD_POINTER,   // fs_base
];
#[rustfmt::skip]
const X86_KERNEL_ORDER: &[&str] = &[
    "ebx", "ecx", "edx", "esi", "edi", "ebp", "eax",
    SKIPPED, SKIPPED, SKIPPED, SKIPPED, SKIPPED, // ds, es, fs, gs, orig_eax
    PROGRAM_COUNTER,
    SKIPPED, SKIPPED,                            // cs, eflags
    "esp",
];

impl Registers {
    /// Register names in DWARF order.
    pub fn names(cpu: Cpu) -> &'static [&'static str] {
        match cpu {
            Cpu::X86_64 => X86_64,
            Cpu::X86 => X86,
            Cpu::Aarch64 => AARCH64,
            Cpu::Arm => ARM,
            Cpu::S390x => S390X,
            Cpu::Other => &[],
        }
    }

    /// The DWARF number of the stack pointer.
    pub fn stack_pointer_number(cpu: Cpu) -> Option<usize> {
        match cpu {
            Cpu::X86_64 => Some(7),
            Cpu::X86 => Some(4),
            Cpu::Aarch64 => Some(31),
            Cpu::Arm => Some(13),
            Cpu::S390x => Some(15),
            Cpu::Other => None,
        }
    }

    pub fn stack_pointer(&self, cpu: Cpu) -> Option<u64> {
        self.general[Self::stack_pointer_number(cpu)?]
    }

    /// Takes the names of [`Self::names`], "pc", and "tp" for the thread pointer. Ignores others.
    pub fn from_named<'a>(cpu: Cpu, values: impl IntoIterator<Item = (&'a str, u64)>) -> Self {
        let mut registers = Self::default();
        for (name, value) in values {
            if name == PROGRAM_COUNTER {
                registers.pc = value;
            } else if name == THREAD_POINTER {
                registers.thread_pointer = Some(value);
            } else if let Some(number) = Self::names(cpu).iter().position(|known| *known == name) {
                registers.general[number] = Some(value);
            }
        }
        registers
    }

    /// Decodes the kernel's `elf_gregset_t`, as a core and ptrace both give it.
    pub fn from_kernel(arch: Arch, bytes: &[u8]) -> Self {
        let order = match arch.cpu {
            Cpu::X86_64 => X86_64_KERNEL_ORDER.to_vec(),
            Cpu::X86 => X86_KERNEL_ORDER.to_vec(),
            Cpu::Aarch64 | Cpu::Arm => [Self::names(arch.cpu), &[PROGRAM_COUNTER]].concat(),
            // The status word's mask and address come first. The first two access registers, which
            // follow the general ones, hold the thread pointer.
            Cpu::S390x => [&[SKIPPED, PROGRAM_COUNTER], S390X, &[THREAD_POINTER]].concat(),
            Cpu::Other => Vec::new(),
        };
        Self::from_named(arch.cpu, order.into_iter().zip(arch.words(bytes)))
    }

    /// Takes the thread pointer from a register set, if it is the one that holds it.
    pub(super) fn add_tls(&mut self, arch: Arch, set: elf::NoteType, bytes: &[u8]) {
        let word_index = match (arch.cpu, set) {
            (Cpu::Aarch64 | Cpu::Arm, elf::NT_ARM_TLS) => 0,
            // The base of the first `user_desc`, which is the one that the C library takes.
            (Cpu::X86, elf::NT_386_TLS) => 1,
            _ => return,
        };
        self.thread_pointer = arch.words(bytes).nth(word_index);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stack_pointers_number_agrees_with_its_name() {
        let names = [
            (Cpu::X86_64, "rsp"),
            (Cpu::X86, "esp"),
            (Cpu::Aarch64, "sp"),
            (Cpu::Arm, "sp"),
            (Cpu::S390x, "r15"),
        ];
        for (cpu, name) in names {
            let registers = Registers::from_named(cpu, [(name, 0x7000)]);
            assert_eq!(registers.stack_pointer(cpu), Some(0x7000), "{cpu:?}");
        }
    }

    #[test]
    fn the_kernels_x86_64_registers_are_put_in_dwarf_order() {
        // Each word holds its own index, which `sys/reg.h` gives as RIP, RSP, FS_BASE and RDI.
        let bytes: Vec<u8> = (0..27u64).flat_map(u64::to_le_bytes).collect();
        let arch = Arch { cpu: Cpu::X86_64, word: 8, big_endian: false };
        let registers = Registers::from_kernel(arch, &bytes);
        assert_eq!(registers.pc, 16);
        assert_eq!(registers.stack_pointer(arch.cpu), Some(19));
        assert_eq!(registers.thread_pointer, Some(21));
        assert_eq!(registers.general[5], Some(14), "rdi");
    }
}
