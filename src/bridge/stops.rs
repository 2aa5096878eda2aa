//! Having the debugger set breakpoints and watchpoints. `scripts/vtbl_*_stops.py` are the other end.
//!
//! Conditions and commands are made of numbers and fixed words alone. A symbol goes to the
//! debugger's API as a name, and only if it has nothing but the characters of one.

use anyhow::Result;
use serde::Serialize;

use super::serve::Debugger;
use crate::analysis::stops::{Argument, Condition, Plan};

/// As wide as a pointer on each processor whose calls are known.
const WORD: &str = "unsigned long";

#[derive(Serialize)]
#[serde(tag = "ask", rename_all = "snake_case")]
enum Action<'a> {
    EndOfPrologue { entry: u64 },
    BreakAt { address: u64, condition: String },
    BreakIn { symbol: &'a str },
    BreaksInInlinedCopies,
    DeleteBreakpoints { numbers: &'a [u64] },
    Watch { address: u64, size: u64, owner: u64, on_stop: &'a str },
    AddOption { option: &'a str },
}

impl Debugger {
    /// `None` without debug info.
    pub fn end_of_prologue(&self, entry: u64) -> Result<Option<u64>> {
        self.channel.ask(&Action::EndOfPrologue { entry })
    }

    /// Returns the breakpoint's number.
    pub fn break_at(&self, plan: &Plan) -> Result<u64> {
        let condition = as_expression(&plan.condition);
        self.channel.ask(&Action::BreakAt { address: plan.address, condition })
    }

    /// One that follows its function from run to run. `None` if the symbol is no plain name.
    pub fn break_in(&self, symbol: &str) -> Result<Option<u64>> {
        let is_plain = |character: char| character.is_alphanumeric() || "_$.".contains(character);
        if !symbol.starts_with('_') || !symbol.chars().all(is_plain) {
            return Ok(None);
        }
        self.channel.ask(&Action::BreakIn { symbol })
    }

    /// Whether [`Self::break_in`] also stops wherever debug info has the function inlined.
    pub fn breaks_in_inlined_copies(&self) -> Result<bool> {
        self.channel.ask(&Action::BreaksInInlinedCopies)
    }

    pub fn delete_breakpoints(&self, numbers: &[u64]) -> Result<()> {
        self.channel.ask(&Action::DeleteBreakpoints { numbers })
    }

    /// `None` if the hardware has no room for it. `on_stop` is the command to run at each stop, and
    /// `owner` the address of the object.
    pub fn watch(&self, address: u64, size: u64, owner: u64, on_stop: &str) -> Result<Option<u64>> {
        self.channel.ask(&Action::Watch { address, size, owner, on_stop })
    }

    /// At a stop, adds to the command of each watchpoint on the same object.
    pub fn add_option_to_watch(&self, option: &str) -> Result<()> {
        self.channel.ask(&Action::AddOption { option })
    }
}

/// Both debuggers read it alike, and call nothing for it.
fn as_expression(condition: &Condition) -> String {
    let mut tests = Vec::new();
    for argument in &condition.arguments {
        let argument = match argument {
            Argument::This => format!("({WORD}) this"),
            Argument::Register(name) => format!("${name}"),
            Argument::Stack { pointer, offset } => format!("*({WORD} *) (${pointer} + {offset})"),
        };
        tests.extend(condition.values.iter().map(|value| format!("{argument} == {value:#x}")));
    }
    tests.join(" || ")
}
