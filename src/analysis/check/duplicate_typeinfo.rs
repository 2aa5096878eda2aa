//! `duplicate_typeinfo`: modules have copies of one typeinfo, and the runtime takes them for
//! different classes. libstdc++ compares the text of two typeinfo names, and libc++ their addresses.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::abi::Program;
use crate::analysis::catalog::{Catalog, Vtable};
use crate::image::{AddressSpace, Module};
use crate::report::defect::Defect;
use crate::report::findings::Finding;
use crate::runtime::library::{Library, is_libcxx_class};

/// For each copy of a class's typeinfo name, by its address, the first module that uses it.
type Copies = BTreeMap<u64, String>;

pub fn check(program: &Program, catalog: &Catalog, classes: &BTreeSet<String>) -> Vec<Finding> {
    let space = &program.space;
    let typeinfo_vptrs = typeinfo_vptrs(space, catalog);
    if !uses_libcxx(space, catalog, &typeinfo_vptrs) {
        return Vec::new();
    }

    let mut copies: BTreeMap<&String, Copies> = BTreeMap::new();
    for module in space.modules() {
        for typeinfo in constants_holding(space, module, &typeinfo_vptrs) {
            let class =
                program.class_at(typeinfo).and_then(|class| classes.get(class.name.as_ref()?));
            // The pointer to the name follows the vptr.
            let name_address = space.pointer(typeinfo + space.arch().word);
            if let (Some(class), Ok(name_address)) = (class, name_address) {
                copies.entry(class).or_default().entry(name_address).or_insert(module.name());
            }
        }
    }

    let mut findings = Vec::new();
    for (class, copies) in copies.into_iter().filter(|(_, copies)| copies.len() > 1) {
        let modules = copies.into_values().collect();
        findings
            .push(Finding::new(class, Defect::DuplicateTypeinfo { class: class.clone(), modules }));
    }
    findings
}

/// The words with which the known typeinfos start. They also find those that no vtable points at.
fn typeinfo_vptrs(space: &AddressSpace, catalog: &Catalog) -> HashSet<u64> {
    let typeinfos =
        catalog.vtables.iter().flat_map(Vtable::hierarchy).filter_map(|class| class.typeinfo);
    typeinfos.flat_map(|typeinfo| space.pointer(typeinfo)).collect()
}

/// Those vptrs point into the runtime. Where that is linked statically, its classes tell.
fn uses_libcxx(space: &AddressSpace, catalog: &Catalog, typeinfo_vptrs: &HashSet<u64>) -> bool {
    let modules = typeinfo_vptrs.iter().filter_map(|vptr| space.module_at(*vptr));
    let libraries: Vec<_> = modules.filter_map(|module| Library::of_file(&module.name())).collect();
    if libraries.is_empty() {
        catalog.names().any(|name| is_libcxx_class(&name))
    } else {
        libraries.contains(&Library::Libcxx)
    }
}

/// The addresses of a module's constant words that have one of these values.
fn constants_holding(space: &AddressSpace, module: &Module, values: &HashSet<u64>) -> Vec<u64> {
    let arch = space.arch();
    let mut found = Vec::new();
    for range in module.vtable_ranges() {
        let bytes = space.bytes(range.clone());
        for (address, word) in range.step_by(arch.word as usize).zip(arch.words(&bytes)) {
            if values.contains(&word) {
                found.push(address);
            }
        }
    }
    found
}
