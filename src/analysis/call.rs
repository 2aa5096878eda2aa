//! How one call reaches its function.

use anyhow::{Context, Result, bail, ensure};

use super::instance::Instance;
use super::limits::limits;
use super::operand::Operand;
use super::{Inspector, describe};
use crate::abi::{Group, OffsetKind, SlotKind, Table};
use crate::dwarf::Function;
use crate::image::SymbolKind;
use crate::names::spelling::{canonical, may_be_same};
use crate::names::{MemberName, Special, components, stem};
use crate::report::call::{Call, Conversion, Dispatch, Lookup};
use crate::report::{Address, SCHEMA};

/// METHOD, as typed.
enum Wanted<'a> {
    Slot(u64),
    ByteOffset(u64),
    Name { class: Option<String>, name: &'a str, parameters: Option<&'a str> },
}

/// What name lookup finds.
struct Method {
    /// The subobject whose class declares it, or else whose table has it.
    subobject: usize,
    name: MemberName,
    symbol: Option<String>,
    /// `None` if it is not virtual.
    slot: Option<usize>,
}

impl<'a> Wanted<'a> {
    fn parse(text: &'a str) -> Result<Self> {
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
            let number = numbers
                .next_back()
                .map_or(Some(0), |it| super::operand::plain_address(it).or(it.parse().ok()));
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

impl Inspector<'_> {
    pub fn call(&self, operand: &Operand, object: &Instance, method: &str) -> Result<Call> {
        let (group, shape) = (self.program.group(&object.shape), &object.shape);
        let offset = object.offset_of(self.space.arch().untagged(operand.address));
        let is_class = |index: &usize, name: &str| {
            shape.subobjects[*index].class.name.as_ref().is_some_and(|it| may_be_same(it, name))
        };
        let declared = operand.class.as_ref().and_then(|it| {
            shape
                .at(offset)
                .find(|index| it.name.as_ref().is_some_and(|name| is_class(index, name)))
        });
        let start = declared
            .or(shape.at(offset).max_by_key(|it| shape.subobjects[*it].parts.len()))
            .unwrap_or(0);
        let own_table =
            || group.table_at(offset).context("the pointer is not at a vptr; give a method's name");
        let size = shape.head.format.entry_size(self.space);
        let numbered = |index: u64| {
            let (table, count) = own_table().map(|it| (it, it.slots.len()))?;
            ensure!(
                index < count as u64,
                "there is no slot {index}: the table has {count}; a byte offset starts with 0x"
            );
            Ok(self.walk(object, &group, start, offset, Some((table, index as usize)), None))
        };
        let (class, name, parameters) = match Wanted::parse(method)? {
            Wanted::Slot(index) => return numbered(index),
            Wanted::ByteOffset(bytes) if bytes % size == 0 => return numbered(bytes / size),
            Wanted::ByteOffset(bytes) => bail!("no slot is at byte {bytes}: each takes {size}"),
            Wanted::Name { class, name, parameters } => (class, name, parameters),
        };
        let named = |class: String| {
            let mut all =
                shape.subobjects[start].parts.iter().copied().chain(0..shape.subobjects.len());
            all.find(|index| is_class(index, &class))
                .with_context(|| format!("{class} is no base of {}", object.label()))
        };
        let from = class.map(named).transpose()?.unwrap_or(start);
        let mut found = [from, 0]
            .into_iter()
            .map(|from| self.look_up(&group, from, name))
            .find(|it| !it.is_empty())
            .unwrap_or_default();
        let all: Vec<_> = found.iter().map(|it| format!("\n  {}", it.name.full)).collect();
        if let Some(wanted) = parameters.map(|it| canonical(&it.replace("(void)", "()"))) {
            let spellings = |it: &Method| {
                [
                    canonical(it.name.parameters()),
                    canonical(&crate::names::shorten(it.name.parameters(), usize::MAX)),
                ]
            };
            let has_exact = found.iter().any(|it| spellings(it).contains(&wanted));
            found.retain(|it| {
                spellings(it)
                    .iter()
                    .any(|own| *own == wanted || (!has_exact && own.starts_with(&wanted)))
            });
        }
        match &found[..] {
            [method] => {
                let table = group.table_at(shape.subobjects[method.subobject].offset);
                Ok(self.walk(object, &group, start, offset, table.zip(method.slot), Some(method)))
            }
            [] if all.is_empty() => bail!(
                "no method of {} is known by the name `{name}`; `vtbl {:#x}` lists its slots",
                object.label(),
                object.top
            ),
            _ => bail!(
                "say which `{name}` you mean, with its parameters or its class:{}",
                all.concat()
            ),
        }
    }

    /// As C++ looks a name up: a class that declares it hides it in all its bases.
    fn look_up(&self, group: &Group, subobject: usize, name: &str) -> Vec<Method> {
        let shape = &group.shape;
        let Some(definition) = self.program.definition(shape, subobject) else {
            return self.look_up_in_tables(group, subobject, name);
        };
        let table = group.table_at(shape.subobjects[subobject].offset);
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
                Some(Method { subobject, name, symbol: method.linkage_name(), slot })
            },
        );
        let mut found: Vec<_> = own.collect();
        if found.is_empty() {
            found = shape.subobjects[subobject]
                .bases
                .iter()
                .flat_map(|base| self.look_up(group, *base, name))
                .collect();
            let owners: Vec<_> = found.iter().map(|it| it.subobject).collect();
            found.retain(|it| {
                !owners
                    .iter()
                    .any(|other| *other != it.subobject && shape.contains(*other, it.subobject))
            });
            found.sort_by_key(|it| (it.subobject, it.name.full.clone()));
            found.dedup_by_key(|it| (it.subobject, it.name.full.clone()));
        }
        found
    }

    /// Without debug info: the subobject's own table, those of its bases, and then its symbols.
    fn look_up_in_tables(&self, group: &Group, subobject: usize, name: &str) -> Vec<Method> {
        let shape = &group.shape;
        let mut found: Vec<Method> = Vec::new();
        for table in &group.tables {
            let holder = table.sharers.iter().copied().find(|it| shape.contains(subobject, *it));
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
        let module = self
            .space
            .module_at(shape.head.vptr - 1)
            .filter(|_| group.slots().all(|it| it.function.is_some() || it.kind == SlotKind::Null));
        let mangled = format!("{}{name}", name.len());
        for symbol in module
            .map(|it| it.symbols_where(SymbolKind::Function, |symbol| symbol.contains(&mangled)))
            .unwrap_or_default()
        {
            let Some(member) = MemberName::from_symbol(symbol.name).filter(|it| it.name() == name)
            else {
                continue;
            };
            let owner = shape.subobjects[subobject]
                .parts
                .iter()
                .find(|it| shape.subobjects[**it].class.name.as_deref() == Some(member.scope()));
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

    fn walk(
        &self,
        object: &Instance,
        group: &Group,
        start: usize,
        offset: i64,
        slot: Option<(&Table, usize)>,
        method: Option<&Method>,
    ) -> Call {
        let (program, shape) = (self.program, &object.shape);
        let base =
            object.address_of(method.map_or(offset, |it| shape.subobjects[it.subobject].offset));
        let lookup = slot.map(|(table, index)| Lookup {
            vptr_address: Address(base),
            vptr: Address(table.point.vptr),
            slot_address: Address(shape.head.format.entry(
                self.space,
                table.point.vptr,
                index as i64,
            )),
            slot: describe::slot(program, group, table, index, Some(base)),
        });
        let mut call = Call {
            schema: SCHEMA,
            address: Address(object.address_of(offset)),
            through: if shape.subobjects[start].offset == offset {
                shape.subobjects[start].class.label()
            } else {
                format!("the base at {offset:+}")
            },
            class: object.label(),
            dispatch: if slot.is_some() { Dispatch::Virtual } else { Dispatch::Static },
            conversions: method
                .map(|it| conversions(object, group, start, offset, it.subobject))
                .unwrap_or_default(),
            function: lookup.as_ref().and_then(|it| it.slot.function.clone()),
            function_address: lookup.as_ref().and_then(|it| it.slot.function_address),
            source: lookup.as_ref().and_then(|it| it.slot.source.clone()),
            this: match slot.map(|(table, index)| &table.slots[index]) {
                Some(slot) if !matches!(slot.kind, SlotKind::Function | SlotKind::Thunk) => None,
                slot => {
                    Some(Address(base.wrapping_add_signed(
                        slot.and_then(|it| it.thunk).map_or(0, |it| it.total()),
                    )))
                }
            },
            lookup,
            hides: None,
            limits: limits(program),
        };
        if let Some(method) = method.filter(|_| slot.is_none()) {
            let address = method
                .symbol
                .as_ref()
                .and_then(|it| self.space.find_symbol(it, SymbolKind::Function))
                .map(|it| it.address);
            let module = address.and_then(|it| self.space.module_at(it));
            let defined = |(module, address): (&crate::image::Module, u64)| {
                program.dwarf_of(module)?.definition_of(Function {
                    address: module.to_file(address),
                    name: &method.name,
                })
            };
            let inherited = group.slots().filter(|it| {
                it.owner.is_some_and(|owner| {
                    shape.contains(method.subobject, owner)
                        || shape.contains(owner, method.subobject)
                })
            });
            let hidden = inherited.filter_map(|it| it.function.as_ref()).find(|it| {
                it.name() == method.name.name() && stem(it.scope()) != stem(method.name.scope())
            });
            (call.function, call.function_address) =
                (Some(method.name.full.clone()), address.map(Address));
            (call.source, call.hides) = (
                module.zip(address).and_then(defined).map(describe::source_line),
                hidden.map(|it| it.full.clone()),
            );
        }
        call
    }
}

/// A compiler goes to the last virtual base on the way in one step, and then adds a constant.
fn conversions(
    object: &Instance,
    group: &Group,
    start: usize,
    mut offset: i64,
    goal: usize,
) -> Vec<Conversion> {
    let (shape, mut steps) = (&group.shape, Vec::new());
    let from = if shape.contains(start, goal) { start } else { 0 };
    let shared = shape.path_to(goal).into_iter().rfind(|it| shape.subobjects[*it].is_virtual());
    let shared = shared.filter(|it| *it != from && shape.contains(from, *it));
    let mut at = start;
    for to in [Some(from), shared, Some(goal)].into_iter().flatten() {
        let part = &shape.subobjects[to];
        if to != at || part.offset != offset {
            let entry = group
                .table_at(offset)
                .and_then(|it| it.offsets.iter().find(|it| it.kind == OffsetKind::Vbase(to)));
            steps.push(Conversion {
                to: part.class.label(),
                added: part.offset - offset,
                vbase_at: entry.filter(|_| Some(to) == shared).map(|it| it.at),
                result: Address(object.address_of(part.offset)),
                is_downcast: to == from,
            });
        }
        (at, offset) = (to, part.offset);
    }
    steps
}
