//! What debug info says, as owned data that names no format.

use std::path::PathBuf;

use crate::names::MemberName;

/// A type or a method within one [`super::DebugInfo`]. It means nothing to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EntryId {
    pub(super) unit: UnitId,
    /// From the start of the unit.
    pub(super) offset: usize,
}

/// One of the parts, usually a source file's, that a [`super::DebugInfo`] is read in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct UnitId {
    /// Differs for each [`super::DebugInfo`] that this process opens.
    pub owner: usize,
    /// Units are numbered as they are loaded, so nothing may be ordered by this.
    pub number: usize,
}

/// A line of a source file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub file: String,
    pub line: u64,
}

/// A member function, by which its own entry and its class's unit are found.
#[derive(Clone, Copy)]
pub struct Function<'a> {
    pub address: u64,
    pub name: &'a MemberName,
}

/// A function that is running at an address, perhaps inlined in another.
#[derive(Clone, Debug)]
pub struct SourceFrame {
    /// Mangled where the debug info has that.
    pub function: Option<String>,
    pub location: Option<Location>,
}

/// How far to look for a class that is not in the units of its own functions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reach {
    /// Through all units, if that is quick.
    #[default]
    Quick,
    Everywhere,
}

/// Why some debug info could not be used.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Problem {
    /// `error` is the parser's own account.
    Damaged { file: PathBuf, error: String },
    /// The file that holds what `file` shares with others is not at hand.
    SupplementMissing { file: PathBuf },
    /// A split unit's file is absent, or is of another build.
    SplitUnitMissing { file: PathBuf },
}

/// A class, a struct or a union.
pub struct ClassInfo {
    pub id: EntryId,
    /// Qualified, and as far as can be told in the demangler's spelling.
    pub name: String,
    pub size: u64,
    /// Its members share their storage.
    pub is_union: bool,
    /// Direct bases, in declaration order. A definition has all of them, or is not given at all.
    pub bases: Vec<BaseInfo>,
    /// It has a vptr of its own, rather than sharing a base's or having none.
    pub declares_vptr: bool,
    pub methods: Vec<Method>,
    /// Some of its methods or members could not be read. Those that are listed do exist, but it
    /// does not follow that the class has no others.
    pub is_partly_read: bool,
}

/// A direct base of a class.
pub struct BaseInfo {
    pub name: String,
    /// Perhaps only a declaration.
    pub id: EntryId,
    pub placement: Placement,
    pub is_public: bool,
}

/// Where a base lies in the class that derives from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// This many bytes from the start of the derived class.
    Fixed { offset: i64 },
    /// Its offset is stored this far from the derived class's vptr.
    Virtual { stored_at: i64 },
}

/// A member function, as its class declares it.
pub struct Method {
    pub id: EntryId,
    pub name: String,
    pub is_virtual: bool,
    /// `None` for a destructor, for which compilers record nothing useful.
    pub slot: Option<u64>,
    pub is_public: bool,
    pub is_pure: bool,
    /// The compiler declared it.
    pub is_implicit: bool,
    pub is_defaulted: bool,
    pub is_deleted: bool,
    pub is_static: bool,
    /// Without `this`.
    pub parameter_count: usize,
}

impl Method {
    pub fn is_destructor(&self) -> bool {
        self.name.starts_with('~')
    }
}

/// A non-static data member other than the vptr.
pub struct Member {
    pub name: Option<String>,
    /// What cannot be read of the type is spelt `?`.
    pub type_name: String,
    /// As declared. `None` if it cannot be read.
    pub of_type: Option<EntryId>,
    /// From the start of the class that declares it.
    pub bit_offset: u64,
    /// `None` if its type is only declared, or cannot be read.
    pub bit_size: Option<u64>,
    pub is_bit_field: bool,
    /// Set for an array.
    pub element_size: Option<u64>,
    /// Its class, or that of its elements if it is an array. Perhaps only a declaration.
    pub class: Option<EntryId>,
}

/// A variable with a fixed address.
pub struct Variable {
    /// Without its scope.
    pub name: Option<String>,
    /// As declared.
    pub of_type: Option<EntryId>,
    pub start: u64,
    pub size: u64,
    /// Set for an array.
    pub element_size: Option<u64>,
    /// Its class, or that of its elements if it is an array. Perhaps only a declaration.
    pub class: Option<EntryId>,
}

/// An argument or a local variable, or one word of one that the optimiser has taken apart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Local {
    /// For one word of a variable, that of the whole variable.
    pub name: Option<String>,
    /// For one word of a variable, that of the innermost member there.
    pub of_type: EntryId,
    pub home: Home,
}

/// Where a local is at one instruction. Registers are DWARF numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// Its value is `register + offset`.
    Value { register: usize, offset: i64 },
    /// Its value is `offset` plus what the register held when the function was entered. That is
    /// the function that has the stack frame, not one that is inlined in it.
    EntryValue { register: usize, offset: i64 },
    /// It lies in memory at `register + offset`.
    AtRegister { register: usize, offset: i64 },
    /// It lies in memory this far from the canonical frame address.
    AtFrame { offset: i64 },
}

/// What a type is, behind typedefs and qualifiers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Perhaps only a declaration.
    Class(EntryId),
    /// A pointer or a reference to this type.
    Pointer(EntryId),
    /// With several dimensions, these are its innermost elements.
    Array { element: EntryId, element_size: u64 },
    /// A number, a `void*`, a function, or what cannot be read.
    Other,
}
