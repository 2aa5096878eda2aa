//! The classic traps: in the classes of files, and between the modules of a process.

mod destructors;
mod hiding;
mod inputs;
mod key_function;
mod modules;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use inputs::Inputs;

use super::limits::limits;
use crate::abi::Program;
use crate::image::{Finder, Image, open_link_input};
use crate::report::findings::Findings;
use crate::report::{Limits, SCHEMA};

pub fn files(paths: &[PathBuf], finder: &Finder) -> Result<Findings> {
    let images =
        paths.iter().map(|path| open_link_input(path, finder)).collect::<Result<Vec<_>>>()?;
    Ok(classes(&images.concat(), finder.no_debug_info))
}

/// The classes of the program's own modules, and then all its modules against each other.
pub fn process(program: &Program) -> Findings {
    let own = program
        .space
        .modules()
        .iter()
        .filter(|it| it.is_executable || !inputs::is_system_path(&it.path().to_string_lossy()));
    let images: Vec<_> = own.filter_map(|module| module.image().cloned()).collect();
    let mut report = classes(&images, program.space.no_debug_info);
    // The loader has found every vtable, or the process would not run.
    report.findings.retain(|it| it.code != crate::report::findings::Code::MissingKeyFunction);
    modules::check(program, &mut report);
    let own_notes = std::mem::replace(&mut report.limits, limits(program)).notes;
    report.limits.notes.extend(own_notes);
    report
}

fn classes(images: &[Arc<Image>], no_debug_info: bool) -> Findings {
    let inputs = Inputs::read(images, no_debug_info);
    let mut report = Findings {
        schema: SCHEMA,
        findings: Vec::new(),
        classes: inputs.classes.len(),
        unchecked: Vec::new(),
        limits: Limits::default(),
    };
    report.findings.extend(destructors::check(&inputs));
    report.findings.extend(hiding::check(&inputs));
    // Each specialisation of a template repeats its mistake.
    let mut told = std::collections::HashSet::new();
    report.findings.retain(|it| {
        it.source.as_ref().is_none_or(|at| {
            told.insert((
                it.code,
                at.file.clone(),
                at.line,
                it.class.split('<').next().map(str::to_owned),
            ))
        })
    });
    report.unchecked = inputs.gaps();
    key_function::check(&inputs, &mut report);
    report.limits.notes = inputs
        .files
        .iter()
        .flat_map(|it| &it.debug_info)
        .flat_map(|it| it.problems())
        .map(crate::report::notes::Note::DebugInfo)
        .collect();
    report
}

/// "a, b, c and 2 more"
fn some_of(names: &[String]) -> String {
    match names {
        [_, _, _, _, _, ..] => format!("{} and {} more", names[..3].join(", "), names.len() - 3),
        [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
        _ => names.concat(),
    }
}
