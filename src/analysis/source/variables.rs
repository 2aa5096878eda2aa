//! The variable that lies at an address, by debug info.

use std::sync::Arc;

use super::declarations::{Pointee, debug_info_at};
use crate::abi::Program;
use crate::cpu::Frame;
use crate::debuginfo::{DebugInfo, EntryId, Home};

pub struct Variable {
    pub name: String,
    /// The members that lead to the address, without the standard library's own.
    pub member: Option<String>,
}

pub fn global_at(program: &Program, address: u64) -> Option<Variable> {
    let (module, debug_info) = debug_info_at(program, address)?;
    let in_file = module.to_file(address);
    let global = debug_info.variable_at(in_file, &[], program.reach)?;
    let member = member_in(program, &debug_info, global.of_type?, in_file - global.start);
    Some(Variable { name: global.name?, member })
}

/// `frame_address` is the canonical one, where the frame ends.
pub fn local_at(
    program: &Program,
    frame: &Frame,
    frame_address: u64,
    address: u64,
) -> Option<Variable> {
    let (module, debug_info) = debug_info_at(program, frame.inside())?;
    debug_info.locals(module.to_file(frame.inside())).into_iter().find_map(|local| {
        let start = match local.home {
            Home::AtFrame { offset } => frame_address.wrapping_add_signed(offset),
            Home::AtRegister { register, offset } => {
                (*frame.registers.general.get(register)?)?.wrapping_add_signed(offset)
            }
            Home::Value { .. } | Home::EntryValue { .. } => return None,
        };
        let size = debug_info.size_of(local.of_type, program.reach)?;
        let offset = address.checked_sub(start).filter(|offset| *offset < size)?;
        let member = member_in(program, &debug_info, local.of_type, offset);
        Some(Variable { name: local.name?, member })
    })
}

/// `register` is a DWARF number.
pub fn local_in_register(program: &Program, frame: &Frame, register: usize) -> Option<Variable> {
    let (module, debug_info) = debug_info_at(program, frame.inside())?;
    let locals = debug_info.locals(module.to_file(frame.inside()));
    let held = locals.into_iter().filter(|local| local.home == Home::Value { register, offset: 0 });
    held.filter_map(|local| local.name).map(|name| Variable { name, member: None }).next()
}

fn member_in(
    program: &Program,
    debug_info: &Arc<dyn DebugInfo>,
    of_type: EntryId,
    offset: u64,
) -> Option<String> {
    let members = Pointee::within(debug_info, of_type, offset).surroundings(program).members;
    (!members.is_empty()).then(|| members.join("."))
}
