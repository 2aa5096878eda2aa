//! Which function of a base a virtual function overrides.
//!
//! A base that has a slot for the function may only inherit it. So a base is named only if debug
//! info or a symbol shows that it declares the function, or if none of its own bases can.

use rustc_hash::FxHashMap;

use super::slot::{has_slot, own_group};
use super::{Definition, Program, Slot, SlotKind, VirtualTable, VtableGroup};
use crate::names::{MemberName, stem};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Overrides {
    Nothing,
    /// Such as `Writer::write`. It is in the nearest base that is known to declare it.
    Function(String),
    /// A base has the function, but nothing tells which class declares it.
    SomeFunction,
    Unknown,
}

impl Overrides {
    /// The answer for two bases together. Of two functions, it is the first.
    fn or(self, other: Self) -> Self {
        match (self, other) {
            (found @ Self::Function(_), _) | (_, found @ Self::Function(_)) => found,
            (Self::SomeFunction, _) | (_, Self::SomeFunction) => Self::SomeFunction,
            (Self::Unknown, _) | (_, Self::Unknown) => Self::Unknown,
            (Self::Nothing, Self::Nothing) => Self::Nothing,
        }
    }
}

/// Searches the bases of `owner`, which declares the function, depth first.
pub(super) fn find(
    program: &Program,
    group: &VtableGroup,
    owner: usize,
    function: &MemberName,
) -> Overrides {
    Search { program, group, function, answers: FxHashMap::default() }.in_bases_of(owner)
}

struct Search<'a> {
    program: &'a Program,
    group: &'a VtableGroup,
    function: &'a MemberName,
    /// By subobject, since many ways can lead to a virtual base.
    answers: FxHashMap<usize, Overrides>,
}

impl Search<'_> {
    fn in_bases_of(&mut self, derived: usize) -> Overrides {
        let derived = &self.group.layout.subobjects[derived];
        let mut answer =
            if derived.class.bases.is_some() { Overrides::Nothing } else { Overrides::Unknown };
        for &base in &derived.bases {
            answer = answer.or(self.in_base(base));
            if matches!(answer, Overrides::Function(_)) {
                break;
            }
        }
        answer
    }

    fn in_base(&mut self, base: usize) -> Overrides {
        if let Some(known) = self.answers.get(&base) {
            return known.clone();
        }

        let layout = &self.group.layout;
        let has_table = layout.vptr_at(layout.subobjects[base].offset).is_some();
        let answer = if !has_table && self.group.is_dynamic[base] == Some(false) {
            Overrides::Nothing
        } else if let Some(definition) = self.program.definition(layout, base) {
            self.by_definition(base, definition)
        } else if self.group.is_dynamic[base] == Some(false) {
            Overrides::Nothing
        } else {
            self.by_slots(base)
        };
        self.answers.insert(base, answer.clone());
        answer
    }

    fn by_definition(&mut self, base: usize, definition: &Definition) -> Overrides {
        if let Some(method) = definition.virtual_like(self.function) {
            let class = self.group.layout.subobjects[base].class.label();
            return Overrides::Function(format!("{class}::{}", method.name));
        }
        if definition.class.is_partly_read { self.by_slots(base) } else { self.in_bases_of(base) }
    }

    /// For a base whose methods are not listed.
    fn by_slots(&mut self, base: usize) -> Overrides {
        let own_group = own_group(self.program, self.group, base);
        let in_own_slot = own_group
            .as_ref()
            .and_then(|own| own.slots().find_map(|slot| self.function_like(slot)));
        let has_function = match in_own_slot {
            Some(declared) if !declared.is_destructor() => {
                return Overrides::Function(declared.qualified_name().into());
            }
            Some(_) => Some(true),
            None => self.is_in_tables_of(base),
        };

        match has_function {
            Some(false) => Overrides::Nothing,
            // Every class has a destructor of its own.
            Some(true) if self.function.is_destructor() => self.declared_by(base),
            Some(true) => match self.in_bases_of(base) {
                Overrides::Nothing => self.declared_by(base),
                inherited => inherited.or(Overrides::SomeFunction),
            },
            None => self.in_bases_of(base).or(Overrides::Unknown),
        }
    }

    fn declared_by(&self, base: usize) -> Overrides {
        let Some(class) = &self.group.layout.subobjects[base].class.name else {
            return Overrides::SomeFunction;
        };
        if self.function.is_destructor() {
            Overrides::Function(format!("{class}::~{}", stem(class)))
        } else {
            Overrides::Function(format!("{class}::{}", self.function.name()))
        }
    }

    /// Whether the function is in one of the base's slots. `None` where nothing tells.
    fn is_in_tables_of(&self, base: usize) -> Option<bool> {
        let layout = &self.group.layout;
        let parts = &layout.subobjects[base].parts;
        let has_unknown_bases =
            parts.iter().any(|&part| layout.subobjects[part].class.bases.is_none());

        // A construction group leaves out some tables.
        let mut is_in_doubt = parts.iter().any(|&part| {
            self.group.is_dynamic[part] != Some(false)
                && layout.vptr_at(layout.subobjects[part].offset).is_none()
        });
        for table in &self.group.tables {
            // A table that is no known class's may be that of one of the unknown bases.
            if table.sharers.is_empty() && has_unknown_bases {
                is_in_doubt |= table.slots.iter().any(|slot| self.may_be_in(slot));
            }
            for holder in self.outermost_sharers(table, base) {
                match self.is_in_table(table, holder) {
                    Some(true) => return Some(true),
                    Some(false) => {}
                    None => is_in_doubt = true,
                }
            }
        }
        if is_in_doubt { None } else { Some(false) }
    }

    /// The most derived parts of the base that may use this table.
    fn outermost_sharers(&self, table: &VirtualTable, base: usize) -> Vec<usize> {
        let layout = &self.group.layout;
        let mut outermost: Vec<usize> = Vec::new();
        for &sharer in table.sharers.iter().filter(|&&sharer| layout.contains(base, sharer)) {
            if !outermost.iter().any(|&outer| layout.contains(outer, sharer)) {
                outermost.push(sharer);
            }
        }
        outermost
    }

    fn is_in_table(&self, table: &VirtualTable, holder: usize) -> Option<bool> {
        let has_slot = |index| has_slot(self.program, self.group, table, holder, index);
        if let Some(index) = table.slots.iter().position(|slot| self.function_like(slot).is_some())
        {
            return has_slot(index);
        }
        match table.slots.iter().position(|slot| self.may_be_in(slot)) {
            Some(index) if has_slot(index) != Some(false) => None,
            _ => Some(false),
        }
    }

    fn may_be_in(&self, slot: &Slot) -> bool {
        if slot.function.is_some() {
            return self.function_like(slot).is_some();
        }
        // A function that has code is not pure in any table.
        let has_code =
            |slot: &Slot| slot.kind != SlotKind::Pure && self.function_like(slot).is_some();
        slot.kind != SlotKind::Pure || !self.group.slots().any(has_code)
    }

    /// The slot's function, if it has the signature that is sought.
    fn function_like<'s>(&self, slot: &'s Slot) -> Option<&'s MemberName> {
        slot.function.as_ref().filter(|function| function.has_signature_of(self.function))
    }
}
