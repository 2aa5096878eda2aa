//! What debug info adds: source lines and class definitions. Addresses here are file addresses.
//!
//! Nothing is indexed up front. An address leads to one unit, and a class is reached through the
//! unit of one of its functions.

mod classes;
mod die;
mod functions;
mod outline;
mod search;
mod sections;
mod types;
mod units;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

pub use classes::{Base, Class, Member, Method, Placement};
pub use die::Die;
pub use functions::{Frame, Function};
pub use search::Reach;
use sections::{Reader, Sections};
use units::Units;

use crate::image::Supplement;
use crate::image::{DebugFile, Image};
use crate::locked;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub file: String,
    pub line: u64,
}

/// Parsed debug info, kept from one debugger command to the next.
#[derive(Clone, Default)]
pub struct DwarfCache(Arc<Mutex<HashMap<PathBuf, Arc<Dwarf>>>>);

impl DwarfCache {
    pub fn of(&self, image: &Arc<Image>, demangler: Demangler) -> Option<Arc<Dwarf>> {
        let mut cache = locked(&self.0);
        if !cache.get(image.path()).is_some_and(|dwarf| Arc::ptr_eq(&dwarf.image, image)) {
            cache.insert(image.path().to_owned(), Arc::new(Dwarf::open(image, demangler)?));
        }
        cache.get(image.path()).cloned()
    }

    /// What went wrong so far in reading this image's debug info.
    pub fn problems(&self, image: &Image) -> Vec<String> {
        let cache = locked(&self.0);
        let dwarf = cache.get(image.path());
        dwarf.map(|dwarf| dwarf.problems()).unwrap_or_default()
    }
}

/// Reads a linkage name. How names are mangled is for the ABI to know.
pub type Demangler = fn(&str) -> Option<crate::names::MemberName>;

pub struct Dwarf {
    demangler: Demangler,
    image: Arc<Image>,
    file: DebugFile,
    units: Units,
    lines: OnceLock<Option<Mutex<addr2line::Context<Reader>>>>,
    classes: Mutex<HashMap<Die, Option<Arc<Class>>>>,
    problems: Mutex<BTreeSet<String>>,
}

impl Dwarf {
    pub fn open(image: &Arc<Image>, demangler: Demangler) -> Option<Self> {
        let file = image.dwarf_file()?;
        let mut problems = BTreeSet::new();
        let mut sections_of = |file: &DebugFile| {
            Sections::of(file, false).unwrap_or_else(|error| {
                problems.insert(unreadable(file, &error));
                Sections::default()
            })
        };
        let found = image.supplement(&file);
        let supplement = match &found {
            Supplement::Found(file) => Some(sections_of(file)),
            Supplement::NotNeeded | Supplement::Missing => None,
        };
        let main = sections_of(&file);
        if matches!(found, Supplement::Missing) {
            let path = file.path().display();
            problems.insert(format!("The dwz file of {path} is missing; try --debug-dir."));
        }
        Some(Self {
            demangler,
            image: image.clone(),
            units: Units::new(main, supplement),
            file,
            lines: OnceLock::new(),
            classes: Mutex::default(),
            problems: Mutex::new(problems),
        })
    }

    /// What has gone wrong so far.
    pub fn problems(&self) -> Vec<String> {
        locked(&self.problems).iter().cloned().collect()
    }

    /// Passes a result on, and keeps its error for the user.
    fn noting<T, E: Into<anyhow::Error>>(&self, result: Result<T, E>) -> Option<T> {
        result.map_err(|error| self.note(unreadable(&self.file, &error.into()))).ok()
    }

    fn note(&self, problem: String) {
        let mut problems = locked(&self.problems);
        if problems.len() < 3 {
            problems.insert(problem);
        }
    }
}

fn unreadable(file: &DebugFile, error: &anyhow::Error) -> String {
    format!("Some debug info in {} cannot be read: {error:#}.", file.path().display())
}
