//! Getting the embedded scripts into a debugger. Nothing is written to disk: one line of Python
//! asks this very binary for them, so the two always match.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

const CLIENT: &str = include_str!("../../scripts/vtbl_client.py");

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum DebuggerKind {
    Gdb,
    Lldb,
}

/// A Python string literal that neither debugger's command parser finds anything in.
fn literal(text: &str) -> String {
    let escape = |character: char| match character {
        '\\' | '"' | '`' | '$' => format!("\\x{:02x}", u32::from(character)),
        ' '..='~' => character.to_string(),
        _ => format!("\\U{:08x}", u32::from(character)),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

fn own_path() -> Result<String> {
    let path = std::env::current_exe().context("cannot find the vtbl binary")?;
    Ok(literal(path.to_str().context("the path of vtbl is not UTF-8; install it elsewhere")?))
}

impl DebuggerKind {
    pub fn name(self) -> &'static str {
        if self == Self::Gdb { "gdb" } else { "lldb" }
    }

    /// The debugger command that loads `vtbl`. It does nothing once the binary is gone.
    pub fn load_command(self) -> Result<String> {
        let (command, path) = (if self == Self::Gdb { "python" } else { "script" }, own_path()?);
        Ok(format!(
            r#"{command} import os, subprocess; exec(subprocess.check_output([{path}, "script", "{}"]) if os.path.isfile({path}) else "")"#,
            self.name()
        ))
    }

    pub fn script(self, usage: &str) -> Result<String> {
        let source = match self {
            Self::Gdb => include_str!("../../scripts/vtbl_gdb.py"),
            Self::Lldb => include_str!("../../scripts/vtbl_lldb.py"),
        };
        let (client, source, usage) = (literal(CLIENT), literal(source), literal(usage));
        Ok(format!(
            "def _load_vtbl(session):
    import sys, types
    for name, source in (('vtbl_client', {client}), ('vtbl_{}', {source})):
        module = sys.modules[name] = types.ModuleType(name)
        exec(compile(source, name + '.py', 'exec'), module.__dict__)
    module.register({}, {usage}, session)
_load_vtbl(globals())
del _load_vtbl
",
            self.name(),
            own_path()?
        ))
    }

    fn variable(self) -> String {
        format!("VTBL_{}", self.name().to_uppercase())
    }

    fn program(self) -> Option<PathBuf> {
        let chosen = std::env::var_os(self.variable()).filter(|it| !it.is_empty());
        let others = match self {
            Self::Gdb => vec!["gdb-multiarch".to_owned()],
            Self::Lldb => (14..40).rev().map(|version| format!("lldb-{version}")).collect(),
        };
        let mut names = [self.name().to_owned()].into_iter().chain(others);
        chosen.map(PathBuf::from).or_else(|| names.find_map(|name| which::which(name).ok()))
    }

    /// Returns only if it fails.
    pub fn become_debugger(self, arguments: impl Iterator<Item = OsString>) -> anyhow::Error {
        let (name, variable) = (self.name(), self.variable());
        let start = || -> Result<std::convert::Infallible> {
            let program = self.program().with_context(|| {
                format!("{name} is not on PATH; install it, or name it in {variable}")
            })?;
            let early = if self == Self::Gdb { "-iex" } else { "-O" };
            let error =
                Command::new(&program).arg(early).arg(self.load_command()?).args(arguments).exec();
            Err(error).with_context(|| {
                format!("cannot start {} (set {variable} to another)", program.display())
            })
        };
        let Err(error) = start();
        error
    }
}
