//! Which function of a base a virtual function overrides.

use super::{Program, SlotKind, VtableGroup};
use crate::image::SymbolKind;
use crate::names::MemberName;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Overrides {
    Nothing,
    /// Such as `Writer::write`.
    Function(String),
    Unknown,
}

impl Program {
    /// For a function that the subobject `owner` declares.
    pub fn overrides(&self, group: &VtableGroup, owner: usize, function: &MemberName) -> Overrides {
        let subobject = &group.layout.subobjects[owner];
        let mut pending: Vec<_> = subobject.bases.iter().rev().copied().collect();
        let (mut is_unknown, mut seen) = (subobject.class.bases.is_none(), Vec::new());
        while let Some(base) = pending.pop() {
            if seen.contains(&base) || group.is_dynamic[base] == Some(false) {
                continue;
            }
            seen.push(base);
            let part = &group.layout.subobjects[base];
            match self.definition(&group.layout, base).map(|it| it.virtual_like(function)) {
                Some(Some(method)) => {
                    return Overrides::Function(format!("{}::{}", part.class.label(), method.name));
                }
                Some(None) => {
                    is_unknown |= part.class.bases.is_none();
                    pending.extend(part.bases.iter().rev());
                }
                None => match self.in_tables_of(group, owner, base, function) {
                    Overrides::Nothing => {}
                    Overrides::Unknown => is_unknown = true,
                    found => return found,
                },
            }
        }
        if is_unknown { Overrides::Unknown } else { Overrides::Nothing }
    }

    /// Without debug info, a base has the function if one of its own slots holds it.
    fn in_tables_of(
        &self,
        group: &VtableGroup,
        owner: usize,
        base: usize,
        function: &MemberName,
    ) -> Overrides {
        let layout = &group.layout;
        let part = &layout.subobjects[base];
        let own_group = self.own_group(group, base);
        let named = |slot: &super::Slot| {
            slot.function.as_ref().is_some_and(|it| it.has_signature_of(function))
        };
        if let Some(declared) = own_group.iter().flat_map(|it| it.slots()).find(|slot| named(slot))
        {
            return Overrides::Function(
                declared.function.as_ref().map_or("", MemberName::qualified_name).into(),
            );
        }
        let mut is_unknown = false;
        for table in
            group.tables.iter().filter(|it| it.sharers.iter().any(|it| layout.contains(base, *it)))
        {
            let Some(index) = table.slots.iter().position(named) else {
                is_unknown |=
                    table.slots.iter().any(|it| it.function.is_none() && it.kind != SlotKind::Pure);
                continue;
            };
            // The base's slots are the first ones of a table that a derived class extends.
            let is_base_slot =
                |slot: &super::Slot| slot.owner.is_some_and(|it| layout.contains(base, it));
            let is_inherited = layout.contains(base, table.sharers[0])
                || table.slots[index..]
                    .iter()
                    .filter(|it| it.function.as_ref().is_some_and(|it| !it.is_destructor()))
                    .any(is_base_slot);
            let by_length = own_group.as_ref().filter(|_| table.point.offset == part.offset);
            let holder =
                table.sharers.iter().find(|it| layout.contains(base, **it) && **it != owner);
            match (
                is_inherited || by_length.is_some_and(|it| index < it.tables[0].slots.len()),
                holder,
            ) {
                (true, Some(holder)) if !function.is_destructor() => {
                    let class = layout.subobjects[*holder].class.label();
                    return Overrides::Function(format!("{class}::{}", function.name()));
                }
                (true, _) => {
                    let class = part.class.label();
                    return Overrides::Function(format!(
                        "{class}::~{}",
                        crate::names::stem(&class)
                    ));
                }
                _ => is_unknown |= by_length.is_none(),
            }
        }
        if is_unknown { Overrides::Unknown } else { Overrides::Nothing }
    }

    /// The tables of a complete object of a base's class, if the program has them.
    fn own_group(&self, group: &VtableGroup, base: usize) -> Option<std::sync::Arc<VtableGroup>> {
        let class = &group.layout.subobjects[base].class;
        let name = format!("_ZTV{}", class.mangled.as_ref()?);
        let symbols = self.space.module_at(class.typeinfo?)?.symbols_named(&name, SymbolKind::Data);
        let mut prefixes =
            symbols.iter().filter_map(|it| self.primary_in(it.name, it.address..it.end()));
        Some(self.group(&self.layout(&prefixes.find(|prefix| prefix.class.is(class))?, None).ok()?))
    }
}
