//! Classes and objects, laid out in a made-up program as the Itanium ABI has them.
//!
//! ```text
//! let mut cxx = ItaniumBuilder::new(X86_64);
//! let shape = cxx.class("Shape", &[]);
//! let area = cxx.method(&shape, "area");
//! let vtable = cxx.vtable(&shape, &[Table::primary(&[area])]);
//! let object = cxx.instance(&vtable);
//! cxx.memory.write_word(object, 0);  // damage it
//! let program = cxx.build();
//! ```
//!
//! The builder encodes and names what it is given, and works out no offsets. [`Shapes`], [`Pipe`]
//! and [`Diamond`] are ready-made hierarchies. Classes are in the global namespace, and methods
//! have no parameters.

mod samples;

use std::ops::Range;

pub use samples::{Diamond, Pipe, Shapes};

use super::{Access, ModuleBuilder, ProgramBuilder};
use crate::abi::{AddressPoint, Program};
use crate::debuggee::Arch;
use crate::debuginfo::{DebugInfoCache, Placement};

/// The module with the classes.
pub const EXECUTABLE: &str = "program";
pub const CODE: Range<u64> = 0x40_0000..0x40_4000;
/// Typeinfo, vtables and VTTs.
pub const CONSTANTS: Range<u64> = 0x40_4000..0x41_0000;
/// The text of the classes' names.
pub const NAMES: Range<u64> = 0x41_0000..0x41_2000;
/// The executable's variables. The builder leaves them to the test.
pub const VARIABLES: Range<u64> = 0x41_2000..0x41_3000;

/// Anonymous memory, where [`ItaniumBuilder::instance`] puts objects. It is no malloc's heap.
pub const OBJECTS: Range<u64> = 0x60_0000..0x60_8000;
const OBJECT_SPACING: u64 = 0x100;

/// The module with the typeinfo classes and the handlers of pure and deleted calls.
pub const RUNTIME: &str = "libstdc++.so.6";
pub const RUNTIME_CODE: Range<u64> = 0x7000_0000..0x7000_1000;
pub const RUNTIME_CONSTANTS: Range<u64> = 0x7000_1000..0x7000_2000;

const FUNCTION_SIZE: u64 = 0x10;
/// `__cxa_pure_virtual` and `__cxa_deleted_virtual`, to put in slots.
pub const PURE: u64 = RUNTIME_CODE.start + FUNCTION_SIZE;
pub const DELETED: u64 = PURE + FUNCTION_SIZE;
/// What the slots of the runtime's own vtables hold.
const RUNTIME_METHOD: u64 = DELETED + FUNCTION_SIZE;

/// `__class_type_info`'s base, and then the three kinds of typeinfo (Itanium ABI 2.9.4).
#[derive(Clone, Copy)]
enum RuntimeClass {
    TypeInfo,
    NoBases,
    SingleBase,
    AnyBases,
}

impl RuntimeClass {
    const ALL: [Self; 4] = [Self::TypeInfo, Self::NoBases, Self::SingleBase, Self::AnyBases];

    fn mangled(self) -> &'static str {
        match self {
            Self::TypeInfo => "St9type_info",
            Self::NoBases => "N10__cxxabiv117__class_type_infoE",
            Self::SingleBase => "N10__cxxabiv120__si_class_type_infoE",
            Self::AnyBases => "N10__cxxabiv121__vmi_class_type_infoE",
        }
    }

    fn base(self) -> Option<Self> {
        match self {
            Self::TypeInfo => None,
            Self::NoBases => Some(Self::TypeInfo),
            Self::SingleBase | Self::AnyBases => Some(Self::NoBases),
        }
    }

    fn typeinfo(self) -> u64 {
        RUNTIME_CONSTANTS.start + 0x100 * (self as u64 + 1)
    }

    fn vptr(self) -> u64 {
        self.typeinfo() + 0x40
    }

    fn name(self) -> u64 {
        self.typeinfo() + 0x80
    }
}

#[derive(Clone)]
pub struct Class {
    /// Such as `4Pipe`.
    pub mangled: String,
    /// 0 without RTTI.
    pub typeinfo: u64,
}

impl Class {
    /// As a non-virtual base, at an offset in the derived class.
    pub fn at(&self, offset: i64) -> Base {
        Base { typeinfo: self.typeinfo, placement: Placement::Fixed { offset } }
    }

    /// As a virtual base, whose offset is stored so many bytes from the derived class's vptr.
    pub fn virtually(&self, stored_at: i64) -> Base {
        Base { typeinfo: self.typeinfo, placement: Placement::Virtual { stored_at } }
    }
}

/// A public direct base.
pub struct Base {
    typeinfo: u64,
    placement: Placement,
}

/// One virtual table.
pub struct Table {
    offset: i64,
    offsets: Vec<i64>,
    slots: Vec<u64>,
}

impl Table {
    pub fn primary(slots: &[u64]) -> Self {
        Self::secondary(0, slots)
    }

    /// For the vptr at an offset in the object.
    pub fn secondary(offset: i64, slots: &[u64]) -> Self {
        Self { offset, offsets: Vec::new(), slots: slots.to_vec() }
    }

