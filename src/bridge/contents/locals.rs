//! The arguments and locals of the selected frame.

use anyhow::Result;
use serde::Deserialize;

use super::Reader;
use crate::abi::Program;
use crate::analysis::listing::{Collection, Local};
use crate::bridge::channel::Question;
use crate::bridge::serve::Debugger;
use crate::bridge::value::{Type, Value};
use crate::report::listing::State;
use crate::runtime::library::is_reserved_name;

/// The answer to `variables`.
#[derive(Deserialize)]
struct Frame {
    line: Option<u64>,
    /// The arguments may not have been stored yet.
    is_in_prologue: bool,
    /// The outermost scope first.
    variables: Vec<Variable>,
}

#[derive(Deserialize)]
struct Variable {
    name: String,
    /// Of its declaration. `None` for an argument.
    line: Option<u64>,
    #[serde(rename = "type")]
    of_type: Type,
    /// `None` if it is optimized out.
    value: Option<Value>,
}

impl Frame {
    fn state_of(&self, position: usize) -> State {
        let variable = &self.variables[position];
        let declaration = variable.line.zip(self.line);
        let is_hidden =
            self.variables[position + 1..].iter().any(|inner| inner.name == variable.name);
        match &variable.value {
            _ if declaration.is_some_and(|(declared, current)| declared > current) => {
                State::NotReached
            }
            None => State::OptimizedOut,
            Some(value) if self.is_in_prologue && value.address.is_some() => State::PerhapsNotSet,
            _ if declaration.is_some_and(|(declared, current)| declared == current) => {
                State::PerhapsNotSet
            }
            _ if is_hidden => State::Shadowed,
            _ => State::Set,
        }
    }
}

impl Debugger {
    /// Those whose types may lead to a polymorphic object, with the first `limit` objects of each.
    pub fn locals(&self, program: &Program, limit: usize) -> Result<Vec<Local>> {
        let frame: Frame = self.channel.ask(&Question::Variables)?;
        let reader = Reader::new(self, program);
        let mut locals = Vec::new();
        for (position, variable) in frame.variables.iter().enumerate() {
            // The compiler makes up such variables for a range-based `for`.
            let is_made_up = variable.name.is_empty() || is_reserved_name(&variable.name);
            let of_type = variable.value.as_ref().map_or(&variable.of_type, |value| &value.of_type);
            if is_made_up || !reader.leads(of_type, true)? {
                continue;
            }
            let state = frame.state_of(position);
            let contents = match &variable.value {
                Some(value) if state != State::NotReached => {
                    reader.contents(value, &variable.name, limit)?
                }
                _ => Collection { expression: variable.name.clone(), ..Collection::default() },
            };
            locals.push(Local { state, contents });
        }
        Ok(locals)
    }
}
