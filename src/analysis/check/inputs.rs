//! The files that are checked, and the polymorphic classes that they define between them.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rayon::prelude::*;

use crate::abi::symbol::member_name;
use crate::abi::{Definition, MAX_SUBOBJECTS};
use crate::analysis::describe::source_line;
use crate::debuginfo::{self, BaseInfo, DebugInfo, EntryId};
use crate::image::{Image, Module};
use crate::names::is_internal;
use crate::report::SourceLine;
use crate::report::defect::NotChecked;
use crate::runtime::library::{is_runtime_class, is_standard_class};

/// The last is how clang records the way to its own headers.
const SYSTEM_DIRECTORIES: [&str; 6] =
    ["/usr/include/", "/usr/lib", "/usr/local/include/", "/lib/", "/lib64/", "/usr/bin/../"];
/// Where a compiler keeps the standard headers, wherever it is installed.
const STANDARD_HEADERS: &str = "/include/c++/";

pub struct Input {
    pub image: Arc<Image>,
    pub debug_info: Option<Arc<dyn DebugInfo>>,
}

impl Input {
    /// Whether it has none, or only some that is too damaged to give a single unit.
    fn lacks_debug_info(&self) -> bool {
        self.debug_info.as_ref().is_none_or(|debug_info| {
            !debug_info.problems().is_empty() && debug_info.sources().is_empty()
        })
    }

    pub fn name(&self) -> String {
        self.image.path().file_name().unwrap_or_default().display().to_string()
    }
}

pub struct Inputs {
    pub files: Vec<Input>,
    pub classes: BTreeMap<ClassKey, Definition>,
}

/// What makes two definitions one class.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct ClassKey {
    name: String,
    /// Where an internal class is declared, since other files can have one of the same name.
    file: Option<String>,
}

/// The direct and indirect bases of a class, each once.
pub struct Bases {
    pub described: Vec<Definition>,
    /// No base is only declared.
    pub are_all_described: bool,
    /// The class or one of these was only partly read, so a method that seems absent may not be.
    pub is_damaged: bool,
}

/// What is there belongs to the system or to an installed library, which the user does not fix.
pub fn is_system_path(path: &str) -> bool {
    SYSTEM_DIRECTORIES.iter().any(|directory| path.starts_with(directory))
        || path.contains(STANDARD_HEADERS)
}

pub fn is_system_module(module: &Module) -> bool {
    is_system_path(&module.path().to_string_lossy())
}

/// Where a class, or one of its methods, is declared.
pub fn source_of(class: &Definition, id: EntryId) -> Option<SourceLine> {
    class.debug_info.location(id).map(source_line)
}

impl Inputs {
    pub fn read(images: &[Arc<Image>], no_debug_info: bool) -> Self {
        let input = |image: &Arc<Image>| Input {
            image: image.clone(),
            debug_info: if no_debug_info { None } else { debuginfo::open(image, member_name) },
        };
        let files: Vec<_> = images.par_iter().map(input).collect();

        let mut classes = BTreeMap::new();
        for debug_info in files.iter().flat_map(|file| &file.debug_info) {
            for (name, id) in debug_info.polymorphic_classes() {
                let location = if is_internal(&name) { debug_info.location(id) } else { None };
                let key = ClassKey { name, file: location.map(|location| location.file) };
                if let Entry::Vacant(entry) = classes.entry(key)
                    && let Some(class) = debug_info.class(id)
                {
                    entry.insert(Definition { debug_info: debug_info.clone(), class });
                }
            }
        }
        Self { files, classes }
    }

    pub fn debug_infos(&self) -> impl Iterator<Item = &Arc<dyn DebugInfo>> {
        self.files.iter().flat_map(|file| &file.debug_info)
    }

    /// The classes that the user can change.
    pub fn own_classes(&self) -> impl Iterator<Item = &Definition> {
        self.classes.values().filter(|class| !is_system_class(class))
    }

    pub fn all_bases(&self, class: &Definition) -> Bases {
        self.bases_through(class, |_| true)
    }

    /// The bases to which anybody can convert a pointer.
    pub fn public_bases(&self, class: &Definition) -> Bases {
        self.bases_through(class, |base| base.is_public)
    }

    /// Which checks could not run, and on what.
    pub fn gaps(&self) -> Vec<NotChecked> {
        let mut gaps = Vec::new();

        let bare = self.files.iter().filter(|file| file.lacks_debug_info());
        let bare_names: Vec<_> = bare.map(Input::name).collect();
        if !bare_names.is_empty() {
            gaps.push(NotChecked::FilesWithoutDebugInfo(bare_names));
        }

        let mut only_declared = BTreeSet::new();
        for derived in self.own_classes() {
            for base in &derived.class.bases {
                if !is_standard_class(&base.name) && self.definition_of(derived, base).is_none() {
                    only_declared.insert(base.name.clone());
                }
            }
        }
        if !only_declared.is_empty() {
            gaps.push(NotChecked::DeclaredBases(only_declared.into_iter().collect()));
        }
        gaps
    }

    /// A base that its derived class's file only declares may be defined in another input.
    fn definition_of(&self, derived: &Definition, base: &BaseInfo) -> Option<Definition> {
        match derived.debug_info.class(base.id) {
            Some(class) => Some(Definition { debug_info: derived.debug_info.clone(), class }),
            None => self.classes.get(&ClassKey { name: base.name.clone(), file: None }).cloned(),
        }
    }

    fn bases_through(&self, class: &Definition, follows: fn(&BaseInfo) -> bool) -> Bases {
        // The list is its own queue, and starts with the class itself.
        let mut found = vec![class.clone()];
        let mut are_all_described = true;
        let mut next = 0;
        while next < found.len().min(MAX_SUBOBJECTS) {
            let derived = found[next].clone();
            for base in derived.class.bases.iter().filter(|base| follows(base)) {
                let Some(base) = self.definition_of(&derived, base) else {
                    are_all_described = false;
                    continue;
                };
                if found.iter().all(|known| known.class.name != base.class.name) {
                    found.push(base);
                }
            }
            next += 1;
        }
        let is_damaged = found.iter().any(|definition| definition.class.is_partly_read);
        Bases { described: found.split_off(1), are_all_described, is_damaged }
    }
}

fn is_system_class(definition: &Definition) -> bool {
    if is_runtime_class(&definition.class.name) {
        return true;
    }
    let location = definition.debug_info.location(definition.class.id);
    location.is_some_and(|location| is_system_path(&location.file))
}
