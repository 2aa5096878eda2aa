//! `vtbl watch`

use anyhow::{Result, ensure};

use super::stoppable;
use crate::abi::Program;
use crate::analysis::show::show;
use crate::analysis::stops::{self, Watched, limits};
use crate::analysis::verdict::sound_object;
use crate::bridge::Debugger;
use crate::cli::args::Common;
use crate::cli::commands::Answer;
use crate::cli::session::Session;
use crate::memory::Memory;
use crate::memory::instance::Instance;
use crate::render;
use crate::report::SCHEMA;
use crate::report::stops::{Change, StopRefusal, Watchpoint, Watchpoints};

/// Stop when an object is destroyed, freed or overwritten, and say by whom
#[derive(clap::Args)]
#[command(after_help = "Example, in gdb or lldb:\n  vtbl watch shapes[1]")]
pub struct WatchCommand {
    /// An expression
    #[arg(required_unless_present = "written")]
    object: Vec<String>,
    /// For the scripts, at a stop: the object's address, the vptr's, and the primary vptr as it was
    #[arg(long, hide = true, value_delimiter = ',')]
    written: Option<Vec<u64>>,
    /// For the scripts: an earlier stop has seen the object freed
    #[arg(long, hide = true)]
    was_freed: bool,
    #[command(flatten)]
    common: Common,
}

impl WatchCommand {
    pub fn answer(&self, session: &Session) -> Result<Answer> {
        let source = &self.common.source;
        let (debugger, program) = stoppable(session, source)?;
        ensure!(program.space.has_run(), "there is no object yet; run the program");
        if let Some(&[top, address, primary_vptr]) = self.written.as_deref() {
            let offset = address.wrapping_sub(top) as i64;
            let watched = Watched { top, offset, primary_vptr, was_freed: self.was_freed };
            return self.at_stop(debugger, &program, watched);
        }

        let operand = session.operand(&program, source, &self.object.join(" "))?;
        let memory = Memory::new(&program.space);
        let Some(sound) = sound_object(&program, &memory, &operand) else {
            return Answer::on_verdict(&self.common, show(&program, &memory, &operand));
        };
        let object = &sound.instance;
        let mut watchpoints = Vec::new();
        let mut unwatched = stops::vptr_offsets(object);
        while let Some(&offset) = unwatched.first() {
            let address = object.address_of(offset);
            let on_stop = self.command_at_stop(object, address);
            let size = program.space.arch().word;
            let Some(number) = debugger.watch(address, size, object.top, &on_stop)? else { break };
            watchpoints.push(Watchpoint { number, offset: unwatched.remove(0) });
        }
        if watchpoints.is_empty() {
            return Err(StopRefusal::NoWatchpointLeft.into());
        }

        let mut limits = limits(&program);
        limits.notes.extend(sound.notes);
        let watched = stops::subject(object);
        let report = Watchpoints { schema: SCHEMA, watched, watchpoints, unwatched, limits };
        Answer::of(&self.common, &[report], render::stops::watchpoints)
    }

    /// It holds all that a stop needs, since the helper may have been started anew by then.
    fn command_at_stop(&self, object: &Instance, address: u64) -> String {
        let primary_vptr = object.layout.prefix.vptr;
        let mut line = format!("watch --written={},{address},{primary_vptr}", object.top);
        let Common { json, verbose, source, .. } = &self.common;
        let options =
            [(json, " --json"), (verbose, " --verbose"), (&source.no_dwarf, " --no-dwarf")];
        line.extend(options.iter().filter(|(is_set, _)| **is_set).map(|(_, option)| *option));
        line
    }

    fn at_stop(&self, debugger: &Debugger, program: &Program, watched: Watched) -> Result<Answer> {
        let write = stops::explain_write(program, watched, debugger.selected_frame()?.thread)?;
        if write.change == Change::Freed {
            debugger.add_option_to_watch("--was-freed")?;
        }
        Answer::of(&self.common, &[write], render::stops::vptr_write)
    }
}
