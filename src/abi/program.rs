//! The questions that upper layers ask about a program's classes.

use std::sync::Arc;

use tracing::debug;

use super::memo::Memo;
use super::refusal::Refusal;
use super::{
    AddressPoint, Class, ClassLayout, Definition, NoVtable, Overrides, VtableGroup, VtablePrefix,
    definition, itanium, overrides, symbol,
};
use crate::debuginfo::{DebugInfo, DebugInfoCache, Problem, Reach};
use crate::image::{AddressSpace, Module};
use crate::names::MemberName;
use crate::runtime::library::SIGNS_OF_RUNTIME;

/// An address space, and what has been learnt of its classes.
pub struct Program {
    pub space: AddressSpace,
    /// How far debug info is searched for a class.
    pub reach: Reach,
    debug_info: DebugInfoCache,
    pub(super) layouts: Memo<LayoutKey, Result<Arc<ClassLayout>, Refusal>>,
    /// By the address of the layout, which its group keeps alive.
    groups: Memo<usize, Arc<VtableGroup>>,
    pub(super) itanium: itanium::Memos,
}

/// All that a layout depends on.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct LayoutKey {
    pub primary_vptr: u64,
    /// The catalog names the class of a merged group, whereas an object's stays unknown.
    pub is_named: bool,
    /// The tables that are known only because an object points at them. Nearly always none.
    pub witnessed: Vec<AddressPoint>,
    /// A layout remembers its definitions, and a longer search finds more of them.
    pub searches_everywhere: bool,
}

impl Program {
    pub fn new(space: AddressSpace, debug_info: DebugInfoCache) -> Self {
        Self {
            space,
            reach: Reach::default(),
            debug_info,
            layouts: Memo::default(),
            groups: Memo::default(),
            itanium: itanium::Memos::default(),
        }
    }

    /// Decides whether a word is a vptr, and whose.
    pub fn prefix(&self, vptr: u64) -> Result<VtablePrefix, NoVtable> {
        match itanium::read_prefix(self, vptr) {
            Ok(prefix) => {
                debug!(
                    class = ?prefix.class.label(),
                    offset_to_top = prefix.offset_to_top,
                    "{vptr:#x} is a vptr"
                );
                Ok(prefix)
            }
            Err(refusal) => {
                debug!(?refusal, "{vptr:#x} is not taken for a vptr");
                Err(refusal.into())
            }
        }
    }

    /// The layout of the class that any of its tables leads to. Without RTTI, an object that
    /// starts at `top` helps to find the tables that have no slots.
    pub fn layout(
        &self,
        prefix: &VtablePrefix,
        top: Option<u64>,
    ) -> Result<Arc<ClassLayout>, NoVtable> {
        itanium::layout_of(self, prefix, top).map_err(|refusal| {
            debug!(?refusal, "the table at {:#x} leads to no layout", prefix.vptr);
            refusal.into()
        })
    }

    /// Every entry of the layout's tables.
    pub fn group(&self, layout: &Arc<ClassLayout>) -> Arc<VtableGroup> {
        let key = Arc::as_ptr(layout).addr();
        self.groups.get_or_make(key, || Arc::new(itanium::read_group(self, layout)))
    }

    /// The class whose typeinfo is at this address.
    pub fn class_at(&self, typeinfo: u64) -> Option<Arc<Class>> {
        match itanium::read_class(self, typeinfo) {
            Ok(class) => Some(class),
            Err(reason) => {
                debug!(?reason, "{typeinfo:#x} is not taken for the typeinfo of a class");
                None
            }
        }
    }

    /// The entries of the class's VTT; none if it has no virtual bases, or the VTT was dropped.
    pub fn vtt(&self, layout: &ClassLayout) -> Vec<VtablePrefix> {
        itanium::read_vtt(self, layout)
    }

    /// Whether no complete object can have these tables. It costs less than [`Self::group`].
    pub fn is_abstract(&self, layout: &ClassLayout) -> bool {
        itanium::is_abstract(self, layout)
    }

    /// Whether this is the runtime's function that fills the slots of pure virtual functions.
    pub fn is_pure_handler(&self, pointer: u64) -> bool {
        itanium::is_pure_handler(self, pointer)
    }

    /// False for a module that links nothing of C++. A static executable's names tell nothing.
    pub fn may_have_cxx(&self, module: &Module) -> bool {
        let Some(image) = module.image() else { return true };
        let is_static = module.is_executable && module.is_static();
        let mut signs = symbol::COMMON_MANGLED_STARTS.iter().chain(&SIGNS_OF_RUNTIME);
        is_static || signs.any(|sign| image.links_name_containing(sign))
    }

    /// What debug info says of a subobject's class.
    pub fn definition<'a>(&self, layout: &'a ClassLayout, index: usize) -> Option<&'a Definition> {
        definition::of_subobject(self, layout, index)
    }

    /// The size of an object, by debug info.
    pub fn size(&self, layout: &ClassLayout) -> Option<u64> {
        let definition = self.definition(layout, 0)?;
        if layout.construction.is_some() {
            // While a derived class is built, the base is not laid out as itself.
            return None;
        }
        Some(definition.class.size)
    }

    /// What a function that the subobject `owner` declares overrides.
    pub fn overrides(&self, group: &VtableGroup, owner: usize, function: &MemberName) -> Overrides {
        overrides::find(self, group, owner, function)
    }

    /// A module's debug info, unless it has none or the user asked for none.
    pub fn debug_info_of(&self, module: &Module) -> Option<Arc<dyn DebugInfo>> {
        let image = module.image()?;
        if self.space.no_debug_info {
            return None;
        }
        self.debug_info.of(image, symbol::member_name)
    }

    /// What has gone wrong so far in reading a module's debug info.
    pub fn debug_info_problems(&self, module: &Module) -> Vec<Problem> {
        match module.opened_image() {
            Some(image) => self.debug_info.problems(image),
            None => Vec::new(),
        }
    }
}
