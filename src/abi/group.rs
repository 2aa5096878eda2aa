//! A whole vtable group: where each table's slots end and the next one's offsets begin.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::vbases::{Places, shares_address};
use super::{AddressPoint, ClassLayout, MAX_ENTRIES, Program, Slot, SlotKind};
use crate::abi::itanium::mangling::ThunkName;
use crate::image::SymbolKind;
use crate::names::MemberName;

pub struct VtableGroup {
    pub layout: Arc<ClassLayout>,
    /// One for each of the shape's points.
    pub tables: Vec<VirtualTable>,
    /// For each subobject, whether it has a vptr.
    pub is_dynamic: Vec<Option<bool>>,
    /// No complete object can have these tables.
    pub is_abstract: bool,
}

#[derive(Clone)]
pub struct VirtualTable {
    pub point: AddressPoint,
    /// The subobjects that share the vptr, most derived first.
    pub sharers: Vec<usize>,
    /// Nearest to the vptr first.
    pub offsets: Vec<Offset>,
    pub slots: Vec<Slot>,
}

#[derive(Clone, Copy, Debug)]
pub struct Offset {
    pub kind: OffsetKind,
    /// From the vptr.
    pub at: i64,
    pub value: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OffsetKind {
    /// Of this subobject.
    Vbase(usize),
    Vcall,
    Unknown,
}

impl VtableGroup {
    pub fn table_at(&self, offset: i64) -> Option<&VirtualTable> {
        self.tables.iter().find(|table| table.point.offset == offset)
    }

    pub fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.tables.iter().flat_map(|table| &table.slots)
    }
}

impl Program {
    pub fn group(&self, layout: &Arc<ClassLayout>) -> Arc<VtableGroup> {
        self.groups.get(layout.prefix.vptr, || Arc::new(self.read_group(layout)))
    }

    fn read_group(&self, layout: &Arc<ClassLayout>) -> VtableGroup {
        let table = |(position, point): (usize, &AddressPoint)| {
            let slots = self.slots(layout, *point, &self.slot_addresses(layout, position));
            VirtualTable { point: *point, sharers: Vec::new(), offsets: Vec::new(), slots }
        };
        let tables: Vec<_> = layout.address_points.iter().enumerate().map(table).collect();
        let named = tables.iter().flat_map(|table| &table.slots);
        // clang can put a plain base's destructor in a derived class's slot.
        let named =
            named.filter(|slot| slot.function.as_ref().is_some_and(|it| !it.is_destructor()));
        let owners: Vec<_> = named.filter_map(|slot| slot.owner).collect();
        let is_dynamic = self.dynamic_parts(layout, &owners);
        let mut group = VtableGroup {
            layout: layout.clone(),
            tables,
            is_dynamic,
            is_abstract: self.is_abstract(layout),
        };
        for table in &mut group.tables {
            table.sharers = layout
                .at(table.point.offset)
                .filter(|it| group.is_dynamic[*it] != Some(false))
                .collect();
            table.sharers.sort_by_key(|it| std::cmp::Reverse(layout.subobjects[*it].parts.len()));
        }
        self.resolve_thunks(&mut group);

        // Later tables first, since they decide whether the zeros before them are null slots.
        for (position, vbases) in
            self.vbase_places(layout, &group.is_dynamic).iter().enumerate().rev()
        {
            self.read_offsets(&mut group, position, vbases);
        }
        // g++ refers weakly to the handler of pure calls, so a static program may have null there.
        if group.is_abstract && !has_lost_primary(layout) {
            for table in &mut group.tables {
                for (index, slot) in
                    table.slots.iter_mut().enumerate().filter(|(_, it)| it.kind == SlotKind::Null)
                {
                    if let Some((owner, method)) =
                        self.method_in_slot(layout, table.point.offset, index)
                    {
                        (slot.kind, slot.owner, slot.function) =
                            (SlotKind::Pure, Some(owner), Some(method));
                    }
                }
            }
        }
        group
    }

