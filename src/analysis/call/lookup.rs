//! Finding the method that a name means, as C++ would.

use super::wanted::WantedName;
use crate::abi::symbol::{identifier_as_mangled, member_name};
use crate::abi::{ClassLayout, Definition, Program, Slot, SlotKind, VirtualTable, VtableGroup};
use crate::debuginfo;
use crate::image::SymbolKind;
use crate::memory::instance::Instance;
use crate::names::spelling::{canonical, may_be_same};
use crate::names::{MemberName, Special, shorten};
use crate::report::refusal::CallRefusal;

/// The position of the complete object among its subobjects.
pub const COMPLETE_OBJECT: usize = 0;

/// What name lookup finds.
pub struct Method {
    /// The subobject whose class declares it, or else whose table has it.
    pub subobject: usize,
    pub name: MemberName,
    pub symbol: Option<String>,
    /// `None` if it is not virtual.
    pub slot: Option<usize>,
}

/// The one method that a name means in a call through the subobject `through`.
pub fn choose(
    program: &Program,
    object: &Instance,
    group: &VtableGroup,
    through: usize,
    wanted: &WantedName,
) -> Result<Method, CallRefusal> {
    let scope = match &wanted.class {
        Some(base) => base_named(&object.layout, through, base)
            .ok_or_else(|| CallRefusal::NoSuchBase { base: base.clone(), class: object.label() })?,
        None => through,
    };
    let mut found = look_up(program, group, scope, wanted.name);
    if found.is_empty() {
        // C++ would need a cast for this, but the user's meaning is plain.
        found = look_up(program, group, COMPLETE_OBJECT, wanted.name);
    }
    if found.is_empty() {
        let name = wanted.name.into();
        return Err(CallRefusal::NoSuchMethod { name, class: object.label(), object: object.top });
    }

    let overloads = found.iter().map(|method| method.name.full.clone()).collect();
    if let Some(parameters) = wanted.parameters {
        keep_with_parameters(&mut found, parameters);
    }
    match <[Method; 1]>::try_from(found) {
        Ok([method]) => Ok(method),
        Err(_) => Err(CallRefusal::Overloaded { name: wanted.name.into(), overloads }),
    }
}

/// Whether a subobject is of the class that a person or a debugger spelt in this way.
pub fn is_of_class(layout: &ClassLayout, subobject: usize, class: &str) -> bool {
    let name = &layout.subobjects[subobject].class.name;
    name.as_ref().is_some_and(|name| may_be_same(name, class))
}

/// A repeated base means the one within the pointer's own class, if that has one.
fn base_named(layout: &ClassLayout, through: usize, class: &str) -> Option<usize> {
    let own_parts = layout.subobjects[through].parts.iter().copied();
    own_parts.chain(0..layout.subobjects.len()).find(|part| is_of_class(layout, *part, class))
}

/// Qualifiers may be left out, unless an overload has just these parameters and none.
fn keep_with_parameters(methods: &mut Vec<Method>, typed: &str) {
    let wanted = canonical(&typed.replace("(void)", "()"));
    let spellings = |method: &Method| {
        let parameters = method.name.parameters();
        [canonical(parameters), canonical(&shorten(parameters, usize::MAX))]
    };
    if methods.iter().any(|method| spellings(method).contains(&wanted)) {
        methods.retain(|method| spellings(method).contains(&wanted));
    } else {
        methods.retain(|method| spellings(method).iter().any(|own| own.starts_with(&wanted)));
    }
}

pub fn is_named(own: &str, wanted: &str) -> bool {
    let are_destructors = own.starts_with('~') && wanted.starts_with('~');
    are_destructors || canonical(own) == canonical(wanted)
}

