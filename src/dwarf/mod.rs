//! What debug info adds: source lines and class definitions. Addresses here are file addresses.

use std::sync::Arc;

use crate::image::{Module, Space};

/// Parsed debug info, kept from one debugger command to the next.
#[derive(Clone, Default)]
pub struct DwarfCache {}

impl DwarfCache {
    /// A module's debug info, unless it has none or the user asked for none.
    pub fn of(&self, _space: &Space, _module: &Module) -> Option<Arc<Dwarf>> {
        None
    }
}

pub struct Dwarf {}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub file: String,
    pub line: u64,
}

#[derive(Clone, Debug)]
pub struct Frame {
    /// Mangled where the debug info has that.
    pub function: Option<String>,
    pub location: Option<Location>,
}

/// A function that belongs to a class, by which the class's unit is found.
#[derive(Clone, Copy, Debug)]
pub struct Function<'a> {
    pub address: u64,
    pub linkage_name: &'a str,
}

/// Where a class's definition is, once found.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ClassRef {}

#[derive(Clone, Debug)]
pub struct Class {
    /// Qualified, as the compiler spelt it.
    pub name: String,
    pub size: u64,
    pub location: Option<Location>,
    /// Direct bases, in declaration order.
    pub bases: Vec<Base>,
    /// It declares a vptr of its own, rather than sharing a base's or having none.
    pub declares_vptr: bool,
    pub members: Vec<Member>,
    pub methods: Vec<Method>,
}

#[derive(Clone, Debug)]
pub struct Base {
    pub name: String,
    /// `None` where this unit only declares it; `Dwarf::find_class` may still find it.
    pub definition: Option<ClassRef>,
    pub placement: Placement,
    pub is_public: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    Fixed { offset: u64 },
    /// Its offset is stored this far from the derived class's vptr.
    Virtual { stored_at: Option<i64> },
}

/// A non-static data member other than the vptr.
#[derive(Clone, Debug)]
pub struct Member {
    pub name: Option<String>,
    pub type_name: String,
    pub bit_offset: u64,
    pub bit_size: Option<u64>,
    pub is_bit_field: bool,
    /// Its class, or that of its elements if it is an array.
    pub class: Option<ClassRef>,
}

#[derive(Clone, Debug)]
pub struct Method {
    pub name: String,
    pub linkage_name: Option<String>,
    /// The parameters and qualifiers, with typedefs resolved: `(int, char const*) const`.
    pub signature: String,
    pub is_virtual: bool,
    /// `None` for a destructor, for which compilers record nothing useful.
    pub slot: Option<u64>,
    pub is_public: bool,
    pub location: Option<Location>,
}

impl Dwarf {
    /// Where the function of this name is defined. Folded functions share an address, not a line.
    pub fn definition_of(&self, _function: Function) -> Option<Location> {
        None
    }

    /// The function around an instruction, and those inlined there, innermost first.
    pub fn frames(&self, _address: u64) -> Vec<Frame> {
        Vec::new()
    }

    /// The class whose demangled name this is. `functions` are some of its own member functions,
    /// which lead to its unit at once and tell classes of the same name apart. `nearby` are
    /// addresses of other code whose units are worth a look.
    pub fn find_class(
        &self,
        _name: &str,
        _functions: &[Function],
        _nearby: &[u64],
    ) -> Option<ClassRef> {
        None
    }

    pub fn class(&self, _class: &ClassRef) -> Option<Arc<Class>> {
        None
    }
}
