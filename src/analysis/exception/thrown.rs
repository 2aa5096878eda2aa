//! What can be said of a thrown object without running any of the program's code.

use tracing::debug;

use crate::abi::symbol::demangle_type;
use crate::abi::{Class, Program, VtablePrefix};
use crate::analysis::operand::Operand;
use crate::analysis::show::show;
use crate::analysis::source::site::{is_in_runtime, is_named, site};
use crate::cpu::{Frame, Functions};
use crate::debuggee::Fault;
use crate::image::AddressSpace;
use crate::memory::Memory;
use crate::memory::instance::instance_at;
use crate::report::Address;
use crate::report::abort::Exception;
use crate::report::notes::{Doubt, Note};
use crate::report::show::Show;
use crate::runtime::exception::{is_rethrow, is_throw, is_throw_helper};
use crate::runtime::text::{
    EXCEPTION_CLASS, MESSAGE_CLASSES, WHAT_SLOT, message_of_error, text_of_string,
};

const MAX_NAME_LENGTH: usize = 1 << 16;
/// A longer message is cut, and then ends in [`CUT_MARK`].
const MAX_MESSAGE_LENGTH: usize = 4096;
const CUT_MARK: &str = "...";

pub fn describe(program: &Program, object: u64, typeinfo: u64) -> Exception {
    let type_name = type_name(program, typeinfo);
    let message = match message_address(program, object, typeinfo, type_name.as_deref()) {
        Ok(address) => address.and_then(|address| text_at(&program.space, address)),
        Err(fault) => {
            debug!(?fault, "the message of the exception at {:#x} is not read", object);
            None
        }
    };
    let address = Address(object);
    Exception { address, type_name, message, thrown_at: None, is_rethrown: false }
}

/// The thrown object, for `show`.
pub fn operand(exception: &Exception) -> Operand {
    let written_type = exception.type_name.clone();
    Operand { address: exception.address.0, written_type, ..Operand::default() }
}

/// `callers` are the frames from `std::terminate` outwards.
pub fn add_throw_site(program: &Program, callers: &[Frame], exception: &mut Exception) {
    let space = &program.space;
    let throws = |name: &str| is_throw(name) || is_rethrow(name);
    let Some(depth) = callers.iter().position(|frame| is_named(space, frame.inside(), throws))
    else {
        return;
    };
    let is_library = |address: u64| {
        is_in_runtime(space, address)
            || is_named(space, address, |name| is_throw_helper(name) || throws(name))
    };
    let mut outer = callers[depth..].iter().map(Frame::inside);
    if let Some(thrower) = outer.find(|address| !is_library(*address)) {
        exception.thrown_at = Some(site(program, thrower));
        exception.is_rethrown = is_named(space, callers[depth].inside(), is_rethrow);
    }
}

/// Every kind of typeinfo has its name after its vptr. g++ marks an internal type's with `*`.
fn type_name(program: &Program, typeinfo: u64) -> Option<String> {
    if let Some(class) = program.class_at(typeinfo) {
        return class.name.clone();
    }
    let space = &program.space;
    let address = space.pointer(typeinfo.wrapping_add(space.arch().word)).ok()?;
    let mangled = space.c_string(address, MAX_NAME_LENGTH)?;
    demangle_type(String::from_utf8_lossy(&mangled).trim_start_matches('*'))
}

fn message_address(
    program: &Program,
    object: u64,
    typeinfo: u64,
    type_name: Option<&str>,
) -> Result<Option<u64>, Fault> {
    let space = &program.space;
    if let Some(type_name) = type_name
        && let Some(text) = text_of_string(space, type_name, object)?
    {
        return Ok(Some(text));
    }

    // A thrown class with no vptr may start with a member that has one.
    let Ok(instance) = instance_at(program, object) else { return Ok(None) };
    let is_thrown_type = |thrown: &Class| thrown.is(instance.layout.class());
    if !program.class_at(typeinfo).is_some_and(|thrown| is_thrown_type(&thrown)) {
        return Ok(None);
    }
    let parts = &instance.layout.subobjects;
    let mut bases = parts.iter().filter(|part| part.class.name.as_deref() == Some(EXCEPTION_CLASS));
    let (Some(base), None) = (bases.next(), bases.next()) else { return Ok(None) };
    let this = instance.address_of(base.offset);
    let Ok(table) = program.prefix(space.word(this)?) else { return Ok(None) };
    let what = what_in(program, &table)?;

    let mut at_base = instance.layout.at(base.offset).map(|index| &parts[index].class);
    if at_base.any(|class| is_standard_what(program, class, what)) {
        return message_of_error(space, this).map(Some);
    }
    Ok(Functions::new(space).result_of(what, this))
}

fn what_in(program: &Program, table: &VtablePrefix) -> Result<u64, Fault> {
    let space = &program.space;
    let slot = table.format.address(space, table.vptr, WHAT_SLOT)?;
    Ok(Functions::new(space).behind_stub(slot))
}

/// Whether a class is one that keeps its message, and a function is that class's own `what()`.
fn is_standard_what(program: &Program, class: &Class, what: u64) -> bool {
    let space = &program.space;
    let Some(name) = class.name.as_deref().filter(|name| MESSAGE_CLASSES.contains(name)) else {
        return false;
    };
    if !space.symbols_at(what).is_empty() {
        return is_named(space, what, |function| function == format!("{name}::what() const"));
    }

    // With no symbol, the class's own table tells. Its address point follows a typeinfo pointer.
    let Some(typeinfo) = class.typeinfo else { return false };
    let Some(module) = space.module_at(typeinfo) else { return false };
    module.data_using(typeinfo).any(|place| {
        let table = program.prefix(place.wrapping_add(space.arch().word));
        table.is_ok_and(|table| table.typeinfo == typeinfo && what_in(program, &table) == Ok(what))
    })
}

/// For an object of which it is known why it does not start its block.
pub fn show_placed(program: &Program, memory: &Memory, operand: &Operand) -> Show {
    let mut object = show(program, memory, operand);
    object.limits.notes.retain(|note| !matches!(note, Note::Doubt(Doubt::InsideBlock { .. })));
    object
}

/// `None` if it runs into memory that cannot be read.
pub fn text_at(space: &AddressSpace, address: u64) -> Option<String> {
    if let Some(bytes) = space.c_string(address, MAX_MESSAGE_LENGTH) {
        return Some(String::from_utf8_lossy(&bytes).into_owned());
    }
    let bytes = space.read_up_to(address, MAX_MESSAGE_LENGTH);
    if bytes.len() < MAX_MESSAGE_LENGTH {
        debug!("the text at {address:#x} cannot be read to its end");
        return None;
    }
    Some(String::from_utf8_lossy(&bytes).into_owned() + CUT_MARK)
}