    /// Adds vbase and vcall offsets, nearest to the address point first.
    pub fn with_offsets(self, offsets: &[i64]) -> Self {
        Self { offsets: offsets.to_vec(), ..self }
    }
}

/// A vtable group.
#[derive(Clone)]
pub struct Vtable {
    pub range: Range<u64>,
    pub points: Vec<AddressPoint>,
}

impl Vtable {
    /// The address point of the primary table.
    pub fn vptr(&self) -> u64 {
        self.points[0].vptr
    }
}

/// Hands out the addresses of a range, in order.
struct Unused(Range<u64>);

impl Unused {
    fn take(&mut self, size: u64) -> Range<u64> {
        let taken = self.0.start..self.0.start + size;
        assert!(taken.end <= self.0.end, "no room is left below {:#x}", self.0.end);
        self.0.start = taken.end;
        taken
    }
}

pub struct ItaniumBuilder {
    /// For all else: more mappings, threads, gaps in the dump, and damage.
    pub memory: ProgramBuilder,
    has_rtti: bool,
    code: Unused,
    constants: Unused,
    names: Unused,
    objects: Unused,
}

impl ItaniumBuilder {
    /// An executable with no classes yet, and the runtime.
    pub fn new(arch: Arch) -> Self {
        let mut memory = ProgramBuilder::new(arch);
        memory
            .add_executable(EXECUTABLE, CODE.start)
            .code(CODE)
            .constants(CONSTANTS.start..NAMES.end)
            .writable(VARIABLES);
        memory.map(OBJECTS, Access::ReadWrite);
        add_runtime(&mut memory);

        // Each range starts with a margin, so that a test can look just before anything in it.
        let after_margin = |range: Range<u64>| Unused(range.start + OBJECT_SPACING..range.end);
        Self {
            memory,
            has_rtti: true,
            code: after_margin(CODE),
            constants: after_margin(CONSTANTS),
            names: after_margin(NAMES),
            objects: after_margin(OBJECTS),
        }
    }

    /// As with `-fno-rtti`.
    pub fn without_rtti(arch: Arch) -> Self {
        Self { has_rtti: false, ..Self::new(arch) }
    }

    /// The size of a pointer, for working out offsets.
    pub fn word(&self) -> i64 {
        self.memory.arch().word as i64
    }

    pub fn executable(&mut self) -> &mut ModuleBuilder {
        self.memory.module(EXECUTABLE)
    }

    /// Drops the symbols that the executable has so far.
    pub fn strip(&mut self) -> &mut Self {
        self.executable().strip();
        self
    }

    /// The builder can be changed and used again.
    pub fn build(&self) -> Program {
        Program::new(self.memory.build(), DebugInfoCache::default())
    }

    /// Adds a class's typeinfo, of the kind that its bases call for (Itanium ABI 2.9.4).
    pub fn class(&mut self, name: &str, bases: &[Base]) -> Class {
        let mangled = source_name(name);
        if !self.has_rtti {
            return Class { mangled, typeinfo: 0 };
        }
        let text = self.names.take(mangled.len() as u64 + 1).start;
        self.memory.write_c_string(text, &mangled);

        let words = match bases {
            [] => vec![RuntimeClass::NoBases.vptr(), text],
            [Base { typeinfo, placement: Placement::Fixed { offset: 0 } }] => {
                vec![RuntimeClass::SingleBase.vptr(), text, *typeinfo]
            }
            _ => [vec![RuntimeClass::AnyBases.vptr(), text], self.base_list(bases)].concat(),
        };
        let typeinfo = self.constant(&format!("_ZTI{mangled}"), &words).start;
        Class { mangled, typeinfo }
    }

    /// What `__vmi_class_type_info` adds: 32 bits of flags, 32 of count, and two words a base.
    fn base_list(&self, bases: &[Base]) -> Vec<u64> {
        const VIRTUAL: i64 = 1;
        const PUBLIC: i64 = 2;

        let arch = self.memory.arch();
        let mut header = [0; 8];
        arch.store(bases.len() as u64, &mut header[4..]);
        let mut words: Vec<u64> = arch.words(&header).collect();
        for base in bases {
            let offset_flags = match base.placement {
                Placement::Fixed { offset } => offset << 8 | PUBLIC,
                Placement::Virtual { stored_at } => stored_at << 8 | PUBLIC | VIRTUAL,
            };
            words.extend([base.typeinfo, offset_flags as u64]);
        }
        words
    }

    /// Adds a function by its symbol. Its code is zeros until the test writes some.
    pub fn function(&mut self, symbol: &str) -> u64 {
        let range = self.code.take(FUNCTION_SIZE);
        self.executable().function_symbol(symbol, range.clone());
        range.start
    }

    pub fn method(&mut self, class: &Class, name: &str) -> u64 {
        self.function(&format!("_Z{}", encoding(class, name)))
    }

    /// Gives a function one more name, as folding identical code does.
    pub fn fold_into(&mut self, function: u64, class: &Class, name: &str) {
        let symbol = format!("_Z{}", encoding(class, name));
        self.executable().function_symbol(&symbol, function..function + FUNCTION_SIZE);
    }