/// A class that declares a name hides it in all its bases.
fn look_up(program: &Program, group: &VtableGroup, subobject: usize, name: &str) -> Vec<Method> {
    let layout = &group.layout;
    let definition = program.definition(layout, subobject);
    let Some(definition) = definition.filter(|definition| !definition.class.is_partly_read) else {
        let mut found = virtual_in_tables(group, subobject, name);
        add_plain_from_symbols(program, group, subobject, name, &mut found);
        return found;
    };
    let own = declared_in(definition, group, subobject, name);
    if !own.is_empty() {
        return own;
    }

    let bases = &layout.subobjects[subobject].bases;
    let mut inherited: Vec<_> =
        bases.iter().flat_map(|base| look_up(program, group, *base, name)).collect();
    // In a diamond one side may hide the shared base's name, and both sides may lead to it.
    let owners: Vec<_> = inherited.iter().map(|method| method.subobject).collect();
    let is_hidden =
        |inner: usize| owners.iter().any(|outer| *outer != inner && layout.contains(*outer, inner));
    inherited.retain(|method| !is_hidden(method.subobject));
    inherited.sort_by_key(|method| (method.subobject, method.name.full.clone()));
    inherited.dedup_by_key(|method| (method.subobject, method.name.full.clone()));
    inherited
}

/// The methods of this name that debug info lists in the subobject's own class.
fn declared_in(
    definition: &Definition,
    group: &VtableGroup,
    subobject: usize,
    name: &str,
) -> Vec<Method> {
    let table = group.table_at(group.layout.subobjects[subobject].offset);
    let as_found = |method: &debuginfo::Method| {
        let name = definition.name_of(method)?;
        let slot = if method.is_virtual { Some(slot_of(method, table?)?) } else { None };
        Some(Method { subobject, name, symbol: definition.debug_info.linkage_name(method), slot })
    };
    let named = definition.class.methods.iter().filter(|method| is_named(&method.name, name));
    named.filter_map(as_found).collect()
}

/// Debug info gives a destructor no slot. Its name stands for `delete`, which calls the deleting one.
fn slot_of(method: &debuginfo::Method, table: &VirtualTable) -> Option<usize> {
    let is_deleting = |slot: &Slot| {
        slot.function.as_ref().is_some_and(|name| name.special == Some(Special::DeletingDestructor))
    };
    match method.slot {
        Some(slot) => Some(slot as usize).filter(|slot| *slot < table.slots.len()),
        None => table.slots.iter().position(is_deleting),
    }
}

fn has_signature(found: &[Method], name: &MemberName) -> bool {
    found.iter().any(|method| method.name.has_signature_of(name))
}

/// Without debug info: the functions in the subobject's own table, and in those of its bases.
fn virtual_in_tables(group: &VtableGroup, subobject: usize, name: &str) -> Vec<Method> {
    let mut found = Vec::new();
    for table in &group.tables {
        let Some(&holder) =
            table.sharers.iter().find(|sharer| group.layout.contains(subobject, **sharer))
        else {
            continue;
        };
        // A covariant override adds a later slot, which a call through the derived class uses.
        for (index, slot) in table.slots.iter().enumerate().rev() {
            if let Some(function) = &slot.function
                && is_named(function.name(), name)
                && !has_signature(&found, function)
            {
                found.push(Method {
                    subobject: holder,
                    name: function.clone(),
                    symbol: None,
                    slot: Some(index),
                });
            }
        }
    }
    found
}

/// Without debug info, a method that has a symbol and is in no slot is not virtual.
fn add_plain_from_symbols(
    program: &Program,
    group: &VtableGroup,
    subobject: usize,
    name: &str,
    found: &mut Vec<Method>,
) {
    // A nameless slot could hold any of them.
    if group.slots().any(|slot| slot.function.is_none() && slot.kind != SlotKind::Null) {
        return;
    }
    let layout = &group.layout;
    // A table with no slots ends where its vptr points, so the byte before is the one inside it.
    let Some(module) = program.space.module_at(layout.prefix.vptr - 1) else { return };

    let identifier = identifier_as_mangled(name);
    for symbol in module.symbols_where(SymbolKind::Function, |symbol| symbol.contains(&identifier))
    {
        let Some(member) = member_name(symbol.name) else { continue };
        if member.name() != name || has_signature(found, &member) {
            continue;
        }
        let declares_it =
            |part: &&usize| layout.subobjects[**part].class.name.as_deref() == Some(member.scope());
        if let Some(&owner) = layout.subobjects[subobject].parts.iter().find(declares_it) {
            found.push(Method {
                subobject: owner,
                name: member,
                symbol: Some(symbol.name.into()),
                slot: None,
            });
        }
    }
}
