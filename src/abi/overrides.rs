//! Which function of a base a virtual function overrides.

use std::sync::Arc;

use super::{Program, Slot, SlotKind, VirtualTable, VtableGroup, itanium};
use crate::names::{MemberName, stem};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Overrides {
    Nothing,
    /// Such as `Writer::write`.
    Function(String),
    Unknown,
}

/// Searches the bases of `owner`, which declares the function, depth first.
pub(super) fn find(
    program: &Program,
    group: &VtableGroup,
    owner: usize,
    function: &MemberName,
) -> Overrides {
    let layout = &group.layout;
    let search = Search { program, group, owner, function };
    let mut pending: Vec<usize> = layout.subobjects[owner].bases.iter().rev().copied().collect();
    let mut seen = Vec::new();
    let mut is_unknown = layout.subobjects[owner].class.bases.is_none();

    while let Some(index) = pending.pop() {
        if seen.contains(&index) || group.is_dynamic[index] == Some(false) {
            continue;
        }
        seen.push(index);

        let base = &layout.subobjects[index];
        if let Some(definition) = program.definition(layout, index) {
            if let Some(method) = definition.virtual_like(function) {
                return Overrides::Function(format!("{}::{}", base.class.label(), method.name));
            }
            is_unknown |= base.class.bases.is_none();
            pending.extend(base.bases.iter().rev());
        } else {
            // A base's tables hold the functions of its own bases too.
            match search.in_tables_of(index) {
                Overrides::Nothing => {}
                Overrides::Unknown => is_unknown = true,
                found @ Overrides::Function(_) => return found,
            }
        }
    }
    if is_unknown { Overrides::Unknown } else { Overrides::Nothing }
}

/// The search in a base that has no debug info, where only slots tell what it declares.
struct Search<'a> {
    program: &'a Program,
    group: &'a VtableGroup,
    owner: usize,
    function: &'a MemberName,
}

impl Search<'_> {
    fn in_tables_of(&self, base: usize) -> Overrides {
        let base_group = self.complete_group_of(base);
        if let Some(base_group) = &base_group
            && let Some(declared) = base_group.slots().find_map(|slot| self.function_like(slot))
        {
            return Overrides::Function(declared.qualified_name().into());
        }

        let layout = &self.group.layout;
        let mut answer = Overrides::Nothing;
        for table in &self.group.tables {
            if !table.sharers.iter().any(|&sharer| layout.contains(base, sharer)) {
                continue;
            }
            match self.in_table(table, base, base_group.as_deref()) {
                Overrides::Nothing => {}
                Overrides::Unknown => answer = Overrides::Unknown,
                found @ Overrides::Function(_) => return found,
            }
        }
        answer
    }

    /// The function overrides one of the base's if it sits in one of the base's slots. Those are
    /// the first ones of a table that a derived class extends.
    fn in_table(
        &self,
        table: &VirtualTable,
        base: usize,
        base_group: Option<&VtableGroup>,
    ) -> Overrides {
        let layout = &self.group.layout;
        let Some(index) = table.slots.iter().position(|slot| self.function_like(slot).is_some())
        else {
            let may_hide_it = |slot: &Slot| slot.function.is_none() && slot.kind != SlotKind::Pure;
            let is_unknown = table.slots.iter().any(may_hide_it);
            return if is_unknown { Overrides::Unknown } else { Overrides::Nothing };
        };

        let is_whole_table_inherited = layout.contains(base, table.sharers[0]);
        let precedes_inherited_slot = table.slots[index..]
            .iter()
            .filter_map(Slot::declaring_subobject)
            .any(|declarer| layout.contains(base, declarer));
        if is_whole_table_inherited || precedes_inherited_slot {
            return Overrides::Function(self.name_in_base(table, base));
        }

        // The base's own primary table tells how many of these slots are inherited.
        let extends_primary_table = table.point.offset == layout.subobjects[base].offset;
        match base_group {
            Some(base_group) if extends_primary_table => {
                if index < base_group.tables[0].slots.len() {
                    Overrides::Function(self.name_in_base(table, base))
                } else {
                    Overrides::Nothing
                }
            }
            _ => Overrides::Unknown,
        }
    }

    /// The function's name in the most derived part of the base that uses this table.
    fn name_in_base(&self, table: &VirtualTable, base: usize) -> String {
        let layout = &self.group.layout;
        let mut sharers = table.sharers.iter().copied();
        let holder = sharers.find(|&sharer| sharer != self.owner && layout.contains(base, sharer));

        if let Some(holder) = holder
            && !self.function.is_destructor()
        {
            let class = layout.subobjects[holder].class.label();
            format!("{class}::{}", self.function.name())
        } else {
            let class = layout.subobjects[base].class.label();
            format!("{class}::~{}", stem(&class))
        }
    }

    /// The slot's function, if it has the signature that is sought.
    fn function_like<'s>(&self, slot: &'s Slot) -> Option<&'s MemberName> {
        slot.function.as_ref().filter(|function| function.has_signature_of(self.function))
    }

    /// The tables of a complete object of a base's class, if the program has sound ones.
    fn complete_group_of(&self, base: usize) -> Option<Arc<VtableGroup>> {
        let class = &self.group.layout.subobjects[base].class;
        let primary = itanium::catalog::vtable_of(self.program, class)?;
        let layout = self.program.layout(&primary, None).ok()?;
        Some(self.program.group(&layout))
    }
}
