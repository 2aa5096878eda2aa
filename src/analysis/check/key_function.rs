//! `missing_key_function`: a vtable is emitted where the class's first virtual function that is
//! neither inline nor pure is defined (Itanium ABI 5.2.3), so without that function there is none.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::inputs::{Input, Inputs, is_system_path};
use crate::abi::Definition;
use crate::abi::symbol::{class_of_metadata, is_mangled, member_name};
use crate::analysis::describe::source_line;
use crate::debuginfo::{ClassInfo, DebugInfo, Method, Reach};
use crate::image::{LinkSymbol, link_symbols};
use crate::names::{MemberName, stem};
use crate::report::defect::{Defect, NotChecked};
use crate::report::findings::{Finding, Findings};
use crate::runtime::library::is_runtime_class;

/// One input's C++ symbols.
struct FileSymbols<'a> {
    file: &'a Input,
    symbols: Vec<LinkSymbol>,
}

/// The symbol of a member function.
struct MemberSymbol<'a> {
    symbol: &'a LinkSymbol,
    name: MemberName,
}

pub fn check(inputs: &Inputs, report: &mut Findings) {
    let mut files = Vec::new();
    for file in &inputs.files {
        match link_symbols(&file.image, is_mangled) {
            Ok(symbols) => files.push(FileSymbols { file, symbols }),
            // Any vtable that seems to be missing could be in this file.
            Err(_) => return report.unchecked.push(NotChecked::DamagedSymbols(file.name())),
        }
    }

    let mut of_others = Vec::new();
    for name in classes_without_vtable(&files) {
        let members = member_symbols(&files, &name);
        let class = described(inputs, &name);
        let location =
            class.as_ref().and_then(|class| class.debug_info.class_location(class.class.id));
        if location.as_ref().is_some_and(|location| is_system_path(&location.file)) {
            continue;
        }

        // An inline function is weak, and is in every file that calls it.
        let has_own_code =
            members.iter().any(|member| member.symbol.is_defined && !member.symbol.is_weak);
        let is_own = has_own_code
            || location.as_ref().is_some_and(|location| is_own_source(inputs, &location.file));
        if !is_own {
            of_others.push(name);
            continue;
        }

        let candidates = class.map(|class| key_functions(&class, &members)).unwrap_or_default();
        report.findings.push(Finding {
            function: candidates.first().cloned(),
            source: location.map(source_line),
            ..Finding::new(&name, Defect::MissingKeyFunction { class: name.clone(), candidates })
        });
    }
    if !of_others.is_empty() {
        report.unchecked.push(NotChecked::ClassesOfOthers(of_others));
    }
}

/// The classes whose vtable or typeinfo some input needs, and none defines.
fn classes_without_vtable(files: &[FileSymbols]) -> BTreeSet<String> {
    let all = files.iter().flat_map(|file| &file.symbols);
    let defined: HashSet<_> =
        all.filter(|symbol| symbol.is_defined).map(|symbol| &symbol.name).collect();

    // An executable has been linked, so its libraries have whatever it lacks.
    let unlinked = files.iter().filter(|file| !file.file.image.is_executable());
    unlinked
        .flat_map(|file| &file.symbols)
        .filter(|symbol| !defined.contains(&symbol.name))
        .filter_map(|symbol| class_of_metadata(&symbol.name))
        // A template's vtable is missing only where `extern template` promises it from a library.
        .filter(|class| !is_runtime_class(class) && !class.contains('<'))
        .collect()
}

fn member_symbols<'a>(files: &'a [FileSymbols], class: &str) -> Vec<MemberSymbol<'a>> {
    // A mangled name spells its class out, so most symbols need no demangling.
    let class_stem = stem(class);
    let symbols = files.iter().flat_map(|file| &file.symbols);
    symbols
        .filter(|symbol| symbol.name.contains(class_stem))
        .filter_map(|symbol| Some(MemberSymbol { symbol, name: member_name(&symbol.name)? }))
        .filter(|member| member.name.scope() == class)
        .collect()
}

/// Compilers describe a class beside its vtable, so here there may be only a declaration.
fn described(inputs: &Inputs, name: &str) -> Option<Definition> {
    let in_any_input = |find: &dyn Fn(&dyn DebugInfo) -> Option<Arc<ClassInfo>>| {
        inputs.debug_infos().find_map(|debug_info| {
            Some(Definition { class: find(&**debug_info)?, debug_info: debug_info.clone() })
        })
    };
    in_any_input(&|debug_info| debug_info.class_anywhere(name, Reach::Everywhere))
        .or_else(|| in_any_input(&|debug_info| debug_info.declared_class(name)))
}

/// Whether this is a source file of the inputs, or the header that is named like one.
fn is_own_source(inputs: &Inputs, file: &str) -> bool {
    let mut sources = inputs.debug_infos().flat_map(|debug_info| debug_info.sources());
    sources.any(|source| Path::new(&source).file_stem() == Path::new(file).file_stem())
}

/// The functions that may be the key one, likeliest first. An inline function that nothing calls
/// has no symbol, just as one with no body; but one that is called and has none is not inline.
fn key_functions(class: &Definition, members: &[MemberSymbol]) -> Vec<String> {
    if class.class.is_partly_read {
        return Vec::new();
    }
    let is_defined = |name: &String| {
        members.iter().any(|member| member.symbol.is_defined && member.name.full == *name)
    };
    let is_called = |name: &String| members.iter().any(|member| member.name.full == *name);

    let methods = class.class.methods.iter().filter(|method| needs_body(method));
    let names = methods.filter_map(|method| Some(class.name_of(method)?.full));
    let undefined: Vec<_> = names.filter(|name| !is_defined(name)).collect();
    match undefined.iter().find(|name| is_called(name)) {
        Some(called) => vec![called.clone()],
        None => undefined,
    }
}

/// Whether it is a virtual function that somebody must write.
fn needs_body(method: &Method) -> bool {
    method.is_virtual
        && !method.is_pure
        && !method.is_implicit
        && !method.is_defaulted
        && !method.is_deleted
}
