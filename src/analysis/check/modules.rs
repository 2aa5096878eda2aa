//! What only the modules of one process show together: `duplicate_typeinfo` and `vtable_mismatch`.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::some_of;
use crate::abi::{Program, VtablePrefix};
use crate::analysis::class::Catalog;
use crate::debuginfo::Reach;
use crate::image::Module;
use crate::names::is_internal;
use crate::report::findings::{Code, Finding, Findings};
use crate::runtime::library::{Library, is_libcxx_class};

pub fn check(program: &Program, report: &mut Findings) {
    let catalog = Catalog::of(program);
    let is_shared =
        |name: &String| !is_internal(name) && !name.starts_with("std::") && !name.starts_with("__");
    let names: BTreeSet<_> = catalog.names().filter(is_shared).collect();
    report.classes = report.classes.max(names.len());
    duplicate_typeinfo(program, &catalog, &names, report);

    // For each class, the vtables of it and of its derived classes, by module.
    let mut uses: BTreeMap<&String, BTreeMap<u64, (&Module, Vec<&VtablePrefix>)>> = BTreeMap::new();
    for (module, prefix) in &catalog.vtables {
        let classes =
            prefix.class.all_bases().into_iter().map(|it| &it.class).chain([&prefix.class]);
        for name in classes.filter_map(|class| names.get(class.name.as_ref()?)) {
            uses.entry(name)
                .or_default()
                .entry(module.base())
                .or_insert((module, Vec::new()))
                .1
                .push(prefix);
        }
    }
    // A module that only calls a class's functions tells its version through debug info alone.
    let own = program
        .space
        .modules()
        .iter()
        .filter(|it| !super::inputs::is_system_path(&it.path().to_string_lossy()));
    for module in own.filter(|it| program.debug_info_of(it).is_some()) {
        uses.values_mut()
            .for_each(|modules| _ = modules.entry(module.base()).or_insert((module, Vec::new())));
    }
    for (name, modules) in uses.iter().filter(|(_, modules)| modules.len() > 1) {
        let versions: Vec<_> = modules
            .values()
            .map(|(module, prefixes)| Version::of(program, name, module, prefixes))
            .collect();
        let mut pairs = versions.iter().flat_map(|a| versions.iter().map(move |b| (a, b)));
        if let Some(difference) = pairs.find_map(|(a, b)| a.difference(b)) {
            let message = format!(
                "Modules were built from different versions of {name}: {difference}. Rebuild them \
                 from the same header."
            );
            report.findings.push(Finding::new(Code::VtableMismatch, name, message));
        }
    }
}

/// What one module takes a class's first table to be.
struct Version {
    module: String,
    /// Its slots, where the module has the class's own vtable.
    count: Option<usize>,
    /// The slots that are known to be the class's own.
    own: BTreeMap<usize, String>,
    /// The slots of the tables that start with it, which may go on with a derived class's.
    extended: BTreeMap<usize, String>,
}

impl Version {
    fn of(program: &Program, class: &str, module: &Module, prefixes: &[&VtablePrefix]) -> Self {
        let mut version = Self {
            module: module.name(),
            count: None,
            own: BTreeMap::new(),
            extended: BTreeMap::new(),
        };
        let (own, derived): (Vec<&VtablePrefix>, Vec<&VtablePrefix>) =
            prefixes.iter().partition(|it| it.class.name.as_deref() == Some(class));
        for layout in own
            .into_iter()
            .chain(derived)
            .take(4)
            .filter_map(|prefix| program.layout(prefix, None).ok())
        {
            let group = program.group(&layout);
            let Some(index) =
                layout.subobjects.iter().position(|it| it.class.name.as_deref() == Some(class))
            else {
                continue;
            };
            let Some(table) = group
                .tables
                .iter()
                .find(|it| it.sharers.contains(&index) && group.is_dynamic[index] == Some(true))
            else {
                continue;
            };
            let named = table
                .slots
                .iter()
                .enumerate()
                .filter_map(|(at, slot)| Some((at, slot.function.as_ref()?.signature())));
            version.extended.extend(named.clone());
            if index == 0 {
                version.count = Some(table.slots.len())
                    .filter(|_| layout.prefix.symbol.is_some() || !group.is_abstract);
                version.own.extend(named);
            }
        }
        let debug_info = program
            .debug_info_of(module)
            .filter(|_| !super::inputs::is_system_path(&module.path().to_string_lossy()));
        if let Some((debug_info, class)) =
            debug_info.and_then(|it| Some((it.clone(), it.class_anywhere(class, Reach::Quick)?)))
        {
            let slots = class.methods.iter().filter_map(|it| {
                Some((it.slot? as usize, debug_info.method_name(&class, it)?.signature()))
            });
            version.own.extend(slots);
        }
        version
    }

