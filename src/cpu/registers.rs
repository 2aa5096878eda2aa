//! Names for the DWARF register numbers, by which the debuggee's registers are indexed too.

/// A DWARF register number, or [`SCRATCH`].
pub type Register = usize;

/// No processor has this register. It carries a value from one step of an instruction to the next.
pub const SCRATCH: Register = 32;

/// The general registers of any processor, and [`SCRATCH`].
pub const REGISTER_COUNT: usize = SCRATCH + 1;

/// x86-64 psABI, "DWARF Register Number Mapping".
pub mod x86_64 {
    use super::Register;

    pub const RAX: Register = 0;
    pub const RDX: Register = 1;
    pub const RCX: Register = 2;
    pub const RBX: Register = 3;
    pub const RSI: Register = 4;
    pub const RDI: Register = 5;
    pub const RBP: Register = 6;
    pub const RSP: Register = 7;
    pub const R8: Register = 8;
    pub const R9: Register = 9;
    pub const R12: Register = 12;
    pub const R13: Register = 13;
    pub const R14: Register = 14;
    pub const R15: Register = 15;
}

/// i386 psABI, "DWARF Register Number Mapping".
pub mod i386 {
    use super::Register;

    pub const EAX: Register = 0;
    pub const EDX: Register = 2;
    pub const EBX: Register = 3;
    pub const ESP: Register = 4;
    pub const EBP: Register = 5;
    pub const ESI: Register = 6;
    pub const EDI: Register = 7;
}

/// "DWARF for the Arm 64-bit Architecture", "DWARF register names".
pub mod aarch64 {
    use super::Register;

    pub const X0: Register = 0;
    pub const X1: Register = 1;
    pub const X2: Register = 2;
    pub const X3: Register = 3;
    pub const X4: Register = 4;
    pub const X5: Register = 5;
    pub const X6: Register = 6;
    pub const X7: Register = 7;
    pub const X19: Register = 19;
    pub const X20: Register = 20;
    pub const X21: Register = 21;
    pub const X22: Register = 22;
    pub const X23: Register = 23;
    pub const X24: Register = 24;
    pub const X25: Register = 25;
    pub const X26: Register = 26;
    pub const X27: Register = 27;
    pub const X28: Register = 28;
    /// The frame pointer, x29.
    pub const FP: Register = 29;
    /// The link register, x30.
    pub const LR: Register = 30;
    pub const SP: Register = 31;
}
