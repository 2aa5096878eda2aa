//! PLT stubs, which stand for a function of another module and jump to it through the GOT.

use tracing::debug;

use super::GaveUp;
use super::instruction::Flow;
use super::path::Walker;
use super::registers::i386::EBX;
use super::value::{Origin, Value};
use crate::debuggee::Cpu;
use crate::image::{AddressSpace, Module};

/// The longest are AArch64's, which have six with `bti` and pointer authentication.
const MAX_INSTRUCTIONS: usize = 8;

/// Why code is not taken for a PLT stub.
#[derive(Debug, PartialEq, Eq)]
enum NotAStub {
    GaveUp(GaveUp),
    /// It does not end in a jump through memory.
    NoIndirectJump,
    /// It stores, computes, or changes a register that the caller or the callee relies on.
    DoesMore,
    /// The word that it jumps through has no fixed address.
    NotThroughGot,
    /// It counts from the GOT, whose address the module does not give.
    UnknownGot,
}

/// The GOT word through which a PLT stub jumps.
pub fn plt_slot(space: &AddressSpace, address: u64) -> Option<u64> {
    let module = space.module_at(address)?;
    // A function that only calls through a pointer has the same shape.
    if module.is_in_plt(address) == Some(false) {
        return None;
    }
    match read_stub(space, module, address) {
        Ok(slot) => {
            debug!("{address:#x} is a PLT stub that jumps through {slot:#x}");
            Some(slot)
        }
        Err(reason) => {
            debug!(?reason, "{address:#x} is not taken for a PLT stub");
            None
        }
    }
}

fn read_stub(space: &AddressSpace, module: &Module, address: u64) -> Result<u64, NotAStub> {
    let walker = Walker::new(space).map_err(NotAStub::GaveUp)?;
    let mut path = walker.enter(address);
    let on_entry = path.state.registers;
    let exit = walker.run(&mut path, MAX_INSTRUCTIONS).map_err(NotAStub::GaveUp)?;

    let load = exit.target.and_then(|target| walker.machine.loaded(target));
    let (Flow::Jump(_), Some(load)) = (exit.flow, load) else {
        return Err(NotAStub::NoIndirectJump);
    };
    let convention = walker.machine.convention;
    let mut relied_on = convention.arguments.iter().chain(convention.preserved);
    let keeps_registers =
        relied_on.all(|&register| path.state.registers[register] == on_entry[register]);
    if path.has_effects || path.computes || !keeps_registers {
        return Err(NotAStub::DoesMore);
    }
    got_word(&walker, module, load.from)
}

fn got_word(walker: &Walker, module: &Module, place: Value) -> Result<u64, NotAStub> {
    if let Some(address) = walker.address(place) {
        return Ok(address);
    }
    // Position-independent i386 stubs count from the GOT in ebx (i386 psABI, "Procedure Linkage
    // Table").
    let arch = walker.space.arch();
    let base = place.term().map(|term| walker.machine.origin(term));
    if arch.cpu != Cpu::X86 || base != Some(Origin::Entry(EBX)) {
        return Err(NotAStub::NotThroughGot);
    }
    let got = module.stub_table_base().ok_or(NotAStub::UnknownGot)?;
    Ok(arch.offset(got, place.offset))
}
