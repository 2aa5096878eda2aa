//! What a command needs from its surroundings, be they a shell or a debugger.

use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};

use super::args::Source;
use crate::abi::Program;
use crate::abi::symbol::is_type_metadata;
use crate::analysis::listing::Subject;
use crate::analysis::operand::{self, Operand};
use crate::bridge::Debugger;
use crate::bridge::contents::NoSingleObject;
use crate::debuggee::dump;
use crate::debuggee::process::{Pass, Visit};
use crate::debuginfo::DebugInfoCache;
use crate::image::{AddressSpace, Finder, ImageCache, open_unloaded};

#[derive(Clone, Default)]
pub struct Session<'a> {
    pub debugger: Option<&'a Debugger>,
    /// These two outlive a command in a debugger, which makes later commands quick.
    pub images: ImageCache,
    pub debug_info: DebugInfoCache,
    /// One command's dealings with the process that `--pid` names.
    pub visit: Rc<Visit>,
}

impl Session<'_> {
    /// Runs a command. One that reads a live process is run in passes, so that the process does not
    /// wait for slow work. Only the outcome of the pass that saw one whole stop is kept.
    pub fn in_passes<T>(&self, command: impl Fn(&Self) -> T) -> T {
        Finder::forget_downloads();
        let session = Self { visit: Rc::default(), ..self.clone() };
        loop {
            let outcome = command(&session);
            if session.visit.end_pass() == Pass::Stands {
                return outcome;
            }
        }
    }

    pub fn finder(&self, source: &Source) -> Result<Finder> {
        for directory in source.sysroot.iter().chain(&source.lib_dir).chain(&source.debug_dir) {
            ensure!(directory.is_dir(), "{} is not a directory", directory.display());
        }
        Ok(Finder {
            exe: source.exe.clone(),
            sysroot: source.sysroot.clone(),
            lib_dirs: source.lib_dir.clone(),
            debug_dirs: source.debug_dir.clone(),
            no_debug_info: source.no_dwarf,
            cache: self.images.clone(),
        })
    }

    /// The program to ask about. A process may stay stopped until this is dropped.
    pub fn program(&self, source: &Source) -> Result<Program> {
        let finder = self.finder(source)?;
        let space = if let Some(pid) = source.pid {
            AddressSpace::new(self.visit.open(pid)?, finder)?
        } else if let Some(core) = &source.core {
            AddressSpace::new(dump::open(core)?, finder)?
        } else if let Some(exe) = &source.exe {
            open_unloaded(exe, &finder, is_type_metadata)
                .with_context(|| format!("cannot read {}", exe.display()))?
        } else if let Some(debugger) = self.debugger {
            debugger.space(finder)?
        } else {
            bail!(
                "say what to read: --core FILE or --pid PID, or start a debugger with `vtbl gdb \
                 PROGRAM`"
            );
        };
        // A later pass must find all that the first has loaded, even from a file with problems.
        let debug_info = if self.visit.is_first_pass() {
            self.debug_info.for_command()
        } else {
            self.debug_info.clone()
        };
        Ok(Program::new(space, debug_info))
    }

    /// Like [`Self::program`], for a question that only a program that has run can answer.
    pub fn running(&self, source: &Source) -> Result<Program> {
        let program = self.program(source)?;
        Self::require_run(&program, source)?;
        Ok(program)
    }

    pub fn require_run(program: &Program, source: &Source) -> Result<()> {
        let remedy = if source.is_given() {
            "add --core FILE or --pid PID"
        } else {
            "run the program or load a core"
        };
        ensure!(program.space.has_run(), "there is no process to look at; {remedy}");
        Ok(())
    }

    /// In a debugger an object is any expression. In a shell it is an address or a global's name.
    pub fn operand(&self, program: &Program, source: &Source, text: &str) -> Result<Operand> {
        self.read(program, source, text, |debugger| debugger.operand(program, text))
    }

    /// Like [`Self::operand`], but it may be several objects, of which the first `limit` are found.
    fn subject(
        &self,
        program: &Program,
        source: &Source,
        text: &str,
        limit: usize,
    ) -> Result<Subject> {
        self.read(program, source, text, |debugger| debugger.subject(program, text, limit))
    }

    fn read<T: From<Operand>>(
        &self,
        program: &Program,
        source: &Source,
        text: &str,
        evaluate: impl FnOnce(&Debugger) -> Result<T>,
    ) -> Result<T> {
        let resolve = || operand::resolve(program, text).map(T::from);
        let Some(debugger) = self.debugger else { return Ok(resolve()?) };
        if source.is_given() || operand::plain_address(text).is_some() {
            return Ok(resolve()?);
        }
        match evaluate(debugger) {
            // Bare hex is no expression, and without debug info neither is a global's name. If it is
            // neither of those, the debugger's own complaint is the more useful.
            Err(complaint) if !text.contains(' ') && !complaint.is::<NoSingleObject>() => {
                resolve().map_err(|_| complaint)
            }
            evaluated => evaluated,
        }
    }

    /// In a debugger, words are one expression if they can be, as in `vtbl (Base *) p`.
    pub fn subjects(
        &self,
        program: &Program,
        source: &Source,
        words: &[String],
        limit: usize,
    ) -> Result<Vec<Subject>> {
        let one_by_one = || -> Result<Vec<_>> {
            words.iter().map(|word| self.subject(program, source, word, limit)).collect()
        };
        if words.len() == 1 || self.debugger.is_none() {
            return one_by_one();
        }
        match self.subject(program, source, &words.join(" "), limit) {
            Ok(whole) => Ok(vec![whole]),
            Err(complaint) => one_by_one().map_err(|_| complaint),
        }
    }
}
