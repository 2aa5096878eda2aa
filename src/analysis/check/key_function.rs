//! `missing_key_function`: a vtable is emitted where the class's first virtual function that is
//! neither inline nor pure is defined, so without that function there is none.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use super::inputs::{Inputs, is_system_path};
use super::some_of;
use crate::abi::Definition;
use crate::analysis::describe::source_line;
use crate::dwarf::{Die, Dwarf, Reach};
use crate::image::object_file::{LinkSymbol, link_symbols};
use crate::names::{MemberName, demangle_type, stem};
use crate::report::findings::{Code, Finding, Findings};

pub fn check(inputs: &Inputs, report: &mut Findings) {
    let symbols: Vec<_> =
        inputs.files.iter().map(|it| link_symbols(&it.image.elf).unwrap_or_default()).collect();
    let defined: HashSet<_> =
        symbols.iter().flatten().filter(|it| it.is_defined).map(|it| it.name.as_str()).collect();
    // An executable has been linked, so its libraries have whatever it lacks.
    let open = inputs
        .files
        .iter()
        .zip(&symbols)
        .filter(|(file, _)| !file.image.elf.is_executable())
        .flat_map(|(_, symbols)| symbols);
    let wanted = open.filter(|it| !defined.contains(it.name.as_str()));
    let missing = wanted.filter_map(|it| {
        demangle_type(it.name.strip_prefix("_ZTV").or(it.name.strip_prefix("_ZTI"))?)
    });
    let missing: BTreeSet<_> = missing
        .filter(|it| {
            !["std::", "__cxxabiv1::", "__gnu_cxx::"].iter().any(|own| it.starts_with(own))
        })
        .collect();
    let mut elsewhere = Vec::new();
    // A template's vtable is missing only where `extern template` promises it from a library.
    for name in missing.into_iter().filter(|it| !it.contains('<')) {
        let members: Vec<_> = symbols
            .iter()
            .flatten()
            .filter(|it| it.name.contains(stem(&name)))
            .filter_map(|it| Some((it, MemberName::from_symbol(&it.name)?)))
            .filter(|(_, it)| it.scope() == name)
            .collect();
        let dwarfs = || inputs.files.iter().flat_map(|it| &it.dwarf);
        let definition = dwarfs().find_map(|dwarf| {
            Some(Definition {
                dwarf: dwarf.clone(),
                class: dwarf.class_anywhere(&name, Reach::Everywhere)?,
            })
        });
        let declared = definition
            .as_ref()
            .map(|it| (&it.dwarf, it.class.die.clone()))
            .or_else(|| dwarfs().find_map(|it| Some((it, it.declaration(&name)?))));
        let location = declared.as_ref().and_then(|(dwarf, die)| dwarf.class_location(die));
        if location.as_ref().is_some_and(|it| is_system_path(&it.file)) {
            continue;
        }
        let has_own_code = members.iter().any(|(symbol, _)| symbol.is_defined && !symbol.is_weak);
        if !has_own_code
            && !declared.is_some_and(|(dwarf, die)| is_in_own_source(inputs, dwarf, &die))
        {
            elsewhere.push(name);
            continue;
        }
        let function = key_function(definition.as_ref(), &members);
        let remedy = match &function {
            Some(function) => format!("Define {function}, or make it pure."),
            None => "Define its first virtual function that is neither inline nor pure; the debug info does not list them (g++ does with -femit-class-debug-always, and clang with -fstandalone-debug).".into(),
        };
        let message = format!(
            "No input has the vtable of {name}, so linking fails with \"undefined reference to vtable for {name}\". {remedy}"
        );
        report.findings.push(Finding {
            function,
            source: location.map(source_line),
            ..Finding::new(Code::MissingKeyFunction, &name, message)
        });
    }
    if !elsewhere.is_empty() {
        report.unchecked.push(format!(
            "missing_key_function for {}, which a library that is not among the inputs may define.",
            some_of(&elsewhere)
        ));
    }
}

/// Whether the class is declared in a source file of the inputs, or in the header named like one.
fn is_in_own_source(inputs: &Inputs, dwarf: &Dwarf, class: &Die) -> bool {
    let Some(declared) = dwarf.class_location(class) else { return false };
    let mut sources = inputs.files.iter().flat_map(|it| &it.dwarf).flat_map(|it| it.sources());
    sources.any(|source| Path::new(&source).file_stem() == Path::new(&declared.file).file_stem())
}

/// The first virtual function that no input defines.
fn key_function(
    class: Option<&Definition>,
    symbols: &[(&LinkSymbol, MemberName)],
) -> Option<String> {
    let class = class?;
    let is_defined = |name: &MemberName| {
        symbols.iter().any(|(symbol, it)| symbol.is_defined && it.full == name.full)
    };
    let candidates = class.class.methods.iter().filter(|it| {
        it.is_virtual && !it.is_pure && !it.is_implicit && !it.is_defaulted && !it.is_deleted
    });
    let undefined: Vec<_> = candidates
        .filter_map(|it| Some((it, class.name_of(it)?)))
        .filter(|(_, name)| !is_defined(name))
        .collect();
    // An inline function that nothing calls has no symbol either; one that is called and has none
    // cannot be inline.
    let is_wanted = |name: &MemberName| symbols.iter().any(|(_, it)| it.full == name.full);
    let is_doubtful = |(method, name): &&(&crate::dwarf::Method, MemberName)| {
        method.is_destructor() && !is_wanted(name)
    };
    undefined
        .iter()
        .find(|it| !is_doubtful(it))
        .or(undefined.first())
        .map(|(_, name)| name.full.clone())
}
