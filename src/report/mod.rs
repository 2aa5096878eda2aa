//! The answers, as plain data. These types are the JSON schema, and their comments its text.

pub mod abort;
pub mod call;
pub mod census;
pub mod class;
pub mod crash;
pub mod defect;
pub mod evidence;
pub mod findings;
pub mod graph;
pub mod layout;
pub mod listing;
pub mod notes;
pub mod object;
pub mod operand;
pub mod refusal;
pub mod show;
pub mod stops;

use std::fmt;

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

/// The version of the JSON format. Fields may be added without changing it.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Schema(u32);

pub const SCHEMA: Schema = Schema(1);

impl Default for Schema {
    fn default() -> Self {
        SCHEMA
    }
}

/// An address in the target, in hexadecimal with `0x`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, JsonSchema)]
pub struct Address(#[schemars(with = "String")] pub u64);

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:#x}", self.0)
    }
}

/// In hexadecimal too, so that the log and a failed test can be read against a debugger.
impl fmt::Debug for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl Serialize for Address {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct SourceLine {
    pub file: String,
    pub line: u64,
}

/// A place in an executable or library.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct ModuleOffset {
    /// The file's name, without its directory.
    pub module: String,
    /// The address within the file, as `objdump` and `addr2line` take it.
    pub offset: Address,
}

impl fmt::Display for ModuleOffset {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}+{}", self.module, self.offset)
    }
}

/// Evidence is data in a report, and a sentence in JSON. The words are in `render`.
fn as_words<S: Serializer>(evidence: &impl fmt::Display, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(evidence)
}

/// For evidence that is kept in a list or an option, where a field's attribute does not reach.
macro_rules! serialize_as_words {
    ($evidence:ty) => {
        impl Serialize for $evidence {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                as_words(self, serializer)
            }
        }
    };
}

serialize_as_words!(crash::GaveUp);
serialize_as_words!(evidence::LikelyCause);
serialize_as_words!(evidence::PureCall);
serialize_as_words!(notes::Note);
serialize_as_words!(show::NextCommand);

/// What held the answer back.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Limits {
    /// Files that the answer needed, and that could not be used.
    pub missing_files: Vec<MissingFile>,
    #[schemars(with = "Vec<String>")]
    pub notes: Vec<notes::Note>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct MissingFile {
    /// As the program saw it.
    pub path: String,
    pub build_id: Option<String>,
    pub is_executable: bool,
    #[serde(serialize_with = "as_words")]
    #[schemars(with = "String")]
    pub problem: notes::Missing,
}

/// One line of `--json` output.
#[derive(JsonSchema)]
#[serde(untagged)]
pub enum Report {
    Show(Box<show::Show>),
    Call(Box<call::Call>),
    LineCalls(call::LineCalls),
    MemberPointer(call::MemberPointer),
    Exception(Box<abort::ExceptionInFlight>),
    Why(Box<graph::Why>),
    Leaks(graph::Leaks),
    Layout(layout::Layout),
    Class(Box<class::ClassReport>),
    ClassList(class::ClassList),
    Crash(Box<crash::Crash>),
    Census(census::Census),
    Found(census::Found),
    References(census::References),
    Findings(findings::Findings),
    Breakpoints(stops::Breakpoints),
    Watchpoints(stops::Watchpoints),
    VptrWrite(Box<stops::VptrWrite>),
}
