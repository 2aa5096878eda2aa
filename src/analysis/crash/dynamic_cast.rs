//! A fault inside the runtime's code for `dynamic_cast`.

use super::blame::{Blame, Case, Suspect, recovered};
use crate::abi::Program;
use crate::analysis::source::static_type::{AtPlace, StaticType};
use crate::report::crash::{Cause, VptrUse};
use crate::runtime::library::DYNAMIC_CAST;

/// It calls itself once for each level of a hierarchy.
const MAX_DEPTH: usize = 16;

/// Its arguments are the object and the typeinfo of its static class (Itanium ABI 2.9.7).
const OBJECT: usize = 0;
const STATIC_CLASS: usize = 1;

pub(super) fn blame<'a>(case: &Case<'a>) -> Option<Blame<'a>> {
    let space = &case.program.space;
    let depth = case.frames.iter().take(MAX_DEPTH).position(|frame| {
        space.symbols_containing(frame.inside()).iter().any(|symbol| symbol.name == DYNAMIC_CAST)
    })?;
    let caller = case.frames.get(depth + 1).map(|frame| frame.inside());
    let blame =
        Blame { vptr_use: Some(VptrUse::DynamicCast), ..Blame::new(Cause::VptrRead, caller) };

    // If its code cannot be read, the later attempts say so.
    let cast = case.functions.activation(&case.frames[depth..]).ok()?;
    let pointer = cast.received(OBJECT);
    let Some(this) = recovered(&pointer) else { return Some(blame) };

    let by_typeinfo = recovered(&cast.received(STATIC_CLASS))
        .and_then(|typeinfo| case.program.class_at(typeinfo)?.name.clone())
        .map(|name| StaticType { name, definition: None, is_sure: true });
    let class = by_typeinfo.or_else(|| AtPlace::of(case.program, &pointer, None).class());
    let object = Suspect::polymorphic(this, class);
    let is_at_fault = case.is_broken(&object) || lacks_rtti(case.program, this);
    is_at_fault.then_some(Blame { object: Some(object), pointer: Some(pointer), ..blame })
}

/// Whether an object's table has null for its typeinfo, as with `-fno-rtti`.
pub(super) fn lacks_rtti(program: &Program, this: u64) -> bool {
    let Ok(vptr) = program.space.word(this) else { return false };
    program.prefix(vptr).is_ok_and(|prefix| prefix.typeinfo == 0)
}
