//! A class and its bases, from RTTI or from debug info.

use std::sync::Arc;

use rustc_hash::FxHashSet;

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

impl Base {
    pub(super) fn is_virtual(&self) -> bool {
        matches!(self.placement, Placement::Virtual { .. })
    }
}

impl Class {
    /// Whether the two are one class of the source.
    pub fn is(&self, other: &Self) -> bool {
        if std::ptr::eq(self, other) {
            return true;
        }
        if self.typeinfo.is_some() && self.typeinfo == other.typeinfo {
            return true;
        }

        // Modules can each have a copy of one class's typeinfo, so the name decides. But units can
        // each have an internal class of one name, and then only the typeinfo tells them apart.
        let Some(name) = &self.name else { return false };
        self.name == other.name && !(self.typeinfo.is_some() && is_internal(name))
    }

    /// The name, or what stands for it in prose.
    pub fn label(&self) -> String {
        match (&self.name, self.typeinfo) {
            (Some(name), _) => name.clone(),
            (None, Some(typeinfo)) => format!("<class with typeinfo at {typeinfo:#x}>"),
            (None, None) => "<unknown class>".into(),
        }
    }

    /// Those that are known.
    pub fn direct_bases(&self) -> &[Base] {
        self.bases.as_deref().unwrap_or_default()
    }

    /// The direct bases of this class and of each class that it derives from, breadth first.
    pub fn all_bases(&self) -> Vec<&Base> {
        let mut expanded = FxHashSet::default();
        let mut bases: Vec<&Base> = self.direct_bases().iter().collect();
        let mut next = 0;
        while let Some(&base) = bases.get(next) {
            if expanded.insert(Arc::as_ptr(&base.class)) {
                bases.extend(base.class.direct_bases());
            }
            next += 1;
        }
        bases
    }

    /// Whether it has virtual bases, or some part of its hierarchy is unknown.
    pub fn may_have_virtual_bases(&self) -> bool {
        self.bases.is_none()
            || self.all_bases().iter().any(|base| base.is_virtual() || base.class.bases.is_none())
    }
}
