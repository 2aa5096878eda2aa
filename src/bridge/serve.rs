//! `vtbl serve`: running the commands that are typed in a debugger.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tracing::debug;

use super::channel::{Channel, Question};
use super::line;
use super::value::Value;
use crate::abi::symbol::is_type_metadata;
use crate::analysis::operand::Operand;
use crate::debuggee::LoadedModule;
use crate::debuggee::debugger::{self, HeldProgram};
use crate::host::process::enter_parents_directory;
use crate::image::{AddressSpace, Finder, open_unloaded};
use crate::render::escape::escape_lines;

/// A command that the user typed.
#[derive(Deserialize)]
struct Request {
    line: String,
    colour: bool,
}

/// What the debugger is to print.
#[derive(Serialize)]
struct Reply {
    text: String,
    is_error: bool,
}

impl Request {
    fn reply(&self, outcome: Result<String>) -> Reply {
        match outcome {
            Ok(text) if self.colour => Reply { text, is_error: false },
            Ok(text) => {
                let text = anstream::adapter::strip_str(&text).to_string();
                Reply { text, is_error: false }
            }
            Err(error) => {
                let text = format!("vtbl: {}", escape_lines(&format!("{error:#}")));
                Reply { text, is_error: true }
            }
        }
    }
}

/// Hands each typed line to `answer`, until the debugger has gone.
pub fn serve(answer: impl Fn(&Debugger, &str) -> Result<String>) -> Result<()> {
    let debugger = Debugger { channel: Arc::new(Channel::on_standard_input()?) };
    while let Some(request) = debugger.channel.receive::<Request>()? {
        debug!(line = ?request.line, "the debugger sent a command");
        // Paths are relative to wherever the debugger's `cd` has gone.
        if let Err(error) = enter_parents_directory() {
            debug!(%error, "cannot follow the debugger to its directory");
        }
        let outcome = answer(&debugger, &request.line);
        debugger.channel.send(&request.reply(outcome))?;
    }
    Ok(())
}

/// The debugger's program, as the script describes it.
#[derive(Deserialize)]
struct ProgramState {
    executable: Option<String>,
    /// `None` before it runs.
    pid: Option<u32>,
    core: Option<PathBuf>,
    modules: Vec<ListedModule>,
}

#[derive(Deserialize)]
struct ListedModule {
    path: String,
    /// gdb's script works it out by subtraction, which is negative for a file that is not loaded.
    base: i128,
    debug_file: Option<String>,
}

impl ListedModule {
    /// `None` for one that is not loaded or has no file, such as the vDSO.
    fn loaded(&self) -> Option<LoadedModule> {
        match u64::try_from(self.base) {
            Ok(base) if self.path.contains('/') => Some(LoadedModule {
                path: local_path(&self.path),
                base,
                debug_file: self.debug_file.as_deref().map(local_path),
                ..LoadedModule::default()
            }),
            _ => {
                debug!(name = ?self.path, "a module of the debugger's is no loaded file");
                None
            }
        }
    }
}

/// gdb marks a file on the remote side. One with the same build id may be here too.
fn local_path(path: &str) -> PathBuf {
    path.strip_prefix("target:").unwrap_or(path).into()
}

/// The debugger in which a command was typed.
pub struct Debugger {
    channel: Arc<Channel>,
}

impl Debugger {
    /// The address space of the program that it holds now.
    pub fn space(&self, finder: Finder) -> Result<AddressSpace> {
        let state: ProgramState = self.channel.ask(&Question::Program)?;
        let Some(pid) = state.pid else {
            let path = state.executable.context("the debugger has no program; load one first")?;
            debug!(?path, "the program has not started, so only its files are read");
            return open_unloaded(&local_path(&path), &finder, is_type_metadata);
        };

        let program = HeldProgram {
            pid,
            core: state.core.filter(|path| !path.as_os_str().is_empty()),
            modules: state.modules.iter().filter_map(ListedModule::loaded).collect(),
        };
        AddressSpace::new(debugger::open(self.channel.clone(), program)?, finder)
    }

    /// The object that an expression means. Nothing in the program is called or changed.
    pub fn evaluate(&self, space: &AddressSpace, expression: &str) -> Result<Operand> {
        ensure!(
            !line::has_side_effects(expression),
            "`{expression}` would change the program, which vtbl never does"
        );
        let value = self
            .value_of(expression)
            .or_else(|error| self.smart_pointer_behind(expression).ok_or(error))
            .with_context(|| format!("cannot evaluate `{expression}`"))?;
        value.operand(space, expression)
    }

    fn value_of(&self, expression: &str) -> Result<Value> {
        self.channel.ask(&Question::Evaluate { expression })
    }

    /// `p.get()`, `p.lock()` and `*p` would call a function, but mean the same as the smart
    /// pointer alone. `None` if the expression is none of those.
    fn smart_pointer_behind(&self, expression: &str) -> Option<Value> {
        let inner = expression
            .strip_suffix(".get()")
            .or_else(|| expression.strip_suffix(".lock()"))
            .or_else(|| expression.strip_prefix('*'))?;
        match self.value_of(inner) {
            Ok(value) if value.is_smart_pointer() => Some(value),
            // The user is better served by the error for what they typed.
            Ok(_) | Err(_) => None,
        }
    }
}
