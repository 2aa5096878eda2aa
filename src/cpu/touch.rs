//! The memory that an interrupted instruction was about to touch.

use std::rc::Rc;

use super::GaveUp;
use super::activation::Activation;
use super::instruction::{Index, Instruction, Sum};
use super::traced::Traced;
use crate::debuggee::Registers;
use crate::image::AddressSpace;

/// One read or write.
#[derive(Clone, Copy, Debug)]
pub struct Touch {
    /// Where an index is not followed, this is without it.
    pub address: u64,
    pub is_exact: bool,
    pub size: u64,
    pub is_write: bool,
    place: Sum,
}

/// It needs neither unwind information nor a symbol, but only the instruction's bytes.
pub fn touches(space: &AddressSpace, registers: &Registers) -> Result<Vec<Touch>, GaveUp> {
    let accesses = Instruction::accesses_at(space, registers.pc)?;
    let touches = accesses.into_iter().filter_map(|access| {
        let place = access.place;
        let mut address = place.offset as u64;
        if let Some(base) = place.base {
            address = address.wrapping_add(registers.general[base]?);
        }
        if let Some(Index::Scaled { register, scale }) = place.index {
            address = address.wrapping_add(registers.general[register]?.wrapping_mul(scale as u64));
        }
        Some(Touch {
            address: space.arch().offset(address, 0),
            is_exact: place.index != Some(Index::Extended),
            size: access.size,
            is_write: access.is_write,
            place,
        })
    });
    Ok(touches.collect())
}

/// Whether the instruction at an address is there to stop the program.
pub fn is_trap(space: &AddressSpace, address: u64) -> bool {
    Instruction::at(space, address).is_ok_and(|instruction| instruction.is_trap())
}

impl<'a> Activation<'a> {
    /// The value that is [`Touch::address`], for a touch by its own instruction.
    pub fn place_of(self: &Rc<Self>, touch: &Touch) -> Traced<'a> {
        let place = if touch.is_exact { touch.place } else { Sum { index: None, ..touch.place } };
        self.trace(self.function.machine.sum(&self.state, self.at, place))
    }
}
