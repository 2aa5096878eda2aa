//! `vtbl serve`: running the commands that are typed in a debugger.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use serde::{Deserialize, Serialize};

use super::channel::{Ask, Channel};
use super::line;
use super::value::Value;
use crate::analysis::operand::Operand;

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

/// The debugger in which a command was typed.
pub struct Debugger(Arc<Channel>);

/// Hands each typed line to `answer`, until the debugger has gone.
pub fn serve(answer: impl Fn(&Debugger, &str) -> Result<String>) -> Result<()> {
    let channel = Arc::new(Channel::on_standard_input()?);
    let debugger = Debugger(channel.clone());
    while let Some(Request { line, colour }) = channel.receive()? {
        // Paths are relative to wherever the debugger's `cd` has gone.
        std::env::set_current_dir(format!("/proc/{}/cwd", std::os::unix::process::parent_id()))
            .ok();
        channel.send(&match answer(&debugger, &line) {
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

/// gdb marks a file on the remote side. One with the same build id may be here too.
fn local(path: &str) -> PathBuf {
    path.strip_prefix("target:").unwrap_or(path).into()
}

impl Debugger {
    /// The address space of the program that it holds now.
    pub fn space(&self, finder: Finder) -> Result<AddressSpace> {
        let program: Program = self.0.ask(&Ask::Program)?;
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
        AddressSpace::new(debugger::open(self.0.clone(), Held { pid, core, modules })?, finder)
    }

    pub fn evaluate(&self, space: &AddressSpace, expression: &str) -> Result<Operand> {
        ensure!(
            !line::has_side_effects(expression),
            "`{expression}` would change the program, which vtbl never does"
        );
        let ask = |expression| self.0.ask::<Value>(&Ask::Evaluate { expression });
        // These would call an operator, but mean the same as the smart pointer alone.
        let without_call = || {
            let inner = expression.strip_suffix(".get()").or(expression.strip_suffix(".lock()"));
            ask(inner.or(expression.strip_prefix('*'))?).ok().filter(Value::is_smart_pointer)
        };
        let value = ask(expression).or_else(|error| without_call().ok_or(error));
        value.with_context(|| format!("cannot evaluate `{expression}`"))?.operand(space, expression)
    }
}