    /// The complete object destructor and the deleting one, in the order of their slots.
    pub fn destructors(&mut self, class: &Class) -> [u64; 2] {
        ["D1", "D0"].map(|variant| self.function(&format!("_ZN{}{variant}Ev", class.mangled)))
    }

    /// A thunk that adds to `this`, and goes on to a method.
    pub fn thunk(&mut self, adjustment: i64, class: &Class, name: &str) -> u64 {
        self.function(&format!("_ZTh{}_{}", number(adjustment), encoding(class, name)))
    }

    /// A thunk that adds the vcall offset that is stored so many bytes from the vptr.
    pub fn virtual_thunk(&mut self, stored_at: i64, class: &Class, name: &str) -> u64 {
        self.function(&format!("_ZTv0_{}_{}", number(stored_at), encoding(class, name)))
    }

    /// Adds the vtable group of a complete object.
    pub fn vtable(&mut self, class: &Class, tables: &[Table]) -> Vtable {
        self.group(&format!("_ZTV{}", class.mangled), class, tables)
    }

    /// Adds the group that `base` uses while it is built at an offset in `complete`. The tables'
    /// offsets count from the base.
    pub fn construction_vtable(
        &mut self,
        base: &Class,
        complete: &Class,
        offset: i64,
        tables: &[Table],
    ) -> Vtable {
        self.group(&format!("_ZTC{}{offset}_{}", complete.mangled, base.mangled), base, tables)
    }

    pub fn vtt(&mut self, class: &Class, vptrs: &[u64]) -> Range<u64> {
        self.constant(&format!("_ZTT{}", class.mangled), vptrs)
    }

    /// Itanium ABI 2.5.2
    fn group(&mut self, symbol: &str, class: &Class, tables: &[Table]) -> Vtable {
        let start = self.constants.0.start;
        let mut words = Vec::new();
        let mut points = Vec::new();
        for table in tables {
            words.extend(table.offsets.iter().rev().map(|&offset| offset as u64));
            words.extend([-table.offset as u64, class.typeinfo]);
            let vptr = start + words.len() as u64 * self.word() as u64;
            points.push(AddressPoint { offset: table.offset, vptr });
            words.extend(&table.slots);
        }
        Vtable { range: self.constant(symbol, &words), points }
    }

    /// Adds named words to the executable's constants, right after the last ones.
    pub fn constant(&mut self, symbol: &str, words: &[u64]) -> Range<u64> {
        let range = self.constants.take(words.len() as u64 * self.word() as u64);
        self.memory.write_words(range.start, words);
        self.executable().data_symbol(symbol, range.clone());
        range
    }

    /// Makes an object in [`OBJECTS`], and returns its address.
    pub fn instance(&mut self, vtable: &Vtable) -> u64 {
        let top = self.objects.take(OBJECT_SPACING).start;
        self.write_instance(top, vtable);
        top
    }

    /// Stores a group's vptrs in the object at `top`, as a constructor does.
    pub fn write_instance(&mut self, top: u64, vtable: &Vtable) {
        for point in &vtable.points {
            self.memory.write_word(top.wrapping_add_signed(point.offset), point.vptr);
        }
    }
}

fn add_runtime(memory: &mut ProgramBuilder) {
    let word = memory.arch().word;
    memory
        .add_library(RUNTIME, RUNTIME_CODE.start)
        .code(RUNTIME_CODE)
        .constants(RUNTIME_CONSTANTS)
        .function_symbol("__cxa_pure_virtual", PURE..PURE + FUNCTION_SIZE)
        .function_symbol("__cxa_deleted_virtual", DELETED..DELETED + FUNCTION_SIZE);

    for class in RuntimeClass::ALL {
        let typeinfo = match class.base() {
            Some(base) => vec![RuntimeClass::SingleBase.vptr(), class.name(), base.typeinfo()],
            None => vec![RuntimeClass::NoBases.vptr(), class.name()],
        };
        let typeinfo_range = class.typeinfo()..class.typeinfo() + typeinfo.len() as u64 * word;
        let vtable_range = class.vptr() - 2 * word..class.vptr() + word;
        memory
            .write_words(class.typeinfo(), &typeinfo)
            .write_words(vtable_range.start, &[0, class.typeinfo(), RUNTIME_METHOD])
            .write_c_string(class.name(), class.mangled())
            .module(RUNTIME)
            .data_symbol(&format!("_ZTI{}", class.mangled()), typeinfo_range)
            .data_symbol(&format!("_ZTV{}", class.mangled()), vtable_range);
    }
}

/// `<source-name>` (Itanium ABI 5.1)
fn source_name(identifier: &str) -> String {
    format!("{}{identifier}", identifier.len())
}

/// `<encoding>` of a method with no parameters.
fn encoding(class: &Class, method: &str) -> String {
    format!("N{}{}Ev", class.mangled, source_name(method))
}

/// `<number>`
fn number(value: i64) -> String {
    value.to_string().replace('-', "n")
}
