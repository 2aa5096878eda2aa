//! The files that are checked, and the polymorphic classes that they define between them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rayon::prelude::*;

use super::some_of;
use crate::abi::symbol::member_name;
use crate::abi::{Definition, MAX_SUBOBJECTS};
use crate::analysis::describe::source_line;
use crate::debuginfo::{BaseInfo, DebugInfo};
use crate::image::Image;
use crate::names::is_internal;
use crate::report::SourceLine;
use crate::runtime::library::is_runtime_class;

pub struct Input {
    pub image: Arc<Image>,
    pub debug_info: Option<Arc<dyn DebugInfo>>,
}

pub struct Inputs {
    pub files: Vec<Input>,
    /// By name; an internal class also by where it is declared.
    pub classes: BTreeMap<(String, String), Definition>,
}

/// What is there belongs to the system or to an installed library, which the user does not fix.
pub fn is_system_path(path: &str) -> bool {
    ["/usr/include/", "/usr/lib", "/usr/local/include/", "/lib/", "/lib64/", "/usr/bin/../"]
        .iter()
        .any(|it| path.starts_with(it))
        || path.contains("/include/c++/")
}

impl Inputs {
    pub fn read(images: &[Arc<Image>], no_debug_info: bool) -> Self {
        let input = |image: &Arc<Image>| Input {
            image: image.clone(),
            debug_info: (!no_debug_info)
                .then(|| crate::debuginfo::open(image, member_name))
                .flatten(),
        };
        let files: Vec<_> = images.par_iter().map(input).collect();
        let mut classes = BTreeMap::new();
        for debug_info in files.iter().flat_map(|file| &file.debug_info) {
            for (name, id) in debug_info.polymorphic_classes() {
                let place =
                    Some(&name).filter(|it| is_internal(it)).and_then(|_| debug_info.location(id));
                if let std::collections::btree_map::Entry::Vacant(entry) =
                    classes.entry((name, place.map(|it| it.file).unwrap_or_default()))
                {
                    debug_info.class(id).map(|class| {
                        entry.insert(Definition { debug_info: debug_info.clone(), class })
                    });
                }
            }
        }
        Self { files, classes }
    }

    /// The classes that the user can change.
    pub fn own_classes(&self) -> impl Iterator<Item = &Definition> {
        let is_system = |it: &Definition| {
            is_runtime_class(&it.class.name)
                || it.debug_info.location(it.class.id).is_some_and(|at| is_system_path(&at.file))
        };
        self.classes.values().filter(move |it| !is_system(it))
    }

    pub fn named(&self, name: &str) -> Option<&Definition> {
        self.classes.get(&(name.to_owned(), String::new()))
    }

    pub fn base(&self, derived: &Definition, base: &BaseInfo) -> Option<Definition> {
        let here = derived
            .debug_info
            .class(base.id)
            .map(|class| Definition { debug_info: derived.debug_info.clone(), class });
        here.or_else(|| self.named(&base.name).cloned())
    }

    /// All the bases that `follows` leads to, and whether every one of them is described.
    pub fn bases(
        &self,
        class: &Definition,
        follows: fn(&BaseInfo) -> bool,
    ) -> (Vec<Definition>, bool) {
        let (mut all, mut are_known, mut next) = (vec![class.clone()], true, 0);
        while let Some(derived) = all.get(next).filter(|_| next < MAX_SUBOBJECTS).cloned() {
            for base in derived.class.bases.iter().filter(|it| follows(it)) {
                let found = self.base(&derived, base);
                are_known &= found.is_some();
                all.extend(
                    found.filter(|new| all.iter().all(|it| it.class.name != new.class.name)),
                );
            }
            next += 1;
        }
        (all.split_off(1), are_known)
    }

    /// Which checks could not run, and on what.
    pub fn gaps(&self) -> Vec<String> {
        let bare = self.files.iter().filter(|it| it.debug_info.is_none());
        let bare: Vec<_> = bare
            .map(|it| it.image.path().file_name().unwrap_or_default().display().to_string())
            .collect();
        let mut declared = BTreeSet::new();
        for class in self.own_classes() {
            let missing = class
                .class
                .bases
                .iter()
                .filter(|it| !it.name.starts_with("std::") && self.base(class, it).is_none());
            declared.extend(missing.map(|base| base.name.clone()));
        }
        let checks = "non_virtual_destructor and hidden_virtual";
        let gaps = [
            (!bare.is_empty()).then(|| {
                format!("{checks} in {}, for lack of debug info; compile with -g.", some_of(&bare))
            }),
            (!declared.is_empty()).then(|| {
                format!(
                    "{checks} against the bases {}, which the debug info only declares; add their \
                     files, or compile with -fstandalone-debug (clang) or \
                     -femit-class-debug-always (g++).",
                    some_of(&Vec::from_iter(declared))
                )
            }),
        ];
        gaps.into_iter().flatten().collect()
    }
}

pub fn source_of(class: &Definition, id: crate::debuginfo::EntryId) -> Option<SourceLine> {
    class.debug_info.location(id).map(source_line)
}
