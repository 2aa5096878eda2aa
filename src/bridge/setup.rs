//! `vtbl setup`: a marked block at the top of each debugger's init file.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use memchr::memchr;
use memchr::memmem::find;
use tracing::debug;

use super::launch::DebuggerKind;
use crate::host::rewrite;

const BEGIN: &str = "# >>> vtbl setup >>>";
const END: &str = "# <<< vtbl setup <<<";

/// A file that a debugger may read when it starts.
struct InitFile {
    path: PathBuf,
    /// Whether the debugger does read it, and it should so have the block.
    is_read: bool,
    /// Whether it is the one that `setup` creates, and so may delete once it is empty.
    is_default: bool,
}

enum Change {
    Added,
    Removed,
    AlreadyThere,
}

impl Change {
    /// What stands before the file's path.
    fn words(&self) -> &'static str {
        match self {
            Self::Added => "added vtbl to",
            Self::Removed => "removed vtbl from",
            Self::AlreadyThere => "vtbl is already in",
        }
    }
}

/// Adds or removes the block for both debuggers, and returns what to tell the user.
pub fn run(remove: bool) -> Result<String> {
    let home = env::home_dir().context("HOME is not set")?;
    let mut report = String::new();
    for debugger in [DebuggerKind::Gdb, DebuggerKind::Lldb] {
        let block = format!("{BEGIN}\n{}\n{END}\n", debugger.load_command()?);
        let is_refused = !remove && debugger.would_abandon_init_file();
        if is_refused {
            report +=
                "gdb: not set up, as it has no Python; install a full gdb and run this again\n";
        }
        for file in init_files(debugger, &home) {
            let path = file.path.display();
            let is_wanted = file.is_read && !remove && !is_refused;
            let wanted = if is_wanted { Some(block.as_str()) } else { None };
            let change = file.set_block(wanted).with_context(|| format!("cannot update {path}"))?;
            if let Some(change) = change {
                report += &format!("{}: {} {path}\n", debugger.name(), change.words());
            }
        }
    }
    if report.is_empty() {
        report += "vtbl was not set up.\n";
    }
    Ok(report)
}

/// The files that exist and that the debugger prefers, and then its default one.
fn init_files(debugger: DebuggerKind, home: &Path) -> Vec<InitFile> {
    let mut preferred = match debugger {
        DebuggerKind::Gdb => vec![config_directory(home).join("gdb/gdbinit")],
        DebuggerKind::Lldb => files_for_named_lldbs(home),
    };
    preferred.retain(|path| path.is_file());

    // gdb reads only the first file that exists. Which one lldb reads depends on its name.
    let default = InitFile {
        path: home.join(format!(".{}init", debugger.name())),
        is_read: debugger == DebuggerKind::Lldb || preferred.is_empty(),
        is_default: true,
    };
    let mut files: Vec<_> = preferred
        .into_iter()
        .map(|path| InitFile { path, is_read: true, is_default: false })
        .collect();
    files.push(default);
    files
}

fn config_directory(home: &Path) -> PathBuf {
    match env::var_os("XDG_CONFIG_HOME") {
        Some(directory) if !directory.is_empty() => directory.into(),
        _ => home.join(".config"),
    }
}

/// An lldb that is started as `lldb-19` reads `.lldbinit-lldb-19` if there is one.
fn files_for_named_lldbs(home: &Path) -> Vec<PathBuf> {
    let entries = match fs::read_dir(home) {
        Ok(entries) => entries.flatten(),
        Err(error) => {
            debug!(?home, %error, "cannot look for lldb's other init files");
            return Vec::new();
        }
    };
    entries
        .filter(|entry| is_for_named_lldb(&entry.file_name()))
        .map(|entry| entry.path())
        .collect()
}

fn is_for_named_lldb(file_name: &OsStr) -> bool {
    let Some(name) = file_name.to_str() else { return false };
    let Some(version) = name.strip_prefix(".lldbinit-lldb") else { return false };
    version.chars().all(|character| character == '-' || character.is_ascii_digit())
}

impl InitFile {
    /// Gives the file this block, or none. Returns `None` if it had none and is to have none.
    fn set_block(&self, block: Option<&str>) -> Result<Option<Change>> {
        let old = match fs::read(&self.path) {
            Ok(contents) => contents,
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            Err(error) => return Err(error.into()),
        };
        let mut new = old.clone();
        new.splice(place_of_block(&old)?, block.unwrap_or_default().bytes());

        if new == old {
            return Ok(if block.is_some() { Some(Change::AlreadyThere) } else { None });
        }
        self.write(&old, &new)?;
        Ok(Some(if block.is_some() { Change::Added } else { Change::Removed }))
    }

    fn write(&self, old: &[u8], new: &[u8]) -> Result<()> {
        if !self.path.exists() {
            return Ok(rewrite::create(&self.path, new)?);
        }
        // A link into a folder of dotfiles must stay a link.
        if new.is_empty() && self.is_default && !rewrite::is_linked(&self.path)? {
            return Ok(fs::remove_file(&self.path)?);
        }
        Ok(rewrite::in_place(&self.path, old, new)?)
    }
}

/// Where the block is, with its last newline. Without one, the empty place at the top.
fn place_of_block(contents: &[u8]) -> Result<Range<usize>> {
    let Some(start) = find(contents, BEGIN.as_bytes()) else { return Ok(0..0) };
    let distance = find(&contents[start..], END.as_bytes()).with_context(|| {
        format!("it has the line `{BEGIN}` but not `{END}`; remove the block by hand")
    })?;
    let last_line = start + distance;
    let end = match memchr(b'\n', &contents[last_line..]) {
        Some(length) => last_line + length + 1,
        None => contents.len(),
    };
    Ok(start..end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_block_is_found_among_the_users_own_lines() {
        let block = format!("{BEGIN}\nload\n{END}\r\n");
        let contents = format!("before\n{block}after\n");
        assert_eq!(contents[place_of_block(contents.as_bytes()).unwrap()], block);
    }

    #[test]
    fn a_block_without_an_end_is_left_to_the_user() {
        assert!(place_of_block(format!("{BEGIN}\nthe user's own\n").as_bytes()).is_err());
    }
}
