//! What debug info adds: source lines and class definitions. Addresses here are file addresses.
//!
//! Nothing is indexed up front. An address leads to one unit, and a class is reached through the
//! unit of one of its functions.

mod classes;
mod die;
mod functions;
mod interface;
mod outline;
mod search;
mod sections;
mod types;
mod units;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, OnceLock};

use super::Demangler;
pub(super) use super::model::*;
use die::Die;
use sections::{Reader, Sections};
use units::Units;

use crate::image::Supplement;
use crate::image::{DebugFile, Image};
use crate::locked;

pub struct Dwarf {
    /// The units that some [`EntryId`] names, by address.
    numbered: Mutex<HashMap<usize, Arc<units::Unit>>>,
    demangler: Demangler,
    image: Arc<Image>,
    file: DebugFile,
    units: Units,
    lines: OnceLock<Option<Mutex<addr2line::Context<Reader>>>>,
    classes: Mutex<HashMap<Die, Option<Arc<ClassInfo>>>>,
    problems: Mutex<BTreeSet<Problem>>,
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
            problems.insert(Problem::SupplementMissing { file: file.path().to_owned() });
        }
        Some(Self {
            numbered: Mutex::default(),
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
    pub fn problems(&self) -> Vec<Problem> {
        locked(&self.problems).iter().cloned().collect()
    }

    /// Passes a result on, and keeps its error for the user.
    fn noting<T, E: Into<anyhow::Error>>(&self, result: Result<T, E>) -> Option<T> {
        result.map_err(|error| self.note(unreadable(&self.file, &error.into()))).ok()
    }

    fn note(&self, problem: Problem) {
        let mut problems = locked(&self.problems);
        if problems.len() < 3 {
            problems.insert(problem);
        }
    }
}

fn unreadable(file: &DebugFile, error: &anyhow::Error) -> Problem {
    Problem::Damaged { file: file.path().to_owned(), error: format!("{error:#}") }
}
