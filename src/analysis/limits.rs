//! What held an answer back: missing files, unreadable debug info, a dump that is cut short.

use crate::abi::Program;
use crate::image::{Missing, Module};
use crate::report::{Limits, MissingFile};

/// Covers the modules that the answer has touched, so it is called last.
pub fn limits(program: &Program) -> Limits {
    let modules = program.space.modules();
    let mut notes = program.space.debuggee().caveats();
    if modules.is_empty() {
        notes.push("The dump does not list its files; pass the executable with --exe.".into());
    } else if !program.space.knows_modules {
        notes.push("The dump does not say which libraries were loaded.".into());
    }
    let rejected = modules
        .iter()
        .filter_map(|module| Some((module.rejected_exe()?.display(), module.path().display())));
    notes.extend(
        rejected
            .map(|(named, used)| format!("{named} is another build, so {used} was read instead.")),
    );
    notes.extend(modules.iter().flat_map(|module| program.dwarf_problems(module)));
    Limits { missing_files: modules.iter().filter_map(missing_file).collect(), notes }
}

fn missing_file(module: &Module) -> Option<MissingFile> {
    let problem = match module.missing()? {
        Missing::NotFound => "was not found".into(),
        Missing::Mismatched { path, build_id } => {
            let id =
                build_id.as_ref().map(|id| format!(" ({})", hex::encode(id))).unwrap_or_default();
            format!("is needed, but {} is another build{id}", path.display())
        }
        Missing::Unreadable { path, reason } => {
            format!("cannot be read from {}: {reason}", path.display())
        }
    };
    Some(MissingFile {
        path: module.path().display().to_string(),
        build_id: module.build_id().map(hex::encode),
        is_executable: module.is_executable,
        problem,
    })
}
