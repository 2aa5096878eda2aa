//! What held an answer back: missing files, unreadable debug info, a dump that is cut short.

use crate::abi::Program;
use crate::image::Module;
use crate::report::notes::Note;
use crate::report::{Limits, MissingFile};

/// Covers every module whose file has been asked for since `program` was made. An analysis calls
/// it last, so that all the modules which its answer touched are among them.
pub fn limits(program: &Program) -> Limits {
    limits_without(program, &[])
}

/// Like [`limits`], but says nothing of the modules at these bases.
pub(super) fn limits_without(program: &Program, unrelated: &[u64]) -> Limits {
    let all = program.space.modules().iter();
    let modules: Vec<_> = all.filter(|module| !unrelated.contains(&module.base())).collect();
    let missing_files = modules.iter().filter_map(|module| missing_file(module)).collect();
    Limits { missing_files, notes: notes(program, &modules) }
}

/// The bases of the modules whose file or debug info has been found wanting so far.
pub(super) fn wanting_modules(program: &Program) -> Vec<u64> {
    let is_wanting = |module: &&Module| {
        module.missing().is_some() || !program.debug_info_problems(module).is_empty()
    };
    program.space.modules().iter().filter(is_wanting).map(Module::base).collect()
}

/// Those on the source come first, then those on its files, and then those on their debug info.
fn notes(program: &Program, modules: &[&Module]) -> Vec<Note> {
    let caveats = program.space.caveats();
    let mut notes: Vec<_> = caveats.into_iter().map(Note::Source).collect();
    if program.space.modules().is_empty() {
        notes.push(Note::FilesNotListed);
    } else if !program.space.knows_modules {
        notes.push(Note::LibrariesNotListed);
    }

    for module in modules {
        if let Some(named) = module.rejected_exe() {
            notes.push(Note::ExecutablePassedOver {
                named: named.to_owned(),
                used: module.path().to_owned(),
            });
        }
    }
    for module in modules {
        notes.extend(program.debug_info_problems(module).into_iter().map(Note::DebugInfo));
    }
    notes
}

fn missing_file(module: &Module) -> Option<MissingFile> {
    Some(MissingFile {
        problem: module.missing()?.clone(),
        path: module.path().display().to_string(),
        build_id: module.build_id().map(hex::encode),
        is_executable: module.is_executable,
    })
}
