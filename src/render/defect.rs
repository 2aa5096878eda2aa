//! The words for each finding of `check` and `diff`, and for what they could not check.

use std::fmt::{self, Display, Formatter};

use crate::report::defect::{
    Defect, Disagreement, NotChecked, OwningMember, Reached, SignatureDifference,
};

/// A longer list is cut to its first three, since "and 1 more" would save nothing.
const LONGEST_WHOLE_LIST: usize = 4;
const KEPT_OF_LONG_LIST: usize = 3;

const CHECKS_OF_DEBUG_INFO: &str = "non_virtual_destructor and hidden_virtual";

impl Display for Defect {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::NonVirtualDestructor { class, derived, leaked } => {
                non_virtual_destructor(out, class, derived, leaked)
            }
            Self::HiddenVirtual { method, hidden, difference } => write!(
                out,
                "{method} hides {hidden} instead of overriding it: its {difference} differ. A call \
                 through the base never reaches it. Match the signature and add `override`."
            ),
            Self::MissingKeyFunction { class, candidates } => {
                missing_key_function(out, class, candidates)
            }
            Self::DuplicateTypeinfo { class, modules } => write!(
                out,
                "{} each have their own typeinfo for {class}, and libc++ compares them by address, \
                 so dynamic_cast and catch fail between them. Give the class default visibility \
                 and export it from one module.",
                listed(modules, "and")
            ),
            Self::VtableMismatch { class, disagreement } => write!(
                out,
                "Modules were built from different versions of {class}: {disagreement}. Rebuild \
                 them from the same header."
            ),
            Self::ClassRemoved { class } => write!(out, "The new build has no vtable for {class}."),
            Self::BaseLostVptr { class, base, offset } => {
                let base = base.clone().unwrap_or_else(|| format!("The base at {offset:+}"));
                write!(out, "{base} no longer has a vptr of its own in {class}.")
            }
            Self::BaseMoved { class, base, from, to } => write!(
                out,
                "{} moved from {from:+} to {to:+} in {class}. An old caller that converts to it \
                 uses the wrong vptr.",
                base.as_deref().unwrap_or("A base")
            ),
            Self::SlotMoved { function, from, to, table, reached } => write!(
                out,
                "{function} moved from slot {from} to slot {to}{}. An old caller now reaches \
                 {reached}.",
                of_table(table)
            ),
            Self::SlotRemoved { function, slot, table, reached } => write!(
                out,
                "{function} is gone from slot {slot}{}. An old caller now reaches {reached}.",
                of_table(table)
            ),
            Self::SlotAdded { function, slot, table } => {
                write!(out, "{function} is new in slot {slot}{}.", of_table(table))
            }
            Self::TableGrew { from, to } => write!(
                out,
                "The table grew from {from} to {to} slots. Without names, a move cannot be ruled \
                 out."
            ),
            Self::TableShrank { from, to, reached } => write!(
                out,
                "The table shrank from {from} to {to} slots. An old caller of the last reaches \
                 {reached}."
            ),
        }
    }
}

fn non_virtual_destructor(
    out: &mut Formatter,
    class: &str,
    derived: &[String],
    leaked: &[OwningMember],
) -> fmt::Result {
    write!(
        out,
        "{class} has virtual functions, but a public destructor that is not virtual. `delete` \
         through a pointer to it skips the destructor of {}",
        listed(derived, "and")
    )?;
    if !leaked.is_empty() {
        write!(out, ", and leaks {}", listed(leaked, "and"))?;
    }
    write!(out, ". Make it virtual or protected.")
}

fn missing_key_function(out: &mut Formatter, class: &str, candidates: &[String]) -> fmt::Result {
    write!(
        out,
        "No input has the vtable of {class}, so linking fails with \"undefined reference to vtable \
         for {class}\". "
    )?;
    let Some((likeliest, others)) = candidates.split_first() else {
        return write!(
            out,
            "Define its first virtual function that is neither inline nor pure; with -g (clang: \
             -fstandalone-debug) it is named here."
        );
    };
    write!(out, "Define {likeliest}, or make it pure.")?;
    if !others.is_empty() {
        write!(out, " (If it has an inline body, the missing one is {}.)", listed(others, "or"))?;
    }
    Ok(())
}

fn of_table(base: &Option<String>) -> String {
    base.as_ref().map(|base| format!(" of its {base} table")).unwrap_or_default()
}

impl Display for OwningMember {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{}::{} ({})", self.class, self.name, self.type_name)
    }
}

impl Display for SignatureDifference {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::Parameters => write!(out, "parameters"),
            Self::Qualifiers => write!(out, "qualifiers"),
        }
    }
}

impl Display for Disagreement {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::Slot { slot, signatures: [first, second] } => write!(
                out,
                "slot {slot} is {} in {}, but {} in {}",
                first.value, first.module, second.value, second.module
            ),
            Self::SlotCount([first, second]) => write!(
                out,
                "its vtable has {} slots in {}, but {} in {}",
                first.value, first.module, second.value, second.module
            ),
        }
    }
}

impl Display for Reached {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::Function(name) => write!(out, "{name}"),
            Self::Nameless => write!(out, "a function with no name"),
            Self::NamelessPure => write!(out, "a pure virtual function"),
            Self::PastTheEnd => write!(out, "whatever lies past the end of the table"),
        }
    }
}

/// Follows "Not checked:".
impl Display for NotChecked {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::FilesWithoutDebugInfo(files) => write!(
                out,
                "{CHECKS_OF_DEBUG_INFO} in {}, for lack of debug info; compile with -g.",
                listed(files, "and")
            ),
            Self::DeclaredBases(bases) => write!(
                out,
                "{CHECKS_OF_DEBUG_INFO} against the bases {}, which the debug info only declares; \
                 add their files, or compile with -fstandalone-debug (clang) or \
                 -femit-class-debug-always (g++).",
                listed(bases, "and")
            ),
            Self::ClassesOfOthers(classes) => write!(
                out,
                "missing_key_function for {}, which a library that is not among the inputs may \
                 define.",
                listed(classes, "and")
            ),
            Self::DamagedSymbols(file) => {
                write!(out, "missing_key_function, since the symbols of {file} are damaged.")
            }
            Self::NamelessSlots { affected, compared } => write!(
                out,
                "In {affected} of {compared} classes some slots have no name, so moves among those \
                 would go unseen; debug info names them."
            ),
            Self::NoOldVtables => {
                write!(out, "Anything: the old build has no vtable with RTTI or a symbol.")
            }
        }
    }
}

/// "a, b and c", or "a, b, c and 2 more".
fn listed(items: &[impl Display], conjunction: &str) -> String {
    let mut words: Vec<_> = items.iter().map(ToString::to_string).collect();
    if words.len() > LONGEST_WHOLE_LIST {
        words.truncate(KEPT_OF_LONG_LIST);
        words.push(format!("{} more", items.len() - KEPT_OF_LONG_LIST));
    }
    match words.split_last() {
        Some((last, others)) if !others.is_empty() => {
            format!("{} {conjunction} {last}", others.join(", "))
        }
        _ => words.concat(),
    }
}
