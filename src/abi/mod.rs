//! What a vptr says of an object's class: its bases, its virtual tables and their slots.
//!
//! A vptr is read in three steps, each of which costs more than the last:
//!
//! 1. [`Program::prefix`] says whose table it points at.
//! 2. [`Program::layout`] places every base and vptr of that class.
//! 3. [`Program::group`] names every entry of its tables.
//!
//! The files here hold the model that those return, and match it with debug info. [`itanium`]
//! fills the model in from the program's memory.

mod class;
mod definition;
mod group;
mod hierarchy;
pub mod itanium;
mod layout;
mod memo;
mod overrides;
mod prefix;
mod program;
mod refusal;
mod slot;
pub mod symbol;
#[cfg(test)]
mod tests;

pub use class::{Base, Class};
pub use definition::Definition;
pub use group::{Offset, OffsetKind, TableEnd, VirtualTable, VtableGroup};
pub use itanium::{Format, catalog};
pub use layout::{AddressPoint, ClassLayout, Construction, Subobject};
pub use overrides::Overrides;
pub use prefix::{VtablePrefix, VtableSymbol};
pub use program::Program;
pub use refusal::NoVtable;
pub use slot::{CallOffset, Slot, SlotKind, Thunk};

/// The most subobjects in one class. The largest real ones have about a hundred.
pub const MAX_SUBOBJECTS: usize = 1024;

/// The most entries in one vtable group. The largest real ones have a few thousand.
pub const MAX_ENTRIES: u64 = 1 << 16;

/// The most steps of inheritance between a class and one of its bases.
const MAX_INHERITANCE_DEPTH: usize = 256;
