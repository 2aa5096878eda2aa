//! Finding a class by its name as people type it.

use std::collections::BTreeSet;

use super::limits::limits;
use crate::abi::Program;
use crate::names::spelling::canonical;
use crate::names::{components, shorten, stem};
use crate::report::refusal::{ClassRefusal, NameError};
use crate::runtime::library::{has_cxx11_abi, mentions_standard_class};

const MAX_SUGGESTIONS: usize = 4;
/// How alike, from 0 to 1, a name must be to be suggested. That allows a slip in every third letter.
const LEAST_LIKENESS: f64 = 0.6;
/// A name that merely contains the typed one is suggested too, after the near misses.
const LIKENESS_OF_CONTAINING: f64 = 0.65;

/// A class's name as the user typed it.
pub struct Query {
    typed: String,
    /// In the one spelling by which names are compared.
    spelling: String,
    stem: String,
}

/// From the best way to match to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Whole,
    WithoutScope,
    /// `Box` stands for every `Box<T>`.
    Template,
    TemplateWithoutScope,
}

impl Query {
    pub fn new(typed: &str) -> Self {
        let spelling = canonical(typed.trim_end_matches(['*', '&', ' ']));
        Self { typed: typed.into(), stem: stem(&spelling).into(), spelling }
    }

    pub fn matches(&self, name: &str) -> bool {
        self.fit(name).is_some()
    }

    /// The one class that is meant, or all the specialisations of the one template.
    pub fn choose(&self, names: impl Iterator<Item = String>) -> Result<Vec<String>, ClassRefusal> {
        let names: BTreeSet<_> = names.collect();
        let fitting: Vec<_> =
            names.iter().filter_map(|name| Some((self.fit(name)?, name))).collect();
        let Some(best) = fitting.iter().map(|(fit, _)| *fit).min() else {
            return Err(self.unknown(&names));
        };

        // libstdc++ has two classes of many names, one for each of its ABIs.
        let wants_cxx11 = has_cxx11_abi(&self.typed);
        let mut meant: Vec<String> = fitting
            .into_iter()
            .filter(|(fit, name)| *fit == best && (!wants_cxx11 || has_cxx11_abi(name)))
            .map(|(_, name)| name.clone())
            .collect();
        if meant.is_empty() {
            return Err(self.unknown(&names));
        }
        meant.sort_by_key(|name| *name != self.typed);

        let distinct: BTreeSet<_> = meant.iter().map(|name| identity(name, best)).collect();
        if distinct.len() > 1 && best != Fit::Whole {
            return Err(self.ambiguous(distinct.into_iter().collect()));
        }
        Ok(meant)
    }

    pub fn ambiguous(&self, classes: Vec<String>) -> ClassRefusal {
        ClassRefusal::Ambiguous { typed: self.typed.clone(), classes }
    }

    fn fit(&self, name: &str) -> Option<Fit> {
        // Respelling costs far more than this test. Only a standard name changes its stem when it
        // is shortened, as `std::basic_string<char>` does.
        if !name.contains(&self.stem) && !mentions_standard_class(name) {
            return None;
        }
        let scoped = format!("::{}", self.spelling);
        let full = canonical(name);
        let short = canonical(&shorten(name, usize::MAX));
        let template = without_template_arguments(&full);

        if full == self.spelling || short == self.spelling {
            Some(Fit::Whole)
        } else if full.ends_with(&scoped) || short.ends_with(&scoped) {
            Some(Fit::WithoutScope)
        } else if template == self.spelling {
            Some(Fit::Template)
        } else if template.ends_with(&scoped) {
            Some(Fit::TemplateWithoutScope)
        } else {
            None
        }
    }

    fn unknown(&self, names: &BTreeSet<String>) -> ClassRefusal {
        let wanted = self.stem.to_lowercase();
        let mut near: Vec<_> = names
            .iter()
            .map(|name| (likeness(name, &wanted), name))
            .filter(|(likeness, _)| *likeness >= LEAST_LIKENESS)
            .collect();
        near.sort_by(|(left, _), (right, _)| right.total_cmp(left));

        let similar =
            near.into_iter().take(MAX_SUGGESTIONS).map(|(_, name)| name.clone()).collect();
        ClassRefusal::Unknown { typed: self.typed.clone(), similar }
    }
}

/// Adds what may have hidden a name to the refusal of it. Call it once every module is searched.
pub fn not_found<Refusal>(program: &Program, refusal: Refusal) -> NameError<Refusal> {
    let mut missing_files = limits(program).missing_files;
    missing_files.sort_by_key(|file| !file.is_executable);
    NameError {
        refusal,
        missing_files,
        caveats: program.space.caveats(),
        knows_files: program.space.knows_modules,
    }
}

/// What all the names that one query stands for must have in common.
fn identity(name: &str, fit: Fit) -> String {
    match fit {
        Fit::Whole | Fit::WithoutScope => canonical(name),
        Fit::Template | Fit::TemplateWithoutScope => without_template_arguments(&canonical(name)),
    }
}

fn without_template_arguments(name: &str) -> String {
    let parts: Vec<_> = components(name)
        .into_iter()
        .map(|part| part.split_once('<').map_or(part, |(template, _)| template))
        .collect();
    parts.join("::")
}

/// `wanted` is a stem in lower case.
fn likeness(name: &str, wanted: &str) -> f64 {
    let own = stem(name).to_lowercase();
    let by_edits = strsim::normalized_damerau_levenshtein(&own, wanted);
    if own.contains(wanted) { by_edits.max(LIKENESS_OF_CONTAINING) } else { by_edits }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(typed: &str) -> Result<Vec<String>, ClassRefusal> {
        let names = ["net::Socket", "disk::File", "mock::File", "Box<int>", "Box<char const*>"];
        Query::new(typed).choose(names.into_iter().map(String::from))
    }

    #[test]
    fn a_namespace_is_needed_only_where_the_name_is_ambiguous() {
        assert_eq!(choose("Socket *").unwrap(), ["net::Socket"]);
        assert_eq!(choose("mock::File").unwrap(), ["mock::File"]);
        let classes = vec!["disk::File".into(), "mock::File".into()];
        assert_eq!(choose("File"), Err(ClassRefusal::Ambiguous { typed: "File".into(), classes }));
    }

    #[test]
    fn a_template_stands_for_all_its_specialisations() {
        assert_eq!(choose("Box").unwrap(), ["Box<char const*>", "Box<int>"]);
        assert_eq!(choose("Box<const char *>").unwrap(), ["Box<char const*>"]);
    }

    #[test]
    fn a_misspelt_name_gets_a_suggestion() {
        let similar = vec!["net::Socket".into()];
        assert_eq!(
            choose("Sokcet"),
            Err(ClassRefusal::Unknown { typed: "Sokcet".into(), similar })
        );
    }
}
