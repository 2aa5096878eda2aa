//! `vtbl serve`: running the commands that are typed in a debugger.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use serde::{Deserialize, Serialize};

use super::channel::{Ask, Channel};
use super::line;
use super::value::Value;
use crate::analysis::operand::Operand;
use crate::cli::args::{Cli, Command, usage_in_debugger, with_default_command};
use crate::cli::session::{Debugger, Session};
use crate::debuggee::LoadedModule;
use crate::debuggee::debugger::{self, Held};
use crate::image::{AddressSpace, Finder, open_unloaded};
use crate::render::text::escape_lines;

#[derive(Deserialize)]
struct Request {
    line: String,
    colour: bool,
}

#[derive(Serialize)]
struct Reply {
    text: String,
    is_error: bool,
}

#[derive(Deserialize)]
struct Program {
    executable: Option<String>,
    /// `None` before it runs.
    pid: Option<u32>,
    core: Option<PathBuf>,
    modules: Vec<Module>,
}

#[derive(Deserialize)]
struct Module {
    path: String,
    base: i128,
    debug_file: Option<String>,
}

pub fn run() -> Result<()> {
    let channel = Arc::new(Channel::on_standard_input()?);
    let session = Session { debugger: Some(&channel), ..Session::default() };
    while let Some(Request { line, colour }) = channel.receive()? {
        // Paths are relative to wherever the debugger's `cd` has gone.
        std::env::set_current_dir(format!("/proc/{}/cwd", std::os::unix::process::parent_id()))
            .ok();
        channel.send(&match answer(&session, &line) {
            Ok(text) if colour => Reply { text, is_error: false },
            Ok(text) => {
                Reply { text: anstream::adapter::strip_str(&text).to_string(), is_error: false }
            }
            Err(error) => Reply {
                text: format!("vtbl: {}", escape_lines(&format!("{error:#}"))),
                is_error: true,
            },
        })?;
    }
    Ok(())
}

fn answer(session: &Session, typed: &str) -> Result<String> {
    let words = line::words(typed);
    if words.is_empty() || ["help", "-h", "--help"].contains(&typed.trim()) {
        return Ok(usage_in_debugger());
    }
    let arguments =
        ["vtbl"].into_iter().chain(words.iter().map(String::as_str)).map(OsString::from);
    match Cli::try_parse_from(with_default_command(arguments.collect())).map(|cli| cli.command) {
        Ok(Command::Question(question)) => Ok(question.answer(session)?.text),
        Ok(_) => bail!(
            "`{0}` is a command for the shell; for a variable, type `vtbl show {0}`",
            words[0]
        ),
        Err(error) if error.use_stderr() => {
            bail!("{}", error.to_string().trim_start_matches("error: "))
        }
        Err(help) => Ok(help.render().ansi().to_string()),
    }
}

/// gdb marks a file on the remote side. One with the same build id may be here too.
fn local(path: &str) -> PathBuf {
    path.strip_prefix("target:").unwrap_or(path).into()
}

impl Debugger for Arc<Channel> {
    fn space(&self, finder: Finder) -> Result<AddressSpace> {
        let program: Program = self.ask(&Ask::Program)?;
        let Some(pid) = program.pid else {
            let path = program.executable.context("the debugger has no program; load one first")?;
            return open_unloaded(&local(&path), &finder, crate::abi::symbol::is_type_metadata);
        };
        let module = |it: &Module| {
            let (path, debug_file) = (local(&it.path), it.debug_file.as_deref().map(local));
            let base = u64::try_from(it.base).ok().filter(|_| it.path.contains('/'))?;
            Some(LoadedModule { path, base, debug_file, ..LoadedModule::default() })
        };
        let core = program.core.filter(|path| !path.as_os_str().is_empty());
        let modules = program.modules.iter().filter_map(module).collect();
        AddressSpace::new(debugger::open(self.clone(), Held { pid, core, modules })?, finder)
    }

    fn evaluate(&self, space: &AddressSpace, expression: &str) -> Result<Operand> {
        ensure!(
            !line::has_side_effects(expression),
            "`{expression}` would change the program, which vtbl never does"
        );
        let ask = |expression| self.ask::<Value>(&Ask::Evaluate { expression });
        // These would call an operator, but mean the same as the smart pointer alone.
        let without_call = || {
            let inner = expression.strip_suffix(".get()").or(expression.strip_suffix(".lock()"));
            ask(inner.or(expression.strip_prefix('*'))?).ok().filter(Value::is_smart_pointer)
        };
        let value = ask(expression).or_else(|error| without_call().ok_or(error));
        value.with_context(|| format!("cannot evaluate `{expression}`"))?.operand(space, expression)
    }
}
