//! The Itanium C++ ABI, which g++ and clang follow everywhere but on Windows.
//!
//! A class has one *vtable group*: its *primary* virtual table, and then a *secondary* one for each
//! further vptr in its objects. A vptr holds a table's *address point* (Itanium ABI 2.5.2):
//!
//! ```text
//!   index
//!    ...   vcall and vbase offsets    only where there are virtual bases
//!     -2   offset to top              \ the prefix
//!     -1   typeinfo pointer           /
//!      0   slot 0                     <- the address point
//!    ...   further slots
//! ```
//!
//! Nothing in a table says how many offsets or slots it has, nor in a group how many tables. Most
//! of the code here infers that, from symbols where there are some and from the ABI's rules.
//!
//! | Step | Files |
//! |---|---|
//! | Is it a vptr, and whose? | `prefix`, `group_symbol`, `typeinfo` |
//! | Where are the tables and bases? | `address_points`, `split`, `index`, `layout` |
//! | Are they a complete object's? | `construction`, `host`, `merged`, `vtt` |
//! | What is in the slots? | `extent`, `ends`, `code`, `slots`, `candidates`, `thunks`, `abstract_class` |
//! | What is before the prefix? | `dynamic`, `vbases`, `offsets` |

mod abstract_class;
mod address_points;
mod candidates;
pub mod catalog;
mod code;
mod construction;
mod dynamic;
mod ends;
mod entries;
mod extent;
mod group;
mod group_symbol;
mod host;
mod index;
mod layout;
pub mod mangling;
mod merged;
mod offsets;
mod prefix;
mod slots;
mod split;
mod thunks;
mod typeinfo;
mod vbases;
mod vtt;

use std::ops::Range;
use std::sync::Arc;

pub(super) use abstract_class::is_abstract;
pub(super) use code::{Code, code_in_primary_table, is_pure_handler};
pub use entries::Format;
pub(super) use group::read_group;
pub(super) use layout::layout_of;
pub(super) use prefix::read_prefix;
pub(super) use typeinfo::read_class;
pub(super) use vtt::read_vtt;

use super::memo::Memo;
use super::refusal::NoClass;
use super::{AddressPoint, Class, VtablePrefix};

/// What has been read of one program.
#[derive(Default)]
pub(super) struct Memos {
    /// By the address of the typeinfo.
    classes: Memo<u64, Result<typeinfo::Hierarchy, NoClass>>,
    /// The classes that only the symbol of their vtable group names.
    classes_without_rtti: Memo<group_symbol::SymbolKey, Arc<Class>>,
    /// By the primary table's address point.
    doubtful_tables: Memo<u64, Arc<[AddressPoint]>>,
    /// Where the symbols of groups are, by the module's base.
    group_ranges: Memo<u64, Arc<[Range<u64>]>>,
    /// By the module's base.
    table_indexes: Memo<(u64, index::Rank), Arc<[index::Candidate]>>,
    /// By the module's base.
    primaries_with_virtual_bases: Memo<u64, Arc<[VtablePrefix]>>,
    /// By the module's base and the typeinfo.
    families: Memo<[u64; 2], Option<Arc<split::Family>>>,
    /// From one address point to another, where the group may be split.
    primaries_of_secondaries: Memo<u64, Option<u64>>,
    /// By the address of the first instruction.
    code: Memo<u64, Arc<Code>>,
    /// The names of all vtable symbols, by the module's base.
    vtable_names: Memo<u64, Arc<[String]>>,
    /// By the module's base and the class's name.
    vtable_names_by_class: Memo<(u64, String), Option<String>>,
    /// By the module's base.
    links_runtime: Memo<u64, bool>,
}
