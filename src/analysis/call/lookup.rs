//! Finding the method that the user means.

use anyhow::{Context, Result};

use crate::abi::Program;
use crate::abi::symbol::identifier_as_mangled;
use crate::abi::symbol::member_name;
use crate::abi::{SlotKind, VtableGroup};
use crate::image::SymbolKind;
use crate::names::spelling::canonical;
use crate::names::{MemberName, Special, components};

/// METHOD, as typed.
pub enum Wanted<'a> {
    Slot(u64),
    ByteOffset(u64),
    Name { class: Option<String>, name: &'a str, parameters: Option<&'a str> },
}

/// What name lookup finds.
pub struct Method {
    /// The subobject whose class declares it, or else whose table has it.
    pub subobject: usize,
    pub name: MemberName,
    pub symbol: Option<String>,
    /// `None` if it is not virtual.
    pub slot: Option<usize>,
}

impl<'a> Wanted<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let text = text.trim();
        if let Ok(index) = text.trim_matches(['[', ']']).parse() {
            return Ok(Self::Slot(index));
        }
        // `0x18`, `call *0x18(%rax)`, `call QWORD PTR [rax+0x18]`, `*24(%rax)`, `[x1, #24]`
        if text.starts_with(|c: char| c.is_ascii_digit() || "*+#[".contains(c))
            || text.contains('%') && !text.contains("operator")
            || text.ends_with(']') && !text.contains("operator")
        {
            let mut numbers = text
                .split(|c: char| !c.is_ascii_alphanumeric())
                .filter(|it| it.starts_with(|c: char| c.is_ascii_digit()));
            let number = numbers.next_back().map_or(Some(0), |it| {
                crate::analysis::operand::plain_address(it).or(it.parse().ok())
            });
            return number.map(Self::ByteOffset).with_context(|| {
                format!("`{text}` is no method name, slot number or byte offset")
            });
        }
        let from = text
            .find("operator()")
            .map_or(text.rfind("namespace)").map_or(0, |it| it + 10), |it| it + 10);
        let (path, parameters) =
            text.split_at(text[from..].find('(').map_or(text.len(), |it| from + it));
        let mut path = components(path.trim());
        let name = path.pop().unwrap_or_default();
        Ok(Self::Name {
            class: Some(path.join("::")).filter(|it| !it.is_empty()),
            name,
            parameters: Some(parameters).filter(|it| !it.is_empty()),
        })
    }
}

fn is_named(own: &str, wanted: &str) -> bool {
    (own.starts_with('~') && wanted.starts_with('~')) || canonical(own) == canonical(wanted)
}

/// As C++ looks a name up: a class that declares it hides it in all its bases.
pub(super) fn look_up(
    program: &Program,
    group: &VtableGroup,
    subobject: usize,
    name: &str,
) -> Vec<Method> {
    let layout = &group.layout;
    let Some(definition) = program.definition(layout, subobject) else {
        return look_up_in_tables(program, group, subobject, name);
    };
    let table = group.table_at(layout.subobjects[subobject].offset);
    let own = definition.class.methods.iter().filter(|it| is_named(&it.name, name)).filter_map(
        |method| {
            let name = definition.name_of(method)?;
            let is_deleting = |slot: &crate::abi::Slot| {
                slot.function
                    .as_ref()
                    .is_some_and(|it| it.special == Some(Special::DeletingDestructor))
            };
            let slot = match method.is_virtual {
                true => Some(
                    method
                        .slot
                        .map(|it| it as usize)
                        .or_else(|| table?.slots.iter().position(is_deleting))
                        .filter(|it| table.is_some_and(|table| *it < table.slots.len()))?,
                ),
                false => None,
            };
            Some(Method {
                subobject,
                name,
                symbol: definition.debug_info.linkage_name(method),
                slot,
            })
        },
    );
    let mut found: Vec<_> = own.collect();
    if found.is_empty() {
        found = layout.subobjects[subobject]
            .bases
            .iter()
            .flat_map(|base| look_up(program, group, *base, name))
            .collect();
        let owners: Vec<_> = found.iter().map(|it| it.subobject).collect();
        found.retain(|it| {
            !owners
                .iter()
                .any(|other| *other != it.subobject && layout.contains(*other, it.subobject))
        });
        found.sort_by_key(|it| (it.subobject, it.name.full.clone()));
        found.dedup_by_key(|it| (it.subobject, it.name.full.clone()));
    }
    found
}

/// Without debug info: the subobject's own table, those of its bases, and then its symbols.
fn look_up_in_tables(
    program: &Program,
    group: &VtableGroup,
    subobject: usize,
    name: &str,
) -> Vec<Method> {
    let layout = &group.layout;
    let mut found: Vec<Method> = Vec::new();
    for table in &group.tables {
        let holder = table.sharers.iter().copied().find(|it| layout.contains(subobject, *it));
        // A covariant override adds a slot, which a call through the derived class uses.
        for (index, slot) in table.slots.iter().enumerate().rev() {
            let function = slot.function.as_ref().filter(|it| is_named(it.name(), name));
            if let Some((holder, function)) = holder
                .zip(function)
                .filter(|(_, new)| !found.iter().any(|it| it.name.has_signature_of(new)))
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
    let module = program
        .space
        .module_at(layout.prefix.vptr - 1)
        .filter(|_| group.slots().all(|it| it.function.is_some() || it.kind == SlotKind::Null));
    let mangled = identifier_as_mangled(name);
    for symbol in module
        .map(|it| it.symbols_where(SymbolKind::Function, |symbol| symbol.contains(&mangled)))
        .unwrap_or_default()
    {
        let Some(member) = member_name(symbol.name).filter(|it| it.name() == name) else {
            continue;
        };
        let owner = layout.subobjects[subobject]
            .parts
            .iter()
            .find(|it| layout.subobjects[**it].class.name.as_deref() == Some(member.scope()));
        if let Some(&subobject) =
            owner.filter(|_| !found.iter().any(|it| it.name.has_signature_of(&member)))
        {
            found.push(Method {
                subobject,
                name: member,
                symbol: Some(symbol.name.into()),
                slot: None,
            });
        }
    }
    found
}
