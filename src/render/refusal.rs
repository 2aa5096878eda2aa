//! The words for why a name leads to no class, or to no call.

use std::error::Error;
use std::fmt;

use super::sources::missing_file;
use crate::names::shorten;
use crate::report::notes::Caveat;
use crate::report::refusal::{CallRefusal, ClassRefusal, NameError};

const MAX_CANDIDATES: usize = 8;
/// A candidate has a line to itself, and its template arguments may be what tells it apart.
const CANDIDATE_WIDTH: usize = 200;
const SUGGESTION_WIDTH: usize = 60;

/// A core from another machine can lack a hundred libraries.
const MAX_MISSING_FILES: usize = 4;

impl<Refusal: Error> Error for NameError<Refusal> {}

impl<Refusal: fmt::Display> fmt::Display for NameError<Refusal> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut causes: Vec<_> =
            self.missing_files.iter().take(MAX_MISSING_FILES).map(missing_file).collect();
        if self.missing_files.len() > MAX_MISSING_FILES {
            causes.push(format!(
                "{} more cannot be read.",
                self.missing_files.len() - MAX_MISSING_FILES
            ));
        }
        for caveat in &self.caveats {
            match caveat {
                Caveat::CutShort { .. } => causes.push(format!(
                    "{caveat} Copy it again, or raise `ulimit -c` for the next one."
                )),
                Caveat::UnprovenFiles { .. } => causes.push(caveat.to_string()),
                // The others hide no name.
                _ => {}
            }
        }
        if !self.knows_files {
            causes.push("The dump does not list its files; pass the executable with --exe.".into());
        }

        self.refusal.fmt(out)?;
        if !causes.is_empty() {
            write!(out, "\nThe name may be in what could not be read:\n  {}", causes.join("\n  "))?;
        }
        Ok(())
    }
}

impl Error for ClassRefusal {}

impl fmt::Display for ClassRefusal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unknown { typed, similar } => {
                write!(out, "no polymorphic class is called `{typed}`; ")?;
                if similar.is_empty() {
                    return write!(out, "`vtbl class` lists them");
                }
                let names: Vec<_> =
                    similar.iter().map(|name| shorten(name, SUGGESTION_WIDTH)).collect();
                write!(out, "did you mean {}?", names.join(" or "))
            }
            Self::Ambiguous { typed, classes } => {
                write!(out, "`{typed}` could mean several classes; name one:")?;
                for class in classes.iter().take(MAX_CANDIDATES) {
                    write!(out, "\n  {}", shorten(class, CANDIDATE_WIDTH))?;
                }
                if classes.len() > MAX_CANDIDATES {
                    write!(out, "\n  and {} more", classes.len() - MAX_CANDIDATES)?;
                }
                Ok(())
            }
            Self::NoOwnVtable { class, derived } => {
                write!(
                    out,
                    "{class} has no vtable of its own here: it is only ever a base, or another file \
                     has it"
                )?;
                match derived {
                    Some(derived) => {
                        write!(out, "; try a class derived from it, such as {derived}")
                    }
                    None => Ok(()),
                }
            }
        }
    }
}

impl Error for CallRefusal {}

impl fmt::Display for CallRefusal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Malformed { typed } => {
                write!(out, "`{typed}` is no method name, slot number or byte offset")
            }
            Self::NotAtVptr => write!(out, "the pointer is not at a vptr; give a method's name"),
            Self::NoSuchSlot { index, count } => write!(
                out,
                "there is no slot {index}: the table has {count}; a byte offset starts with 0x"
            ),
            Self::BetweenSlots { bytes, slot_size } => {
                write!(out, "no slot is at byte {bytes}: each takes {slot_size}")
            }
            Self::NoSuchBase { base, class } => write!(out, "{base} is no base of {class}"),
            Self::NoSuchMethod { name, class, object } => write!(
                out,
                "no method of {class} is known by the name `{name}`; `vtbl {object:#x}` lists its \
                 slots"
            ),
            Self::Overloaded { name, overloads } => {
                write!(out, "say which `{name}` you mean, with its parameters or its class:")?;
                for overload in overloads {
                    write!(out, "\n  {overload}")?;
                }
                Ok(())
            }
        }
    }
}
