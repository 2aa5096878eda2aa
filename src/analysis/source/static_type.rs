//! The class that code took an object for, and the method that it meant by a slot.

use std::sync::Arc;

use super::declarations::{Pointee, debug_info_at, pointees};
use crate::abi::{ClassLayout, Definition, Program};
use crate::analysis::members::{definition, has_vptr, with_bases};
use crate::cpu::Traced;
use crate::debuginfo::{Method, Placement};
use crate::names::stem;

/// A virtual destructor has two slots (Itanium ABI 2.5.2).
const DESTRUCTOR_SLOTS: u64 = 2;

#[derive(Clone)]
pub struct StaticType {
    pub name: String,
    /// `None` if debug info only declares it.
    pub definition: Option<Definition>,
    /// Sure enough to call an object of another class a mismatch.
    pub is_sure: bool,
}

/// What declarations say of a place from which code reads a word, to use it as a table.
pub enum AtPlace {
    /// A vptr of this class is there.
    Vptr(StaticType),
    /// An object of this class starts there, but debug info only declares the class.
    Start(StaticType),
    /// A plain member is there.
    Member,
    Unknown,
}

impl AtPlace {
    /// Of several declarations, one whose class has the slot is the best: the others are its bases.
    pub fn of(program: &Program, pointer: &Traced, slot: Option<u64>) -> Self {
        let places = pointees(program, pointer);
        let readings = places.iter().map(|place| Self::by_declaration(program, place));
        let rank = |reading: &Self| match reading {
            Self::Vptr(class)
                if slot.is_none_or(|slot| class.owner_of(program, slot).is_some()) =>
            {
                0
            }
            Self::Start(_) => 1,
            Self::Vptr(_) => 2,
            Self::Member => 3,
            Self::Unknown => 4,
        };
        readings.min_by_key(rank).unwrap_or(Self::Unknown)
    }

    fn by_declaration(program: &Program, place: &Pointee) -> Self {
        let around = place.surroundings(program);
        for (class, offset) in &around.classes {
            let mut parts = with_bases(program, class).into_iter();
            if let Some((part, _)) =
                parts.find(|(part, at)| at == offset && has_vptr(program, part))
            {
                return Self::Vptr(StaticType::defined(part, place));
            }
        }
        match (around.declared, around.classes.first()) {
            (Some((class, 0)), _) => {
                Self::Start(StaticType::declared(place.debug_info.qualified_name(class), place))
            }
            (_, Some(_)) if around.pointer_to.is_some() => Self::Member,
            // Its vptr may be that of a base which is only declared.
            (None, Some((class, 0))) => Self::Start(StaticType::defined(class.clone(), place)),
            _ => Self::Unknown,
        }
    }

    pub fn class(self) -> Option<StaticType> {
        match self {
            Self::Vptr(class) => Some(class),
            Self::Start(class) => Some(StaticType { is_sure: false, ..class }),
            Self::Member | Self::Unknown => None,
        }
    }
}

impl StaticType {
    pub fn defined(class: Definition, by: &Pointee) -> Self {
        Self { name: class.class.name.clone(), definition: Some(class), is_sure: by.is_sure }
    }

    pub fn declared(name: String, by: &Pointee) -> Self {
        Self { name, definition: None, is_sure: by.is_sure }
    }

    /// Whether a class that is only declared has a vtable, as seen from the code at `user`.
    pub fn is_declared_with_vtable(&self, program: &Program, user: u64) -> bool {
        self.definition.is_none() && self.own_layout(program, user).is_some()
    }

    fn own_layout(&self, program: &Program, user: u64) -> Option<ClassLayout> {
        program.layout_by_name(&self.name, program.space.module_at(user)?)
    }

    /// The class and the bases that share its vptr, most derived first.
    fn sharers(&self, program: &Program) -> Vec<Definition> {
        let parts = self.definition.iter().flat_map(|class| with_bases(program, class));
        parts.filter(|(_, offset)| *offset == 0).map(|(part, _)| part).collect()
    }

    /// The least derived class that has the slot. A call is sound on any object of that class.
    pub fn owner_of(&self, program: &Program, slot: u64) -> Option<Self> {
        let (owner, _) = self.declarations_of(program, slot).pop()?;
        Some(Self {
            name: owner.class.name.clone(),
            definition: Some(owner),
            is_sure: self.is_sure,
        })
    }

    /// The classes that declare the slot's method, most derived first, each with its position there.
    fn declarations_of(&self, program: &Program, slot: u64) -> Vec<(Definition, usize)> {
        let sharers = self.sharers(program);
        let declaring = |is_meant: &dyn Fn(&Method) -> bool| -> Vec<_> {
            let in_class = |sharer: &Definition| {
                Some((sharer.clone(), sharer.class.methods.iter().position(is_meant)?))
            };
            sharers.iter().filter_map(in_class).collect()
        };
        let numbered = declaring(&|method| method.slot == Some(slot));
        if !numbered.is_empty() || !is_destructors(program, &sharers, slot) {
            return numbered;
        }
        declaring(&|method| method.is_virtual && method.is_destructor())
    }

    /// `user` is an address in the module that makes the call.
    pub fn method_in(&self, program: &Program, slot: u64, user: u64) -> Option<String> {
        if let Some((class, position)) = self.declarations_of(program, slot).first() {
            let method = &class.class.methods[*position];
            if method.is_destructor() {
                return Some(format!("{}::~{}()", self.name, stem(&self.name)));
            }
            return Some(class.name_of(method)?.full);
        }

        self.declared_method_in(program, slot, user)
            .or_else(|| self.function_in(program, slot, user))
    }

    /// g++ lists the methods that a unit uses even in a mere declaration.
    fn declared_method_in(&self, program: &Program, slot: u64, user: u64) -> Option<String> {
        let (_, debug_info) = debug_info_at(program, user).filter(|_| self.definition.is_none())?;
        let class = debug_info.declared_class(&self.name)?;
        let method = class.methods.iter().find(|method| method.slot == Some(slot))?;
        Some(debug_info.method_name(&class, method)?.full)
    }

    /// A library's class is mostly only declared, but its own vtable names its slots.
    fn function_in(&self, program: &Program, slot: u64, user: u64) -> Option<String> {
        let group = program.group(&Arc::new(self.own_layout(program, user)?));
        let function =
            group.table_at(0)?.slots.get(usize::try_from(slot).ok()?)?.function.as_ref()?;
        Some(function.full.clone())
    }
}

/// Debug info numbers every slot but the destructor's. So if just two are left out, those are its.
fn is_destructors(program: &Program, sharers: &[Definition], slot: u64) -> bool {
    let methods = sharers.iter().flat_map(|sharer| &sharer.class.methods);
    let mut numbered: Vec<u64> = methods.filter_map(|method| method.slot).collect();
    numbered.sort_unstable();
    numbered.dedup();

    // A virtual base may share the vptr too, and bring slots of its own.
    let may_have_more = |sharer: &Definition| {
        let bases = sharer.class.bases.iter();
        let mut virtual_bases =
            bases.filter(|base| matches!(base.placement, Placement::Virtual { .. }));
        sharer.class.is_partly_read
            || virtual_bases.any(|base| {
                definition(program, sharer, base.id).is_none_or(|base| has_vptr(program, &base))
            })
    };
    let count = numbered.len() as u64 + DESTRUCTOR_SLOTS;
    let is_whole = sharers.iter().any(|sharer| sharer.class.declares_vptr)
        && !sharers.iter().any(may_have_more)
        && numbered.last().is_none_or(|last| *last < count);
    is_whole && slot < count
}
