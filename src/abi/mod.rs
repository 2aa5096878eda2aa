//! The Itanium C++ ABI: typeinfo, vtable groups and thunks.
//!
//! A vptr is read in three steps, each of which costs more than the last: its [`VtablePrefix`] says whose
//! table it is, the [`ClassLayout`] places every base and vptr, and the [`VtableGroup`] names every entry.

mod address_points;
mod callee;
pub mod catalog;
mod class;
mod definition;
mod group;
pub mod itanium;
mod layout;
mod overrides;
mod prefix;
mod slots;
pub mod symbol;
mod typeinfo;
mod vbases;
mod vtt;

use std::hash::Hash;
use std::sync::{Arc, Mutex};

pub use address_points::AddressPoint;
pub use class::{Base, Class};
pub use definition::Definition;
pub use group::{Offset, OffsetKind, VirtualTable, VtableGroup};
pub use layout::{ClassLayout, Subobject};
pub use overrides::Overrides;
pub use prefix::{Format, NoVtable, VtablePrefix};
use rustc_hash::FxHashMap;
pub use slots::{Slot, SlotKind};
pub use vtt::Construction;

use crate::debuginfo::{DebugInfo, DebugInfoCache, Reach};
use crate::image::{AddressSpace, Module};
use crate::locked;

/// Limits on one class. The largest in real programs have about a hundred and a few thousand.
pub const MAX_SUBOBJECTS: usize = 1024;
pub const MAX_ENTRIES: u64 = 1 << 16;

/// An address space, and what has been learnt of its classes.
pub struct Program {
    pub space: AddressSpace,
    pub reach: Reach,
    debug_info: DebugInfoCache,
    classes: Memo<u64, Option<Arc<Class>>>,
    layouts: Memo<u64, Result<Arc<ClassLayout>, NoVtable>>,
    groups: Memo<u64, Arc<VtableGroup>>,
    callees: Memo<u64, Arc<callee::Code>>,
    runtime_sharers: Memo<u64, bool>,
}

impl Program {
    pub fn new(space: AddressSpace, debug_info: DebugInfoCache) -> Self {
        let (reach, classes, layouts, groups, callees) = Default::default();
        Self {
            space,
            reach,
            debug_info,
            classes,
            layouts,
            groups,
            callees,
            runtime_sharers: Memo::default(),
        }
    }

    /// A module's debug info, unless it has none or the user asked for none.
    pub fn debug_info_of(&self, module: &Module) -> Option<Arc<dyn DebugInfo>> {
        self.debug_info
            .of(module.image().filter(|_| !self.space.no_debug_info)?, symbol::member_name)
    }

    /// What has gone wrong so far in reading a module's debug info.
    pub fn debug_info_problems(&self, module: &Module) -> Vec<crate::debuginfo::Problem> {
        module.opened_image().map(|image| self.debug_info.problems(image)).unwrap_or_default()
    }
}

struct Memo<K, V>(Mutex<FxHashMap<K, V>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    /// `make` runs unlocked, so it may ask for other keys.
    fn get(&self, key: K, make: impl FnOnce() -> V) -> V {
        if let Some(known) = locked(&self.0).get(&key) {
            return known.clone();
        }
        let value = make();
        locked(&self.0).entry(key).or_insert(value).clone()
    }
}
