//! The machine code here is the output of GNU `as`, linked at [`START`], with its source beside it.

mod calls;
mod frames;
mod plt;
mod thunks;

use crate::debuggee::Arch;
use crate::testing::{Access, ProgramBuilder};

/// The bytes of each instruction.
type Listing<'a> = &'a [&'a [u8]];

const MODULE: &str = "program";
const BASE: u64 = 0x40_0000;
/// Where the code under test is.
const START: u64 = 0x40_1000;
/// Another function, which the code may call.
const CALLEE: u64 = 0x40_1800;
/// A word that holds the address of [`CALLEE`].
const GOT: u64 = 0x40_2000;
/// A stack pointer, with room above and below it.
const STACK: u64 = 0x7000_0800;

/// A stripped program in which `code` is one function.
fn program(arch: Arch, code: Listing) -> ProgramBuilder {
    let mut program = ProgramBuilder::new(arch);
    program
        .add_executable(MODULE, BASE)
        .code(START..GOT)
        .constants(GOT..GOT + 0x1000)
        .function_range(START..address_of(code, code.len()));
    program.map(STACK - 0x800..STACK + 0x800, Access::ReadWrite);
    program.write_bytes(START, &code.concat()).write_word(GOT, CALLEE);
    program
}

/// The address of the instruction with this index.
fn address_of(code: Listing, index: usize) -> u64 {
    START + code[..index].concat().len() as u64
}