    /// Up to the last slot that is filled. A symbol's end also tells of null slots after that.
    fn slot_addresses(&self, layout: &ClassLayout, position: usize) -> Vec<u64> {
        let (space, format, vptr) =
            (&self.space, layout.prefix.format, layout.address_points[position].vptr);
        let size = format.entry_size(space);
        let read = |end: u64| {
            let count = (end.saturating_sub(vptr) / size).min(MAX_ENTRIES) as i64;
            (0..count).map_while(move |index| format.address(space, vptr, index).ok())
        };
        let is_slot = |address: &u64| *address == 0 || space.is_code(*address);
        let mut addresses: Vec<_> =
            match (layout.address_points.get(position + 1), &layout.prefix.symbol) {
                (Some(next), _) => {
                    let is_offset = |index: usize| {
                        let number = format.number(space, vptr, index as i64).unwrap_or(0);
                        layout.at(next.offset.wrapping_add(number)).next().is_some()
                    };
                    let mut all: Vec<_> = read(next.vptr - 2 * size).collect();
                    while all
                        .last()
                        .is_some_and(|last| !space.is_code(*last) || is_offset(all.len() - 1))
                    {
                        all.pop();
                    }
                    all
                }
                (None, Some(symbol)) => return read(symbol.range.end).collect(),
                (None, None) => {
                    let mut run: Vec<_> = read(u64::MAX).take_while(is_slot).collect();
                    // Where no slot can be null, a zero is the padding before another constant.
                    let may_have_nulls = || {
                        !layout.is_whole
                            || layout.has_virtual_bases(0)
                            || run.iter().any(|it| self.is_pure_handler(*it))
                    };
                    if let Some(first_zero @ 1..) =
                        run.iter().position(|it| *it == 0).filter(|_| !may_have_nulls())
                    {
                        run.truncate(first_zero);
                    }
                    let module = space.module_at(vptr).filter(|_| !run.is_empty());
                    let end = module.map_or(u64::MAX, |module| module.end_of_constant(vptr));
                    run.into_iter().take((end.saturating_sub(vptr) / size) as usize).collect()
                }
            };
        addresses.truncate(addresses.iter().rposition(|it| *it != 0).map_or(0, |last| last + 1));
        addresses
    }

    /// Decodes nameless thunks, and finds where named ones lead.
    fn resolve_thunks(&self, group: &mut VtableGroup) {
        let (layout, before) = (&group.layout, group.tables.clone());
        let slots_at = |offset| {
            before.iter().find(|it| it.point.offset == offset).map_or(&[][..], |it| &it.slots)
        };
        for table in &mut group.tables {
            let from = table.point.offset;
            for slot in &mut table.slots {
                if let Some(thunk) = slot.thunk {
                    let mut arrived = slots_at(from.wrapping_add(thunk.total())).iter();
                    let direct =
                        arrived.find(|it| it.thunk.is_none() && it.function == slot.function);
                    let by_name = || {
                        let target = ThunkName::parse(slot.symbol.as_ref()?)?.target;
                        let module = self.space.module_at(self.code_at(slot.address).address)?;
                        let found = module.symbols_named(&target, SymbolKind::Function);
                        found.iter().map(|it| it.address).min_by_key(|it| it.abs_diff(slot.address))
                    };
                    slot.function_address =
                        direct.and_then(|it| it.function_address).or_else(by_name);
                } else if slot.kind == SlotKind::Unknown
                    && before.len() > 1
                    && let Some(decoded) = self.decoded(layout, from, slot.address, slots_at)
                {
                    *slot = Slot { other_names: std::mem::take(&mut slot.other_names), ..decoded };
                }
            }
        }
    }

    /// Whether no complete object can have these tables. It needs no names.
    pub fn is_abstract(&self, layout: &ClassLayout) -> bool {
        let tables: Vec<_> =
            (0..layout.address_points.len()).map(|it| self.slot_addresses(layout, it)).collect();
        // g++ empties the destructor slots of an abstract class, and with -static its pure ones.
        // Otherwise a slot is null only where a class has lost its primary base to another.
        // clang's whole-program optimisation empties slots that nothing calls.
        let is_gcc = || {
            self.space
                .module_at(layout.prefix.vptr - 1)
                .is_some_and(|it| it.is_built_by_gcc_alone())
        };
        tables.iter().flatten().any(|address| self.is_pure_handler(*address))
            || (tables[0].contains(&0)
                && layout.is_whole
                && !has_lost_primary(layout)
                && layout.construction.is_none()
                && is_gcc())
    }

    /// How many slots debug info gives a table. It records no slot for a destructor, which takes
    /// the two that are left.
    fn declared_slots(&self, group: &VtableGroup, table: &VirtualTable) -> Option<usize> {
        let layout = &group.layout;
        let parts = &layout.subobjects[*table.sharers.first()?].parts;
        if !layout.is_whole
            || parts.iter().any(|it| shares_address(layout, *it) && !table.sharers.contains(it))
        {
            return None;
        }
        let (mut slots, mut has_destructor) = (BTreeSet::new(), false);
        for part in parts.iter().filter(|it| group.is_dynamic[**it] != Some(false)) {
            let methods = &self.definition(layout, *part)?.class.methods;
            has_destructor |= methods.iter().any(|it| it.is_virtual && it.is_destructor());
            slots.extend(
                methods.iter().filter_map(|it| it.slot).filter(|_| table.sharers.contains(part)),
            );
        }
        let count = slots.len() + 2 * usize::from(has_destructor);
        slots.last().is_none_or(|last| *last < count as u64).then_some(count)
    }

