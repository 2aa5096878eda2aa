//! A class and its bases, from RTTI or from debug info.

use std::sync::Arc;

use crate::abi::itanium::mangling::demangle_type;
use crate::debuginfo::Placement;
use crate::names::is_internal;

#[derive(Default)]
pub struct Class {
    /// `None` where the file that holds the name is missing, or folded vtables hide it.
    pub name: Option<String>,
    /// As typeinfo holds it, such as `4Pipe`.
    pub mangled: Option<String>,
    pub typeinfo: Option<u64>,
    /// Direct bases, in declaration order. `None` where nothing tells.
    pub bases: Option<Vec<Base>>,
}

pub struct Base {
    pub class: Arc<Class>,
    pub placement: Placement,
}

impl Class {
    pub(super) fn named(mangled: &str) -> Self {
        let name = Some(demangle_type(mangled).unwrap_or_else(|| mangled.to_owned()));
        Self { name, mangled: Some(mangled.to_owned()), ..Self::default() }
    }

    /// Modules can each have a copy of one class, and units can each have a class of one name.
    pub fn is(&self, other: &Self) -> bool {
        let may_be_twins = self.typeinfo.is_some() && self.name.as_deref().is_some_and(is_internal);
        std::ptr::eq(self, other)
            || (self.typeinfo.is_some() && self.typeinfo == other.typeinfo)
            || (self.name.is_some() && self.name == other.name && !may_be_twins)
    }

    /// The name, or what stands for it in prose.
    pub fn label(&self) -> String {
        match (&self.name, self.typeinfo) {
            (Some(name), _) => name.clone(),
            (None, Some(typeinfo)) => format!("<class with typeinfo at {typeinfo:#x}>"),
            (None, None) => "<unknown class>".into(),
        }
    }

    pub fn direct_bases(&self) -> &[Base] {
        self.bases.as_deref().unwrap_or_default()
    }

    /// Each direct or indirect base once.
    pub fn all_bases(&self) -> Vec<&Base> {
        let mut seen = rustc_hash::FxHashSet::default();
        let mut bases: Vec<&Base> = self.direct_bases().iter().collect();
        let mut next = 0;
        while let Some(&base) = bases.get(next) {
            if seen.insert(Arc::as_ptr(&base.class)) {
                bases.extend(base.class.direct_bases());
            }
            next += 1;
        }
        bases
    }

    /// Whether it is known to have virtual bases, or else may have for all that is known.
    pub fn may_have_virtual_bases(&self) -> bool {
        self.bases.is_none()
            || self.all_bases().iter().any(|base| {
                base.class.bases.is_none() || matches!(base.placement, Placement::Virtual { .. })
            })
    }
}
