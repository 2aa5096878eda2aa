//! What held an answer back: missing files, unreadable debug info, a dump that is cut short.

use crate::abi::Program;
use crate::image::Module;
use crate::report::notes::Note;
use crate::report::{Limits, MissingFile};

/// Covers every module whose file has been asked for since `program` was made. An analysis calls
/// it last, so that all the modules which its answer touched are among them.
pub fn limits(program: &Program) -> Limits {
    let missing_files = program.space.modules().iter().filter_map(missing_file).collect();
    Limits { missing_files, notes: notes(program) }
}

/// Those on the source come first, then those on its files, and then those on their debug info.
fn notes(program: &Program) -> Vec<Note> {
    let modules = program.space.modules();
    let caveats = program.space.debuggee().caveats();
    let mut notes: Vec<_> = caveats.into_iter().map(Note::Source).collect();
    if modules.is_empty() {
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