    fn read_offsets(
        &self,
        group: &mut VtableGroup,
        position: usize,
        (vbases, are_all): &(Places, bool),
    ) {
        let (space, layout) = (&self.space, group.layout.clone());
        let (format, table) = (layout.prefix.format, &group.tables[position]);
        let (size, vptr) = (format.entry_size(space), table.point.vptr);
        let value = |place: usize| format.number(space, vptr, -(place as i64) - 3).unwrap_or(0);
        let last_vbase = vbases.keys().last().map_or(0, |place| place + 1);
        let previous = position.checked_sub(1).map(|it| &group.tables[it]);
        let start = previous.map(|it| it.point.vptr + it.slots.len() as u64 * size);
        let start = start.or(layout.prefix.symbol.as_ref().map(|it| it.range.start));
        let room =
            start.map_or(last_vbase, |start| ((vptr - start) / size).saturating_sub(2) as usize);

        // A null slot at the end of one table looks like a zero offset at the start of the next.
        let is_outermost = |it: &&usize| {
            !table.sharers.iter().any(|other| other != *it && layout.contains(*other, **it))
        };
        let shared_base = table
            .sharers
            .iter()
            .filter(is_outermost)
            .find(|it| layout.subobjects[**it].is_virtual());
        let declared = previous.and_then(|it| {
            room.checked_sub(self.declared_slots(group, it)?.checked_sub(it.slots.len())?)
        });
        let exact = match (previous, shared_base) {
            (None, _) => Some(room),
            (Some(previous), _) if !may_end_in_null(group, previous) => Some(room),
            (_, None) => Some(last_vbase).filter(|_| *are_all),
            (_, Some(base)) => {
                vcall_count(group, *base).map(|count| count + vbases.len()).filter(|_| *are_all)
            }
        };
        let read_by_thunks =
            group.slots().filter_map(|slot| slot.thunk?.vcall).filter_map(|(address, _)| {
                Some((vptr.checked_sub(address)? / size).checked_sub(3)? as usize)
                    .filter(|place| *place < room)
            });
        let vcalls: BTreeSet<_> = read_by_thunks.collect();
        let filled = (0..room).rev().find(|place| value(*place) != 0 || vcalls.contains(place));
        let least = filled.map_or(0, |place| place + 1).max(last_vbase);
        let exact = exact.or(declared).filter(|count| (least..=room).contains(count));
        let offset = |place: usize| {
            let kind = match vbases.get(&place) {
                Some(base) => OffsetKind::Vbase(*base),
                None if vcalls.contains(&place) || (*are_all && place < exact.unwrap_or(least)) => {
                    OffsetKind::Vcall
                }
                None => OffsetKind::Unknown,
            };
            Offset { kind, at: -(place as i64 + 3) * size as i64, value: value(place) }
        };
        group.tables[position].offsets = (0..exact.unwrap_or(room)).map(offset).collect();
        if let (Some(count), 1..) = (exact, position) {
            let null = Slot { kind: SlotKind::Null, ..Slot::default() };
            group.tables[position - 1].slots.extend(std::iter::repeat_n(null, room - count));
        }
    }
}

/// Whether some class may have lost its primary base to another, which leaves it unused slots.
fn has_lost_primary(layout: &ClassLayout) -> bool {
    (0..layout.subobjects.len()).filter(|it| shares_address(layout, *it)).any(|base| {
        let mut elsewhere =
            layout.subobjects.iter().filter(|it| it.offset != layout.subobjects[base].offset);
        elsewhere.any(|derived| derived.parts.contains(&base))
    })
}

fn may_end_in_null(group: &VtableGroup, table: &VirtualTable) -> bool {
    let layout = &group.layout;
    group.is_abstract
        || layout.construction.is_some()
        || !layout.is_whole
        || group.slots().any(|slot| slot.kind == SlotKind::Null)
        || table.sharers.iter().any(|it| layout.has_virtual_bases(*it))
}

/// A virtual base has a vcall offset for each function of its own and of its non-virtual bases.
fn vcall_count(group: &VtableGroup, base: usize) -> Option<usize> {
    let layout = &group.layout;
    let is_own = |part: &usize| {
        layout.path_to(*part).into_iter().rfind(|it| layout.subobjects[*it].is_virtual())
            == Some(base)
    };
    let tables = group.tables.iter().filter(|table| table.sharers.iter().any(is_own));
    let mut signatures = BTreeSet::new();
    for table in tables {
        let next = group.tables.iter().skip_while(|it| it.point != table.point).nth(1);
        let may_be_longer = match next {
            Some(next) => next.offsets.last().is_some_and(|it| it.kind == OffsetKind::Unknown),
            None => layout.prefix.symbol.is_none() && may_end_in_null(group, table),
        };
        let named =
            table.slots.iter().map(|slot| slot.function.as_ref().map(MemberName::signature));
        signatures.extend(named.collect::<Option<Vec<_>>>().filter(|_| !may_be_longer)?);
    }
    Some(signatures.len())
}
