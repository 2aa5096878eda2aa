//! `missing_key_function`: a vtable is emitted where the class's first virtual function that is
//! neither inline nor pure is defined, so without that function there is none.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::inputs::{Inputs, is_system_path};
use super::some_of;
use crate::abi::Definition;
use crate::analysis::describe::source_line;
use crate::debuginfo::{ClassInfo, DebugInfo, Reach};
use crate::image::{LinkSymbol, link_symbols};
use crate::names::{MemberName, stem};

use crate::abi::symbol::class_of_metadata;
use crate::abi::symbol::is_mangled;
use crate::abi::symbol::member_name;
use crate::report::findings::{Code, Finding, Findings};
use crate::runtime::library::is_runtime_class;

pub fn check(inputs: &Inputs, report: &mut Findings) {
    let symbols: Vec<_> = inputs
        .files
        .iter()
        .map(|it| link_symbols(&it.image, is_mangled).unwrap_or_default())
        .collect();
    let defined: HashSet<_> =
        symbols.iter().flatten().filter(|it| it.is_defined).map(|it| it.name.as_str()).collect();
    // An executable has been linked, so its libraries have whatever it lacks.
    let open = inputs
        .files
        .iter()
        .zip(&symbols)
        .filter(|(file, _)| !file.image.is_executable())
        .flat_map(|(_, symbols)| symbols);
    let wanted = open.filter(|it| !defined.contains(it.name.as_str()));
    let missing = wanted.filter_map(|it| class_of_metadata(&it.name));
    let missing: BTreeSet<_> = missing.filter(|it| !is_runtime_class(it)).collect();
    let mut elsewhere = Vec::new();
    // A template's vtable is missing only where `extern template` promises it from a library.
    for name in missing.into_iter().filter(|it| !it.contains('<')) {
        let members: Vec<_> = symbols
            .iter()
            .flatten()
            .filter(|it| it.name.contains(stem(&name)))
            .filter_map(|it| Some((it, member_name(&it.name)?)))
            .filter(|(_, it)| it.scope() == name)
            .collect();
        let debug_infos = || inputs.files.iter().flat_map(|it| &it.debug_info);
        let found = |read: &dyn Fn(&dyn DebugInfo) -> Option<Arc<ClassInfo>>| {
            debug_infos().find_map(|debug_info| {
                Some(Definition { debug_info: debug_info.clone(), class: read(&**debug_info)? })
            })
        };
        let class = found(&|it| it.class_anywhere(&name, Reach::Everywhere))
            .or_else(|| found(&|it| it.declared_class(&name)));
        let location = class.as_ref().and_then(|it| it.debug_info.class_location(it.class.id));
        if location.as_ref().is_some_and(|it| is_system_path(&it.file)) {
            continue;
        }
        let has_own_code = members.iter().any(|(symbol, _)| symbol.is_defined && !symbol.is_weak);
        if !has_own_code && !location.as_ref().is_some_and(|it| is_own_source(inputs, &it.file)) {
            elsewhere.push(name);
            continue;
        }
        let candidates = class.map(|class| key_functions(&class, &members)).unwrap_or_default();
        let remedy = match &candidates[..] {
            [] => "Define its first virtual function that is neither inline nor pure; with -g \
                   (clang: -fstandalone-debug) it is named here."
                .into(),
            [only] => format!("Define {only}, or make it pure."),
            [first, rest @ ..] => format!(
                "Define {first}, or make it pure. (If it has an inline body, the missing one is \
                 {}.)",
                some_of(rest).replace(" and ", " or ")
            ),
        };
        let function = candidates.into_iter().next();
        let message = format!(
            "No input has the vtable of {name}, so linking fails with \"undefined reference to \
             vtable for {name}\". {remedy}"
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

/// Whether this is a source file of the inputs, or the header that is named like one.
fn is_own_source(inputs: &Inputs, file: &str) -> bool {
    let mut sources = inputs.files.iter().flat_map(|it| &it.debug_info).flat_map(|it| it.sources());
    sources.any(|source| Path::new(&source).file_stem() == Path::new(file).file_stem())
}

/// The functions that may be the key one, likeliest first. An inline function that nothing calls
/// has no symbol, just as one with no body; but one that is called and has none is not inline.
fn key_functions(class: &Definition, symbols: &[(&LinkSymbol, MemberName)]) -> Vec<String> {
    let has_symbol = |name: &String, is_defined| {
        symbols.iter().any(|(symbol, it)| symbol.is_defined == is_defined && it.full == *name)
    };
    let methods = class.class.methods.iter().filter(|it| {
        it.is_virtual && !it.is_pure && !it.is_implicit && !it.is_defaulted && !it.is_deleted
    });
    let mut names: Vec<_> = methods
        .filter_map(|it| Some(class.name_of(it)?.full))
        .filter(|it| !has_symbol(it, true))
        .collect();
    match names.iter().position(|it| has_symbol(it, false)) {
        Some(wanted) => vec![names.swap_remove(wanted)],
        None => names,
    }
}
