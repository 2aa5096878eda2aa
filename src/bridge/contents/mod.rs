//! The objects that a value holds or leads to.
//!
//! The debugger describes types and says where a variable is. [`form`] sorts the types, [`open`]
//! looks inside one value, and [`walk`] goes on until it reaches polymorphic objects.

mod form;
mod leads;
mod locals;
mod open;
mod path;
mod walk;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::rc::Rc;

use anyhow::{Result, bail};

use self::form::Form;
use super::part::Types;
use super::serve::Debugger;
use super::value::{Handle, Kind, Value};
use crate::abi::Program;
use crate::analysis::listing::{Collection, Subject, objects};
use crate::analysis::operand::Operand;
use crate::image::AddressSpace;
use crate::memory::Memory;
use crate::memory::instance::instance_at;
use crate::report::listing::{Gap, Reason};

/// The expression is understood, but does not mean one object. No other reading is to be tried.
#[derive(Debug)]
pub struct NoSingleObject(pub(super) String);

impl fmt::Display for NoSingleObject {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for NoSingleObject {}

/// One command's reading of values. Nothing in the program is called or changed.
struct Reader<'a> {
    debugger: &'a Debugger,
    program: &'a Program,
    space: &'a AddressSpace,
    memory: Memory<'a>,
    types: Types<'a>,
    forms: RefCell<HashMap<Handle, Rc<Form>>>,
    leading: RefCell<HashMap<(Handle, bool), bool>>,
    without_printer: RefCell<HashSet<Handle>>,
}

impl Debugger {
    /// The one object that an expression means.
    pub fn operand(&self, program: &Program, text: &str) -> Result<Operand> {
        let reader = Reader::new(self, program);
        let value = reader.evaluate(text)?;
        let contents = reader.contents(&value, text, 2)?;
        match reader.subject(&value, contents)? {
            // A pointer to a plain struct means that struct, whatever it holds.
            Subject::One(member)
                if value.of_type.kind == Kind::Pointer && member.text.as_deref() != Some(text) =>
            {
                value.operand(reader.space, text)
            }
            Subject::One(operand) => Ok(operand),
            Subject::Several(_) if value.of_type.kind == Kind::Pointer => {
                value.operand(reader.space, text)
            }
            Subject::Several(several) => {
                let first = several.entries.first().and_then(|entry| entry.operand.text.as_ref());
                bail!(NoSingleObject(match (first, several.gaps.first()) {
                    (Some(first), _) =>
                        format!("`{text}` is not one object; name one, such as `{first}`"),
                    (None, Some(gap)) => gap.to_string(),
                    (None, None) => format!("`{text}` holds no polymorphic object"),
                }))
            }
        }
    }

    /// The object that an expression means, or the first `limit` of those that it holds.
    pub fn subject(&self, program: &Program, text: &str, limit: usize) -> Result<Subject> {
        let reader = Reader::new(self, program);
        let value = reader.evaluate(text)?;
        reader.subject(&value, reader.contents(&value, text, limit)?)
    }
}

impl<'a> Reader<'a> {
    fn new(debugger: &'a Debugger, program: &'a Program) -> Self {
        Self {
            debugger,
            program,
            space: &program.space,
            memory: Memory::new(&program.space),
            types: Types::new(&debugger.channel),
            forms: RefCell::default(),
            leading: RefCell::default(),
            without_printer: RefCell::default(),
        }
    }

    fn word(&self) -> u64 {
        self.space.arch().word
    }

    fn subject(&self, value: &Value, contents: Collection) -> Result<Subject> {
        // Storage of an unknown layout may still start with an object.
        let is_unknown = |gap: &Gap| matches!(gap.reason, Reason::UnknownLayout);
        if matches!(&contents.gaps[..], [gap] if is_unknown(gap))
            && contents.entries.is_empty()
            && let Ok(own) = value.operand(self.space, &contents.expression)
            && instance_at(self.program, own.address).is_ok()
        {
            return Ok(Subject::One(own));
        }
        if contents.has_container || contents.is_cut || !contents.gaps.is_empty() {
            return Ok(Subject::Several(contents));
        }
        let found: Vec<_> = objects(self.program, &contents).collect();
        let mut operand = match (&found[..], &contents.entries[..]) {
            ([one], _) => (*one).clone(),
            ([], [doubtful]) => doubtful.operand.clone(),
            ([], _) => value.operand(self.space, &contents.expression)?,
            _ => return Ok(Subject::Several(contents)),
        };
        if operand.text.as_ref() == Some(&contents.expression) && operand.written_type.is_some() {
            operand.written_type = Some(contents.written_type);
        }
        Ok(Subject::One(operand))
    }
}
