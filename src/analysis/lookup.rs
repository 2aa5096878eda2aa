//! Finding a class by its name as people type it.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};

use crate::names::spelling::canonical;
use crate::names::{components, shorten, stem};

const MAX_LISTED: usize = 8;

pub struct Query {
    typed: String,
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

fn without_arguments(name: &str) -> String {
    let parts = components(name);
    parts
        .iter()
        .map(|part| &part[..part.find('<').unwrap_or(part.len())])
        .collect::<Vec<_>>()
        .join("::")
}

impl Query {
    pub fn new(typed: &str) -> Self {
        let spelling = canonical(typed.trim_end_matches(['*', '&', ' ']));
        Self { typed: typed.into(), stem: stem(&spelling).into(), spelling }
    }

    pub fn matches(&self, name: &str) -> bool {
        self.fit(name).is_some()
    }

    fn fit(&self, name: &str) -> Option<Fit> {
        if !name.contains(&self.stem) && !name.contains("std::") {
            return None;
        }
        let scoped = format!("::{}", self.spelling);
        let (full, short) = (canonical(name), canonical(&shorten(name, usize::MAX)));
        let template = without_arguments(&full);
        let fits = [
            (Fit::Whole, full == self.spelling || short == self.spelling),
            (Fit::WithoutScope, full.ends_with(&scoped) || short.ends_with(&scoped)),
            (Fit::Template, template == self.spelling),
            (Fit::TemplateWithoutScope, template.ends_with(&scoped)),
        ];
        fits.into_iter().find(|(_, holds)| *holds).map(|(fit, _)| fit)
    }

    /// The one class that is meant, or all the specialisations of the one template.
    pub fn choose(&self, names: impl Iterator<Item = String>) -> Result<Vec<String>> {
        let names: BTreeSet<_> = names.collect();
        let fitting: Vec<_> =
            names.iter().filter_map(|name| Some((self.fit(name)?, name))).collect();
        let Some(best) = fitting.iter().map(|(fit, _)| *fit).min() else {
            bail!(self.unknown(&names))
        };
        let mut meant: Vec<_> = fitting
            .into_iter()
            .filter(|(fit, _)| *fit == best)
            .map(|(_, name)| name.clone())
            .collect();
        // libstdc++ has two classes of many names, one for each of its ABIs.
        meant.retain(|name| name.contains("cxx11") || !self.typed.contains("cxx11"));
        meant.sort_by_key(|name| *name != self.typed);
        ensure!(!meant.is_empty(), self.unknown(&names));
        let kinds: BTreeSet<_> = meant
            .iter()
            .map(|it| {
                if best < Fit::Template { canonical(it) } else { without_arguments(&canonical(it)) }
            })
            .collect();
        if kinds.len() > 1 && best != Fit::Whole {
            bail!(self.ambiguous(&Vec::from_iter(kinds)));
        }
        Ok(meant)
    }

    pub fn ambiguous(&self, names: &[String]) -> String {
        let listed: String =
            names.iter().take(MAX_LISTED).map(|it| format!("\n  {}", shorten(it, 200))).collect();
        let more = names.len().saturating_sub(MAX_LISTED);
        let more = if more > 0 { format!("\n  and {more} more") } else { String::new() };
        format!("`{}` could mean several classes; name one:{listed}{more}", self.typed)
    }

    fn unknown(&self, names: &BTreeSet<String>) -> String {
        let wanted = self.stem.to_lowercase();
        let likeness =
            |name: &String| {
                let own = stem(name).to_lowercase();
                strsim::normalized_damerau_levenshtein(&own, &wanted)
                    .max(if own.contains(&wanted) { 0.65 } else { 0.0 })
            };
        let mut near: Vec<_> = names
            .iter()
            .map(|name| (likeness(name), name))
            .filter(|(score, _)| *score >= 0.6)
            .collect();
        near.sort_by(|a, b| b.0.total_cmp(&a.0));
        let near: Vec<_> = near.iter().take(4).map(|(_, name)| shorten(name, 60)).collect();
        match near.is_empty() {
            true => {
                format!("no polymorphic class is called `{}`; `vtbl class` lists them", self.typed)
            }
            false => format!(
                "no polymorphic class is called `{}`; did you mean {}?",
                self.typed,
                near.join(" or ")
            ),
        }
    }
}
