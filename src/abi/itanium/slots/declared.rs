//! Which method debug info puts in a slot.

use std::sync::Arc;

use crate::abi::symbol::member_name;
use crate::abi::{ClassLayout, Definition, Program};
use crate::debuginfo::Method;
use crate::names::MemberName;

/// A virtual function, as debug info declares it.
pub(in crate::abi::itanium) struct DeclaredMethod {
    /// The subobject of its class.
    pub owner: usize,
    pub name: MemberName,
    /// g++ records none for a function with internal linkage.
    pub symbol: Option<String>,
    /// Its index in its own class's table.
    pub slot: Option<u64>,
}

impl DeclaredMethod {
    fn new(
        layout: &ClassLayout,
        owner: usize,
        definition: &Definition,
        method: &Method,
    ) -> Option<Self> {
        let symbol = definition.debug_info.linkage_name(method);
        let name = match symbol.as_deref().and_then(member_name) {
            Some(name) => name,
            None => {
                // RTTI spells the class exactly, which debug info does not always.
                let class = layout.subobjects[owner].class.name.as_ref();
                let class = class.unwrap_or(&definition.class.name);
                let parameters = definition.debug_info.parameters(method);
                MemberName::parse(format!("{class}::{}{parameters}", method.name))?
            }
        };
        Some(Self { owner, name, symbol, slot: method.slot })
    }
}

/// A method that has this slot of the vptr at `offset`. A derived class may override it.
pub(super) fn declaration_of_slot(
    program: &Program,
    layout: &ClassLayout,
    offset: i64,
    index: usize,
) -> Option<DeclaredMethod> {
    layout.at(offset).find_map(|owner| {
        let definition = program.definition(layout, owner)?;
        let mut methods = definition.class.methods.iter();
        let method = methods.find(|method| method.slot == Some(index as u64))?;
        DeclaredMethod::new(layout, owner, definition, method)
    })
}

/// The final overrider of the method that debug info puts in a slot of the vptr at `offset`.
/// `None` also if a class whose methods are not all known might override it.
pub(in crate::abi::itanium) fn method_in_slot(
    program: &Program,
    layout: &ClassLayout,
    offset: i64,
    index: usize,
) -> Option<DeclaredMethod> {
    let mut overrider = declaration_of_slot(program, layout, offset, index)?;
    let mut undescribed = Vec::new();
    for derived in layout.indices() {
        if derived == overrider.owner || !layout.contains(derived, overrider.owner) {
            continue;
        }
        let Some(definition) = program.definition(layout, derived) else {
            undescribed.push(derived);
            continue;
        };
        if let Some(method) = definition.virtual_like(&overrider.name) {
            overrider = DeclaredMethod::new(layout, derived, definition, method)?;
        } else if definition.class.is_partly_read {
            undescribed.push(derived);
        }
    }

    let may_be_overridden =
        undescribed.iter().any(|&class| layout.contains(class, overrider.owner));
    if may_be_overridden { None } else { Some(overrider) }
}

/// Whether the classes at `offset` have a virtual destructor, and list no method for this slot.
/// Debug info gives a destructor no slots, so it has those that are left.
pub(super) fn is_left_to_destructor(
    program: &Program,
    layout: &ClassLayout,
    offset: i64,
    index: usize,
) -> bool {
    let mut has_destructor = false;
    for class in layout.at(offset) {
        let Some(definition) = program.definition(layout, class) else { return false };
        // With virtual bases, the slot may be that of a primary base which lies elsewhere.
        if definition.class.is_partly_read || layout.has_virtual_bases(class) {
            return false;
        }
        let methods = &definition.class.methods;
        if methods.iter().any(|method| method.slot == Some(index as u64)) {
            return false;
        }
        has_destructor |= methods.iter().any(|method| method.is_virtual && method.is_destructor());
    }
    has_destructor && layout.is_whole
}

/// Whether all that is known of the classes at `offset` comes from the complete class's module.
/// Another module may have been built from another version of a base's header.
pub(super) fn is_described_by_one_module(
    program: &Program,
    layout: &ClassLayout,
    offset: i64,
) -> bool {
    let Some(complete) = program.definition(layout, 0) else { return false };
    let mut definitions = layout.at(offset).filter_map(|class| program.definition(layout, class));
    definitions.all(|definition| Arc::ptr_eq(&definition.debug_info, &complete.debug_info))
}