    fn difference(&self, other: &Self) -> Option<String> {
        let (here, there) = (&self.module, &other.module);
        let in_prefix = self.extended.range(..self.count.or(other.count).unwrap_or(0));
        let clash = self.own.iter().chain(in_prefix).find_map(|(slot, own)| {
            let theirs = other
                .own
                .get(slot)
                .or(other.extended.get(slot))
                .filter(|it| *it != own && !std::ptr::eq(self, other))?;
            Some(format!("slot {slot} is {own} in {here}, but {theirs} in {there}"))
        });
        let lengths = self.count.zip(other.count).filter(|(own, theirs)| own != theirs);
        clash.or(lengths.map(|(own, theirs)| {
            format!("its vtable has {own} slots in {here}, but {theirs} in {there}")
        }))
    }
}

/// libstdc++ compares the text of two typeinfo names, and libc++abi their addresses.
fn duplicate_typeinfo(
    program: &Program,
    catalog: &Catalog,
    names: &BTreeSet<String>,
    report: &mut Findings,
) {
    let (space, arch) = (&program.space, program.space.arch());
    let typeinfos = catalog.vtables.iter().flat_map(|(_, it)| {
        it.class.all_bases().into_iter().map(|it| &it.class).chain([&it.class])
    });
    let kinds: HashSet<_> =
        typeinfos.filter_map(|class| space.pointer(class.typeinfo?).ok()).collect();
    let mut copies: BTreeMap<&String, BTreeMap<u64, String>> = BTreeMap::new();
    for module in space.modules() {
        for range in module.vtable_ranges() {
            let bytes = space.bytes(range.clone());
            let places = (range.start..)
                .step_by(arch.word as usize)
                .zip(arch.words(&bytes))
                .filter(|(_, word)| kinds.contains(word));
            for (typeinfo, _) in places {
                let name =
                    program.class_at(typeinfo).and_then(|class| names.get(class.name.as_ref()?));
                if let (Some(name), Ok(text)) = (name, space.pointer(typeinfo + arch.word)) {
                    copies.entry(name).or_default().entry(text).or_insert(module.name());
                }
            }
        }
    }
    let modules = kinds.iter().filter_map(|it| space.module_at(*it));
    let libraries: Vec<_> = modules.filter_map(|module| Library::of_file(&module.name())).collect();
    let compares_addresses = libraries.contains(&Library::Libcxx)
        || (libraries.is_empty() && catalog.names().any(|name| is_libcxx_class(&name)));
    for (name, modules) in
        copies.into_iter().filter(|(_, modules)| modules.len() > 1 && compares_addresses)
    {
        let message = format!(
            "{} each have their own typeinfo for {name}, and libc++ compares them by address, so \
             dynamic_cast and catch fail between them. Give the class default visibility and \
             export it from one module.",
            some_of(&Vec::from_iter(modules.into_values()))
        );
        report.findings.push(Finding::new(Code::DuplicateTypeinfo, name, message));
    }
}
