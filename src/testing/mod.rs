//! A made-up program in memory, for unit tests. It needs no compiler and touches no disk.
//!
//! ```text
//! let mut program = ProgramBuilder::new(X86_64);
//! program
//!     .add_executable("shapes", 0x40_0000)
//!     .code(0x40_1000..0x40_2000)
//!     .constants(0x40_2000..0x40_3000)
//!     .data_symbol("_ZTV6Circle", 0x40_2000..0x40_2020);
//! program.map(0x50_0000..0x50_1000, Access::ReadWrite);
//! program.write_word(0x50_0010, 0x40_2010);
//! program.add_thread(1, &[("pc", 0x40_1000), ("rsp", 0x50_0800)], None);
//! let space = program.build();
//! ```
//!
//! Every address is a run-time address. Mapped memory is zero until it is written, and a later
//! write replaces an earlier one, so a test can lay out something sound and then damage it.

mod debuggee;
mod glibc;
mod image;
pub mod itanium;
mod module;
mod program;

pub use glibc::{GlibcBuilder, GlibcVersion};
pub use module::ModuleBuilder;
pub use program::{Access, ProgramBuilder};

use crate::debuggee::{Arch, Cpu};

pub const X86_64: Arch = Arch { cpu: Cpu::X86_64, word: 8, big_endian: false };
pub const X86: Arch = Arch { cpu: Cpu::X86, word: 4, big_endian: false };
pub const AARCH64: Arch = Arch { cpu: Cpu::Aarch64, word: 8, big_endian: false };
pub const ARM: Arch = Arch { cpu: Cpu::Arm, word: 4, big_endian: false };
pub const S390X: Arch = Arch { cpu: Cpu::S390x, word: 8, big_endian: true };
