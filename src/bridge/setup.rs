//! `vtbl setup`: a marked block at the top of each debugger's init file.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use memchr::memmem::find;

use super::launch::DebuggerKind;

const BEGIN: &str = "# >>> vtbl setup >>>";
const END: &str = "# <<< vtbl setup <<<";

pub fn run(remove: bool) -> Result<String> {
    let home = std::env::home_dir().context("HOME is not set")?;
    let mut report = String::new();
    for host in [DebuggerKind::Gdb, DebuggerKind::Lldb] {
        let default = home.join(format!(".{}init", host.name()));
        let preferred = preferred_files(host, &home);
        let block = format!("{BEGIN}\n{}\n{END}\n", host.load_command()?);
        for path in preferred.iter().chain([&default]) {
            // gdb reads only the first file that exists. Which one lldb reads depends on its name.
            let is_read =
                host == DebuggerKind::Lldb || *path == *preferred.first().unwrap_or(&default);
            let wanted = if is_read && !remove { block.as_str() } else { "" };
            let changed = edit(path, wanted, *path == default)
                .with_context(|| format!("cannot update {}", path.display()))?;
            let outcome = match (changed, wanted.is_empty()) {
                (true, true) => "removed vtbl from",
                (true, false) => "added vtbl to",
                (false, false) => "vtbl is already in",
                (false, true) => continue,
            };
            report += &format!("{}: {outcome} {}\n", host.name(), path.display());
        }
    }
    Ok(if report.is_empty() { "vtbl was not set up.\n".into() } else { report })
}

/// Existing files that the debugger reads instead of its usual one.
fn preferred_files(host: DebuggerKind, home: &Path) -> Vec<PathBuf> {
    let config = std::env::var_os("XDG_CONFIG_HOME").filter(|it| !it.is_empty());
    let is_for_lldb = |path: &PathBuf| {
        let version = path.file_name().and_then(|it| it.to_str()?.strip_prefix(".lldbinit-lldb"));
        version.is_some_and(|it| it.chars().all(|c| c == '-' || c.is_ascii_digit()))
    };
    let files = match host {
        DebuggerKind::Gdb => {
            vec![config.map_or(home.join(".config"), PathBuf::from).join("gdb/gdbinit")]
        }
        DebuggerKind::Lldb => fs::read_dir(home)
            .into_iter()
            .flatten()
            .flatten()
            .map(|it| it.path())
            .filter(is_for_lldb)
            .collect(),
    };
    files.into_iter().filter(|path| path.is_file()).collect()
}

/// Makes `block` the file's only vtbl block, and says whether that changed anything.
fn edit(path: &Path, block: &str, may_delete: bool) -> Result<bool> {
    let old = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        other => other?,
    };
    let mut new = old.clone();
    let range = match find(&old, BEGIN.as_bytes()) {
        None => 0..0,
        Some(start) => {
            let length = find(&old[start..], END.as_bytes()).with_context(|| {
                format!("it has the line `{BEGIN}` but not `{END}`; remove the block by hand")
            })?;
            let end = start + length;
            start..memchr::memchr(b'\n', &old[end..]).map_or(old.len(), |rest| end + rest + 1)
        }
    };
    new.splice(range, block.bytes());
    if new == old {
        return Ok(false);
    }
    match path.canonicalize() {
        Ok(_) if new.is_empty() && may_delete && !path.is_symlink() => fs::remove_file(path)?,
        // Written beside the real file and renamed, so that a full disk loses nothing.
        Ok(real) => {
            let mut copy = tempfile::NamedTempFile::new_in(real.parent().unwrap_or(&real))?;
            copy.write_all(&new)?;
            copy.as_file().set_permissions(real.metadata()?.permissions())?;
            copy.persist(real)?;
        }
        Err(_) => fs::write(path, new)?,
    }
    Ok(true)
}
