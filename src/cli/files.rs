//! Files that are named with no option, as in `vtbl census ./program core`.
//!
//! A file's contents tell whether it is the dump or the program. A word that can as well be the
//! name of a variable or a class is taken for a file only in a shell, and only if no option says
//! what to read.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::options::SortedWords;
use super::typed::Place;
use crate::debuggee::dump::{FileKind, kind_of_file};

/// The files that these are given are their subject.
const COMMANDS_ON_FILES: [&str; 2] = ["check", "diff"];
/// It can answer from a program that has not run.
const COMMAND_WITHOUT_PROCESS: &str = "class";
const PATH_STARTS: [&str; 3] = ["/", "./", "../"];

pub fn move_to_options(
    command: &clap::Command,
    words: &mut SortedWords,
    place: Place,
) -> Result<()> {
    if COMMANDS_ON_FILES.contains(&command.get_name()) {
        return Ok(());
    }
    let needs_process = command.get_name() != COMMAND_WITHOUT_PROCESS;
    let has_source = |words: &SortedWords| {
        words.has("core") || words.has("pid") || (!needs_process && words.has("exe"))
    };
    let names_may_be_files = place == Place::Shell && !has_source(words);
    let takes_names = command.get_positionals().any(|argument| argument.get_id() != "dump");

    while let Some(position) =
        words.positionals.iter().position(|word| !takes_names || is_path(word, place))
    {
        let path = Path::new(&words.positionals[position]);
        let kind = kind_of_file(path).with_context(|| format!("cannot read {}", path.display()))?;
        take(words, position, kind)?;
    }
    if !names_may_be_files {
        return Ok(());
    }

    let names = names_needed(command);
    if !has_source(words) {
        take_named(words, FileKind::Dump, 0)?;
    }
    take_named(words, FileKind::Program, names)?;
    if !has_source(words) {
        // There is nothing else to read, so its reader may as well say what is wrong with it.
        let is_file = |word: &_| Path::new(word).is_file();
        if let Some(position) = words.positionals.iter().rposition(is_file)
            && words.positionals.len() > names
        {
            words.move_to_option(position, if needs_process { "core" } else { "exe" });
        }
    } else if words.positionals.len() > names {
        refuse_second_dump(words)?;
    }
    Ok(())
}

/// Whether a word cannot be a name or an expression.
fn is_path(word: &OsStr, place: Place) -> bool {
    let path = Path::new(word);
    let starts_as_path = PATH_STARTS.iter().any(|start| word.to_string_lossy().starts_with(start));
    match place {
        // There `count /size` is a division.
        Place::Debugger => starts_as_path && path.is_file(),
        Place::Shell => path.parent().is_some_and(|parent| starts_as_path || parent.is_dir()),
    }
}

/// How many words the command needs for itself. In `vtbl core server`, the last is a global even if
/// the program has that name too.
fn names_needed(command: &clap::Command) -> usize {
    match command.get_name() {
        // An object and a method.
        "call" => 2,
        _ => command.get_positionals().filter(|argument| argument.is_required_set()).count(),
    }
}

/// Takes the first word that names a file of this kind, if that leaves enough other words.
fn take_named(words: &mut SortedWords, kind: FileKind, others_needed: usize) -> Result<()> {
    let is_given = kind == FileKind::Program && words.has("exe");
    match position_of(words, kind) {
        Some(position) if !is_given && words.positionals.len() > others_needed => {
            take(words, position, kind)
        }
        _ => Ok(()),
    }
}

/// Most words name no file at all, and one that cannot be read stays a name.
fn position_of(words: &SortedWords, kind: FileKind) -> Option<usize> {
    let is_of_kind = |word: &_| kind_of_file(Path::new(word)).is_ok_and(|found| found == kind);
    words.positionals.iter().position(is_of_kind)
}

fn take(words: &mut SortedWords, position: usize, kind: FileKind) -> Result<()> {
    let name = words.positionals[position].display();
    let has_process = words.has("core") || words.has("pid");
    let option = match kind {
        FileKind::Program => {
            ensure!(!words.has("exe"), "{name} is a second program; for libraries, use --lib-dir");
            "exe"
        }
        FileKind::Other if has_process => bail!("{name} is neither a program nor a core dump"),
        // The reader of dumps says what is wrong with any other file.
        FileKind::Dump | FileKind::Other => {
            ensure!(
                !has_process,
                "{name} is a dump, but there is already a file or process to read"
            );
            "core"
        }
    };
    words.move_to_option(position, option);
    Ok(())
}

/// Otherwise `vtbl census core.old core` would count the classes that have "core" in their name.
fn refuse_second_dump(words: &SortedWords) -> Result<()> {
    let Some(position) = position_of(words, FileKind::Dump) else { return Ok(()) };
    bail!(
        "{} is a second dump; say which to read with --core, or compare them with `vtbl census \
         --since`",
        words.positionals[position].display()
    )
}
