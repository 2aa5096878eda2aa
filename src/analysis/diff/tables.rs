//! Comparing the old and the new tables of one class.

use crate::abi::{Slot, SlotKind, TableEnd, VirtualTable, VtableGroup};
use crate::names::Special;
use crate::report::defect::{Defect, Reached};
use crate::report::findings::Finding;

pub fn compare(class: &str, old: &VtableGroup, new: &VtableGroup) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (position, table) in old.tables.iter().enumerate() {
        let base = base_of(old, table);
        let from = table.point.offset;
        let Some(counterpart) = counterpart(old, position, new) else {
            findings.push(Finding::new(
                class,
                Defect::BaseLostVptr { class: class.into(), base, offset: from },
            ));
            continue;
        };

        let to = counterpart.point.offset;
        if from != to && !is_found_at_run_time(old, table) {
            findings.push(Finding::new(
                class,
                Defect::BaseMoved { class: class.into(), base: base.clone(), from, to },
            ));
        }
        let secondary_base = if position == 0 { None } else { base };
        findings.extend(TablePair::new(class, secondary_base, table, counterpart).findings());
    }
    findings
}

/// The most derived class that uses a table.
fn base_of(group: &VtableGroup, table: &VirtualTable) -> Option<String> {
    Some(group.layout.subobjects[*table.sharers.first()?].class.label())
}

/// The new table of the same base. Those of a repeated base keep their order.
fn counterpart<'a>(
    old: &VtableGroup,
    position: usize,
    new: &'a VtableGroup,
) -> Option<&'a VirtualTable> {
    let base = base_of(old, &old.tables[position]);
    let earlier_twins =
        old.tables[..position].iter().filter(|table| base_of(old, table) == base).count();
    new.tables.iter().filter(|table| base_of(new, table) == base).nth(earlier_twins)
}

/// Callers reach what lies in a virtual base through a vbase offset, so it is free to move.
fn is_found_at_run_time(group: &VtableGroup, table: &VirtualTable) -> bool {
    let Some(&base) = table.sharers.first() else { return false };
    group.layout.path_to(base).iter().any(|part| group.layout.subobjects[*part].is_virtual())
}

/// What stays the same about a slot when it moves.
#[derive(PartialEq, Eq)]
struct SlotKey {
    signature: String,
    is_deleting_destructor: bool,
    /// A covariant function has several slots, which keep their order.
    occurrence: usize,
}

/// `None` for a slot with no name.
fn slot_keys(table: &VirtualTable) -> Vec<Option<SlotKey>> {
    let mut keys: Vec<Option<SlotKey>> = Vec::new();
    for slot in &table.slots {
        let key = slot.function.as_ref().map(|function| {
            let signature = function.signature();
            let is_deleting_destructor = function.special == Some(Special::DeletingDestructor);
            let is_twin = |key: &&SlotKey| {
                key.signature == signature && key.is_deleting_destructor == is_deleting_destructor
            };
            let occurrence = keys.iter().flatten().filter(is_twin).count();
            SlotKey { signature, is_deleting_destructor, occurrence }
        });
        keys.push(key);
    }
    keys
}

/// One table in both builds.
struct TablePair<'a> {
    class: &'a str,
    /// Set unless it is the primary table.
    secondary_base: Option<String>,
    old: &'a [Slot],
    new: &'a [Slot],
    old_keys: Vec<Option<SlotKey>>,
    new_keys: Vec<Option<SlotKey>>,
    /// The old table may seem longer than it is, or the new one shorter.
    may_only_seem_shorter: bool,
}

impl<'a> TablePair<'a> {
    fn new(
        class: &'a str,
        secondary_base: Option<String>,
        old: &'a VirtualTable,
        new: &'a VirtualTable,
    ) -> Self {
        Self {
            class,
            secondary_base,
            old: &old.slots,
            new: &new.slots,
            old_keys: slot_keys(old),
            new_keys: slot_keys(new),
            may_only_seem_shorter: old.end == TableEnd::Unknown
                || new.end == TableEnd::NullsMayFollow,
        }
    }

    fn findings(&self) -> Vec<Finding> {
        let mut findings: Vec<_> =
            (0..self.old.len()).filter_map(|index| self.moved_or_removed(index)).collect();
        let has_removal =
            findings.iter().any(|finding| matches!(finding.defect, Defect::SlotRemoved { .. }));
        findings.extend(self.additions());
        if !has_removal && !self.may_only_seem_shorter {
            findings.extend(self.shrinkage());
        }
        findings
    }

    /// What has become of the function in one old slot, unless it stayed.
    fn moved_or_removed(&self, index: usize) -> Option<Finding> {
        let name = &self.old[index].function.as_ref()?.full;
        let now = self.new_keys.iter().position(|key| *key == self.old_keys[index]);
        // A slot that has lost its name may still hold the function.
        let may_have_stayed = now.is_none() && is_nameless(self.new, index);
        if now == Some(index) || may_have_stayed {
            return None;
        }

        let function = name.clone();
        let table = self.secondary_base.clone();
        let reached = self.reached(index);
        let defect = match now {
            Some(to) => Defect::SlotMoved { function, from: index, to, table, reached },
            None => Defect::SlotRemoved { function, slot: index, table, reached },
        };
        Some(Finding { function: Some(name.clone()), ..Finding::new(self.class, defect) })
    }

    fn additions(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (index, slot) in self.new.iter().enumerate() {
            let Some(function) = &slot.function else {
                if index >= self.old.len() && slot.kind != SlotKind::Null {
                    let defect = Defect::TableGrew { from: self.old.len(), to: self.new.len() };
                    findings.push(Finding::new(self.class, defect));
                    break;
                }
                continue;
            };
            if self.old_keys.contains(&self.new_keys[index]) || is_nameless(self.old, index) {
                continue;
            }
            let table = self.secondary_base.clone();
            let defect = Defect::SlotAdded { function: function.full.clone(), slot: index, table };
            findings.push(Finding {
                function: Some(function.full.clone()),
                breaks: false,
                ..Finding::new(self.class, defect)
            });
        }
        findings
    }

    fn shrinkage(&self) -> Option<Finding> {
        let from = self.old.len();
        let to = self.new.len();
        // No valid call reaches a null slot, so none misses it.
        if to >= from || self.old[from - 1].kind == SlotKind::Null {
            return None;
        }
        Some(Finding::new(
            self.class,
            Defect::TableShrank { from, to, reached: self.reached(from - 1) },
        ))
    }

    /// What a call of this slot reaches in the new build.
    fn reached(&self, index: usize) -> Reached {
        let Some(slot) = self.new.get(index) else { return Reached::PastTheEnd };
        match &slot.function {
            Some(function) => Reached::Function(function.full.clone()),
            None if slot.kind == SlotKind::Pure => Reached::NamelessPure,
            None => Reached::Nameless,
        }
    }
}

/// False past the end of the table.
fn is_nameless(slots: &[Slot], index: usize) -> bool {
    slots.get(index).is_some_and(|slot| slot.function.is_none())
}
