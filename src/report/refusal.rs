//! Why a question about a named class or method has no answer. `render` has the words.

use super::MissingFile;
use super::notes::Caveat;

/// Why a name was refused and, if it was not found, all that may have hidden it.
#[derive(Debug)]
pub struct NameError<Refusal> {
    pub refusal: Refusal,
    pub missing_files: Vec<MissingFile>,
    pub caveats: Vec<Caveat>,
    /// False if a dump does not say which files were loaded.
    pub knows_files: bool,
}

impl<Refusal> From<Refusal> for NameError<Refusal> {
    /// For a refusal that no file or dump has a part in.
    fn from(refusal: Refusal) -> Self {
        Self { refusal, missing_files: Vec::new(), caveats: Vec::new(), knows_files: true }
    }
}

/// Why a name does not lead to one class.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClassRefusal {
    /// `similar` are the names that may have been meant, likeliest first.
    Unknown {
        typed: String,
        similar: Vec<String>,
    },
    Ambiguous {
        typed: String,
        classes: Vec<String>,
    },
    /// The class is known only as a base. `derived` is one that has a vtable.
    NoOwnVtable {
        class: String,
        derived: Option<String>,
    },
}

/// Why METHOD does not lead to one call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CallRefusal {
    /// It looks like an instruction's operand, but its offset is no number.
    Malformed {
        typed: String,
    },
    /// A slot was given, but no table belongs to the place that the pointer points at.
    NotAtVptr,
    NoSuchSlot {
        index: u64,
        count: usize,
    },
    BetweenSlots {
        bytes: u64,
        slot_size: u64,
    },
    NoSuchBase {
        base: String,
        class: String,
    },
    NoSuchMethod {
        name: String,
        class: String,
        object: u64,
    },
    /// No overload has the parameters that were given, or several have.
    Overloaded {
        name: String,
        overloads: Vec<String>,
    },
}
