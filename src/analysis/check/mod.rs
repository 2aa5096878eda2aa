//! The classic traps: in the classes of files, and between the modules of a process.

mod destructors;
mod duplicate_typeinfo;
mod hiding;
mod inputs;
mod key_function;
mod vtable_mismatch;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use inputs::{Inputs, is_system_module};

use super::catalog::Catalog;
use super::limits::limits;
use crate::abi::Program;
use crate::image::Image;
use crate::names::is_internal;
use crate::report::findings::{Code, Finding, Findings};
use crate::report::notes::Note;
use crate::report::{Limits, SCHEMA};
use crate::runtime::library::{is_reserved_name, is_standard_class};

/// Checks object files, libraries and executables together, as a linker would take them.
pub fn files(images: &[Arc<Image>], no_debug_info: bool) -> Findings {
    let inputs = Inputs::read(images, no_debug_info);
    let mut findings = destructors::check(&inputs);
    findings.extend(hiding::check(&inputs));
    keep_one_for_each_template(&mut findings);

    let mut report = Findings {
        schema: SCHEMA,
        findings,
        classes: inputs.classes.len(),
        unchecked: inputs.gaps(),
        limits: Limits::default(),
    };
    key_function::check(&inputs, &mut report);
    let problems = inputs.debug_infos().flat_map(|debug_info| debug_info.problems());
    report.limits.notes = problems.map(Note::DebugInfo).collect();
    report
}

/// Checks the classes of the program's own modules, and then all its modules against each other.
pub fn process(program: &Program) -> Findings {
    let modules = program.space.modules().iter();
    let own = modules.filter(|module| module.is_executable || !is_system_module(module));
    let images: Vec<_> = own.filter_map(|module| module.image().cloned()).collect();
    let mut report = files(&images, program.space.no_debug_info);
    // The loader has found every vtable, or the process would not run.
    report.findings.retain(|finding| finding.code != Code::MissingKeyFunction);

    let catalog = Catalog::of(program);
    let shared: BTreeSet<_> = catalog.names().filter(|name| may_be_shared(name)).collect();
    report.classes = report.classes.max(shared.len());
    report.findings.extend(duplicate_typeinfo::check(program, &catalog, &shared));
    report.findings.extend(vtable_mismatch::check(program, &catalog, &shared));

    let notes_on_files = std::mem::replace(&mut report.limits, limits(program)).notes;
    report.limits.notes.extend(notes_on_files);
    report
}

/// Whether this is a class of the user's that several modules can have in common.
fn may_be_shared(class: &str) -> bool {
    !is_internal(class) && !is_standard_class(class) && !is_reserved_name(class)
}

/// Each specialisation of a template repeats its mistake, on the same line.
fn keep_one_for_each_template(findings: &mut Vec<Finding>) {
    let mut told = HashSet::new();
    findings.retain(|finding| {
        let Some(source) = &finding.source else { return true };
        let template = finding.class.split('<').next().map(str::to_owned);
        told.insert((finding.code, source.file.clone(), source.line, template))
    });
}
