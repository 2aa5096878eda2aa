//! Getting the embedded scripts into a debugger. Nothing is written to disk: one line of Python
//! asks this very binary for them, so the two always match.

use std::env;
use std::ffi::OsString;
use std::ops::Range;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use tracing::debug;

use crate::host::exec;

/// A script's module name, and its source.
macro_rules! script {
    ($name:literal) => {
        ($name, include_str!(concat!("../../scripts/", $name, ".py")))
    };
}

// Each imports only those before it, and the last registers the command.
const GDB_SCRIPTS: &[(&str, &str)] = &[
    script!("vtbl_client"),
    script!("vtbl_gdb_values"),
    script!("vtbl_gdb"),
    script!("vtbl_gdb_stops"),
    script!("vtbl_gdb_command"),
];
const LLDB_SCRIPTS: &[(&str, &str)] = &[
    script!("vtbl_client"),
    script!("vtbl_lldb_values"),
    script!("vtbl_lldb"),
    script!("vtbl_lldb_stops"),
    script!("vtbl_lldb_command"),
];

/// Debian and Ubuntu install lldb under a name such as `lldb-19`. These versions are looked for.
const LLDB_VERSIONS: Range<u32> = OLDEST_LLDB..40;

/// The oldest that the scripts work with.
const OLDEST_GDB: u32 = 10;
const OLDEST_LLDB: u32 = 13;
const OLDEST_PYTHON: &str = "3.7";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum DebuggerKind {
    Gdb,
    Lldb,
}

impl DebuggerKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gdb => "gdb",
            Self::Lldb => "lldb",
        }
    }

    /// The debugger command that loads `vtbl`. It does nothing once the binary is gone.
    ///
    /// Users' init files hold this line, so neither it nor `vtbl script` may change.
    pub(super) fn load_command(self) -> Result<String> {
        let run_python = match self {
            Self::Gdb => "python",
            Self::Lldb => "script",
        };
        let name = self.name();
        let path = own_path_literal()?;
        Ok(format!(
            r#"{run_python} import os, subprocess; exec(subprocess.check_output([{path}, "script", "{name}"]) if os.path.isfile({path}) else "")"#
        ))
    }

    /// The Python that the load command runs. It makes a module of each script, so that none of
    /// their names reaches the user's own session, and registers the command.
    pub fn script(self, usage: &str) -> Result<String> {
        let name = self.name();
        let path = own_path_literal()?;
        let usage = python_literal(usage);
        let scripts = match self {
            Self::Gdb => GDB_SCRIPTS,
            Self::Lldb => LLDB_SCRIPTS,
        };
        let as_pair =
            |(name, source): &(&str, &str)| format!("('{name}', {})", python_literal(source));
        let scripts = scripts.iter().map(as_pair).collect::<Vec<_>>().join(", ");
        let version = match self {
            Self::Gdb => "__import__('gdb').VERSION",
            // Apple's says `lldb-1500`, which passes.
            Self::Lldb => "__import__('lldb').SBDebugger.GetVersionString()",
        };
        let oldest = self.oldest_version();
        // This part must parse in any Python, and raise nothing: that would end an init file.
        Ok(format!(
            r"def _load_vtbl(session):
    import re, sys, types
    number = int((re.findall(r'(\d+)\.\d', {version}) + [{oldest}])[0])
    if number < {oldest}:
        sys.stderr.write('vtbl needs {name} {oldest} or later, and this is {name} %d.\n' % number)
        return
    if list(sys.version_info[:2]) < [int(part) for part in '{OLDEST_PYTHON}'.split('.')]:
        found = '%d.%d' % tuple(sys.version_info[:2])
        sys.stderr.write('vtbl needs Python {OLDEST_PYTHON} or later, and this {name} has %s.\n' % found)
        return
    for name, source in [{scripts}]:
        module = sys.modules[name] = types.ModuleType(name)
        eval(compile(source, name + '.py', 'exec'), module.__dict__)
    module.register({path}, {usage}, session)
_load_vtbl(globals())
del _load_vtbl
"
        ))
    }

    fn oldest_version(self) -> u32 {
        match self {
            Self::Gdb => OLDEST_GDB,
            Self::Lldb => OLDEST_LLDB,
        }
    }

    /// Whether it is a gdb that was built without Python, as Debian's `gdb-minimal` is. The load
    /// command fails there, and gdb then skips the rest of its init file. lldb goes on.
    pub(super) fn would_abandon_init_file(self) -> bool {
        let (Self::Gdb, Some(program)) = (self, self.find_program()) else { return false };
        match Command::new(&program).arg("--configuration").stdin(Stdio::null()).output() {
            Ok(output) => String::from_utf8_lossy(&output.stdout)
                .split_whitespace()
                .any(|option| option == "--without-python"),
            Err(error) => {
                debug!(?program, %error, "cannot ask gdb how it was built");
                false
            }
        }
    }

    /// Replaces this process with the debugger. Returns only if it fails.
    pub fn become_debugger(self, arguments: impl Iterator<Item = OsString>) -> anyhow::Error {
        let mut command = match self.command() {
            Ok(command) => command,
            Err(error) => return error,
        };
        debug!(program = ?command.get_program(), "starting the debugger");
        let error = exec::replace_with(command.args(arguments));

        let program = command.get_program().display();
        let variable = self.program_variable();
        anyhow::Error::new(error)
            .context(format!("cannot start {program} (set {variable} to another)"))
    }

    /// Starts the debugger, which loads `vtbl` before it reads any file.
    fn command(self) -> Result<Command> {
        let program = self.find_program().with_context(|| {
            let variable = self.program_variable();
            format!("{} is not on PATH; install it, or name it in {variable}", self.name())
        })?;
        let run_first = match self {
            Self::Gdb => "-iex",
            Self::Lldb => "-O",
        };
        let mut command = Command::new(program);
        command.arg(run_first).arg(self.load_command()?);
        Ok(command)
    }

    /// The environment variable in which the user can name the debugger's program.
    fn program_variable(self) -> &'static str {
        match self {
            Self::Gdb => "VTBL_GDB",
            Self::Lldb => "VTBL_LLDB",
        }
    }

    fn find_program(self) -> Option<PathBuf> {
        if let Some(chosen) = env::var_os(self.program_variable())
            && !chosen.is_empty()
        {
            return Some(chosen.into());
        }
        let mut names = vec![self.name().to_owned()];
        match self {
            Self::Gdb => names.push("gdb-multiarch".to_owned()),
            Self::Lldb => {
                names.extend(LLDB_VERSIONS.rev().map(|version| format!("lldb-{version}")))
            }
        }
        names.iter().find_map(|name| which::which(name).ok())
    }
}

fn own_path_literal() -> Result<String> {
    let path = env::current_exe().context("cannot find the vtbl binary")?;
    let path = path.to_str().context("the path of vtbl is not UTF-8; install it elsewhere")?;
    Ok(python_literal(path))
}

/// A Python string literal that neither debugger's command parser finds anything in.
fn python_literal(text: &str) -> String {
    let mut literal = String::from('"');
    for character in text.chars() {
        let code = u32::from(character);
        match character {
            '\\' | '"' | '`' | '$' => literal += &format!("\\x{code:02x}"),
            ' '..='~' => literal.push(character),
            _ => literal += &format!("\\U{code:08x}"),
        }
    }
    literal.push('"');
    literal
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_literal_holds_nothing_that_a_debugger_would_act_on() {
        assert_eq!(python_literal("a b\"`$\\\né"), r#""a b\x22\x60\x24\x5c\U0000000a\U000000e9""#);
    }
}
