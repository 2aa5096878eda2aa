//! `vtbl break`

use anyhow::{Result, ensure};

use super::{completion, stoppable};
use crate::abi::Program;
use crate::abi::symbol::{is_mangled, member_name};
use crate::analysis::call::{call, class_and_method};
use crate::analysis::operand::Operand;
use crate::analysis::show::show;
use crate::analysis::stops::{self, Entry, limits};
use crate::analysis::verdict::sound_object;
use crate::bridge::Debugger;
use crate::cli::args::Common;
use crate::cli::commands::Answer;
use crate::cli::commands::words::split_object;
use crate::cli::session::Session;
use crate::memory::Memory;
use crate::render;
use crate::report::SCHEMA;
use crate::report::stops::{Breakpoint, Breakpoints};

/// Stop in an object's virtual functions, for it alone; or in every override
#[derive(clap::Args)]
#[command(
    override_usage = "vtbl break OBJECT [METHOD]\n       vtbl break CLASS::METHOD",
    after_help = "Examples, in gdb or lldb:\n  vtbl break shapes[1] area\n  vtbl break this\n  \
                  vtbl break Shape::area"
)]
pub struct BreakCommand {
    /// An expression, and a method as for `call`; with no method, each virtual function
    #[arg(value_name = "OBJECT", required_unless_present = "complete")]
    words: Vec<String>,
    /// For the scripts: the line to complete, in hexadecimal. As a command it would hide a variable.
    #[arg(long, hide = true)]
    complete: Option<String>,
    #[command(flatten)]
    common: Common,
}

impl BreakCommand {
    pub fn answer(&self, session: &Session) -> Result<Answer> {
        if let Some(line) = &self.complete {
            return completion::answer(session, line);
        }
        let source = &self.common.source;
        let (debugger, program) = stoppable(session, source)?;
        let (object, method) = split_object(&self.words);

        // `Registry::instance` may be a variable, so the class's methods are asked first.
        let mut no_overrides = None;
        if let Some((class, method)) = class_and_method(&self.words.join(" "))
            && !object.starts_with('(')
        {
            match stops::entries_of_overrides(&program, &class, &method) {
                Ok(entries) => return self.in_overrides(debugger, &program, &entries),
                Err(refusal) => no_overrides = Some(refusal).filter(|_| self.is_one_name()),
            }
        }
        let operand = if program.space.has_run() {
            session.operand(&program, source, &object)
        } else {
            Err(anyhow::anyhow!("there is no object yet; run the program, or name CLASS::METHOD"))
        };
        let memory = Memory::new(&program.space);
        let is_object = |operand: &Operand| sound_object(&program, &memory, operand).is_some();
        let operand = match (operand, no_overrides) {
            (Ok(operand), _) if is_object(&operand) => operand,
            (Ok(operand), _) if !program.space.is_code(operand.address) => operand,
            (_, Some(refusal)) => return Err(refusal),
            (operand, None) => operand?,
        };
        self.for_object(debugger, &program, &memory, &operand, &method.join(" "))
    }

    /// Whether the words are not an object and then a method.
    fn is_one_name(&self) -> bool {
        let (object, rest) = split_object(&self.words);
        rest.is_empty() || (object.contains("::") && object.ends_with(')'))
    }

    fn for_object(
        &self,
        debugger: &Debugger,
        program: &Program,
        memory: &Memory,
        operand: &Operand,
        method: &str,
    ) -> Result<Answer> {
        let Some(sound) = sound_object(program, memory, operand) else {
            return Answer::on_verdict(&self.common, show(program, memory, operand));
        };
        let object = &sound.instance;
        let entries = if method.is_empty() {
            stops::entries_of_object(program, object)?
        } else {
            let call = call(program, operand, object, method)?;
            stops::entries_of_call(program, object, &call, method)?
        };
        let breakpoints = all_or_none(debugger, &entries, |entry| {
            let plan = stops::plan(program, entry, debugger.end_of_prologue(entry.address)?)?;
            Ok(Breakpoint {
                number: debugger.break_at(&plan)?,
                code: entry.code.clone(),
                tests_two_arguments: plan.condition.arguments.len() > 1,
            })
        })?;
        let mut limits = limits(program);
        limits.notes.extend(sound.notes);
        let only_for = Some(stops::subject(object));
        let report = Breakpoints { schema: SCHEMA, only_for, breakpoints, limits };
        Answer::of(&self.common, &[report], render::stops::breakpoints)
    }

    fn in_overrides(
        &self,
        debugger: &Debugger,
        program: &Program,
        entries: &[Entry],
    ) -> Result<Answer> {
        // Classes in anonymous namespaces can share a symbol, whose breakpoint covers them all.
        let mut named: Vec<(&str, &Entry)> = Vec::new();
        let finds_inlined = debugger.breaks_in_inlined_copies()?;
        let is_covered =
            |entry: &Entry| finds_inlined && stops::is_known_as_inlined(program, entry);
        for entry in entries.iter().filter(|entry| !is_covered(entry)) {
            let symbol = symbol_of(program, entry);
            ensure!(symbol.is_some(), "an override has no symbol; use `vtbl break OBJECT METHOD`");
            let is_new = |symbol: &&str| named.iter().all(|(known, _)| known != symbol);
            named.extend(symbol.filter(is_new).map(|symbol| (symbol, entry)));
        }
        let breakpoints = all_or_none(debugger, &named, |(symbol, entry)| {
            let Some(number) = debugger.break_in(symbol)? else {
                anyhow::bail!("the symbol `{symbol}` is no name that a debugger takes");
            };
            Ok(Breakpoint { number, code: entry.code.clone(), tests_two_arguments: false })
        })?;
        let report =
            Breakpoints { schema: SCHEMA, only_for: None, breakpoints, limits: limits(program) };
        Answer::of(&self.common, &[report], render::stops::breakpoints)
    }
}

/// Of the names of folded code, the function's own is preferred.
fn symbol_of<'a>(program: &'a Program, entry: &Entry) -> Option<&'a str> {
    let symbols = program.space.symbols_at(entry.address);
    let names = symbols.iter().map(|symbol| symbol.name).filter(|name| is_mangled(name));
    let is_own = |name: &str| member_name(name).map(|member| member.full) == entry.code.function;
    names.min_by_key(|name| (name.contains('.'), !is_own(name)))
}

/// A failure leaves no breakpoint that the user was not told of.
fn all_or_none<T>(
    debugger: &Debugger,
    places: &[T],
    set: impl Fn(&T) -> Result<Breakpoint>,
) -> Result<Vec<Breakpoint>> {
    let mut breakpoints = Vec::new();
    for place in places {
        match set(place) {
            Ok(breakpoint) => breakpoints.push(breakpoint),
            Err(error) => {
                let numbers: Vec<_> = breakpoints.iter().map(|each| each.number).collect();
                debugger.delete_breakpoints(&numbers)?;
                return Err(error);
            }
        }
    }
    Ok(breakpoints)
}
