//! `vtbl serve`: running the commands that are typed in a debugger.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tracing::debug;

use super::channel::{Channel, Question};
use super::guard;
use super::value::Value;
use crate::abi::symbol::is_type_metadata;
use crate::debuggee::LoadedModule;
use crate::debuggee::debugger::{self, HeldProgram};
use crate::host::file::path_from_bytes;
use crate::host::process::enter_parents_directory;
use crate::image::{AddressSpace, Finder, open_unloaded};
use crate::render::escape::escape_lines;
use crate::report::operand::OperandError;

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
    executable: Option<SentPath>,
    /// `None` before it runs.
    pid: Option<u32>,
    core: Option<SentPath>,
    modules: Vec<ListedModule>,
    /// The ids of the threads that gdb's non-stop mode has left running.
    running_threads: Vec<u64>,
    /// Where the user has told the debugger to look for debug files.
    debug_directories: Vec<SentPath>,
}

/// The bytes of a path, which need not be UTF-8 as JSON must.
#[derive(Deserialize)]
struct SentPath(#[serde(with = "hex")] Vec<u8>);

impl SentPath {
    /// gdb marks a file on the remote side. One with the same build id may be here too.
    fn local(&self) -> PathBuf {
        path_from_bytes(self.0.strip_prefix(b"target:").unwrap_or(&self.0))
    }
}

#[derive(Deserialize)]
struct ListedModule {
    path: SentPath,
    /// gdb's script works it out by subtraction, which is negative for a file that is not loaded.
    base: i128,
    debug_file: Option<SentPath>,
}

impl ListedModule {
    /// `None` for one that is not loaded or has no file, such as the vDSO.
    fn loaded(&self) -> Option<LoadedModule> {
        let path = self.path.local();
        match u64::try_from(self.base) {
            Ok(base) if self.path.0.contains(&b'/') => Some(LoadedModule {
                path,
                base,
                debug_file: self.debug_file.as_ref().map(SentPath::local),
                ..LoadedModule::default()
            }),
            _ => {
                debug!(name = ?path, "a module of the debugger's is no loaded file");
                None
            }
        }
    }
}

/// The debugger in which a command was typed.
pub struct Debugger {
    pub(super) channel: Arc<Channel>,
}

impl Debugger {
    /// The address space of the program that it holds now.
    pub fn space(&self, mut finder: Finder) -> Result<AddressSpace> {
        let state: ProgramState = self.channel.ask(&Question::Program)?;
        finder.debug_dirs.extend(state.debug_directories.iter().map(SentPath::local));
        let Some(pid) = state.pid else {
            let path =
                state.executable.context("the debugger has no program; load one first")?.local();
            debug!(?path, "the program has not started, so only its files are read");
            return open_unloaded(&path, &finder, is_type_metadata);
        };

        let program = HeldProgram {
            pid,
            core: state.core.as_ref().map(SentPath::local),
            running_threads: state.running_threads,
            modules: state.modules.iter().filter_map(ListedModule::loaded).collect(),
        };
        AddressSpace::new(debugger::open(self.channel.clone(), program)?, finder)
    }

    /// The only way by which an expression reaches the debugger.
    pub(super) fn value_of(&self, typed: &str) -> Result<Value> {
        let refusal =
            |hazard, expansion| OperandError::Harmful { text: typed.to_owned(), expansion, hazard };
        let expression = &guard::harmless(typed).map_err(|hazard| refusal(hazard, None))?;

        // With -g3 the debugger knows the program's macros, and any name may be one.
        let expansion: String = self.channel.ask(&Question::Expand { expression })?;
        if let Err(hazard) = guard::harmless(&expansion) {
            return Err(refusal(hazard, Some(expansion)).into());
        }
        self.channel.ask(&Question::Evaluate { expression })
    }
}
