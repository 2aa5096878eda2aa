//! From a command line as people type it to one that clap can parse.

use std::ffi::OsString;

use anyhow::{Result, anyhow, bail};
use clap::{CommandFactory, Subcommand};

use super::args::Cli;
use super::commands::Question;
use super::options::{SortedWords, TypedOption};
use super::{files, pasted};

const DEFAULT_COMMAND: &str = "show";
/// A shorter word is one slip away from too much.
const SHORTEST_MISTYPED: usize = 3;
/// A word of this length may have two slips, and a shorter one only one.
const LENGTH_FOR_TWO_SLIPS: usize = 6;

/// Where a line was typed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Shell,
    Debugger,
}

pub struct TypedLine {
    /// The program's own name, and then the command.
    words: Vec<OsString>,
    place: Place,
    /// The word that stood where a command would, if it is none.
    first_operand: Option<OsString>,
}

impl TypedLine {
    /// Puts the command first, where options came before it, and makes it `show` where there is
    /// none. The first word is the program's own name.
    pub fn new(mut words: Vec<OsString>, place: Place) -> Self {
        let is_for_clap =
            |word: &OsString| matches!(word.to_str(), Some("-h" | "--help" | "-V" | "--version"));
        if words.get(1).is_none_or(is_for_clap) {
            return Self { words, place, first_operand: None };
        }

        let cli = Cli::command();
        let position = past_options(&cli, &words);
        let is_command = |word: &OsString| word == "help" || cli.find_subcommand(word).is_some();
        let mut first_operand = None;
        if words.get(position).is_some_and(is_command) {
            words[1..=position].rotate_right(1);
        } else {
            first_operand = words.get(position).cloned();
            words.insert(1, DEFAULT_COMMAND.into());
        }
        Self { words, place, first_operand }
    }

    /// The words, with an option for each file and one word for each pasted pointer.
    pub fn for_clap(&self) -> Result<Vec<OsString>> {
        let questions = questions();
        let Some(command) = self.words.get(1).and_then(|name| questions.find_subcommand(name))
        else {
            return Ok(self.words.clone());
        };
        let mut sorted = SortedWords::new(command, &self.words[2..]);
        files::move_to_options(command, &mut sorted, self.place)?;
        if let Some(file) = &self.first_operand
            && sorted.positionals.is_empty()
            && sorted.has("core")
        {
            bail!(
                "{} is a file, not an object; add an address or a global's name, or start with \
                 `vtbl crash` or `vtbl census`",
                file.display()
            );
        }
        if command.get_positionals().any(|word| word.get_id().as_str().starts_with("object")) {
            sorted.positionals = pasted::join_pointers(&sorted.positionals, self.place);
        }
        Ok([&self.words[..2], &sorted.into_words()].concat())
    }

    /// Adds the command that may have been meant. Only a line that has failed gets one, since its
    /// first word may as well be a variable.
    pub fn with_suggestion(&self, error: anyhow::Error) -> anyhow::Error {
        match self.meant_command() {
            Some(name) => {
                anyhow!("{}\nDid you mean `vtbl {name}`?", format!("{error:#}").trim_end())
            }
            None => error,
        }
    }

    /// clap's complaint. After a mistyped command, its advice would be on the wrong one.
    pub fn complaint(&self, error: &clap::Error) -> anyhow::Error {
        let whole = error.to_string();
        let message = whole.trim_start_matches("error: ");
        match message.split_once("\n\n") {
            Some((fault, _advice)) if self.meant_command().is_some() => anyhow!("{fault}"),
            _ => anyhow!("{message}"),
        }
    }

    pub fn meant_command(&self) -> Option<String> {
        let typed = self.first_operand.as_ref()?.to_str()?.to_lowercase();
        if typed.len() < SHORTEST_MISTYPED || !typed.chars().all(char::is_alphanumeric) {
            return None;
        }
        let max_slips = if typed.len() < LENGTH_FOR_TWO_SLIPS { 1 } else { 2 };
        let cli = if self.place == Place::Shell { Cli::command() } else { questions() };
        let listed = cli.get_subcommands().filter(|command| !command.is_hide_set());
        let names = listed.map(clap::Command::get_name).chain(["help"]);
        let (_, nearest) = names
            .map(|name| (strsim::damerau_levenshtein(name, &typed), name))
            .filter(|(slips, name)| *slips <= max_slips || name.starts_with(&typed))
            .min()?;
        Some(nearest.to_owned())
    }
}

/// The commands that work in a debugger too.
pub fn questions() -> clap::Command {
    Question::augment_subcommands(clap::Command::new("vtbl"))
}

/// The position of the first word that is neither an option nor an option's value.
fn past_options(cli: &clap::Command, words: &[OsString]) -> usize {
    // It has every option that the commands share.
    let default = cli.find_subcommand(DEFAULT_COMMAND).expect("the default is a command");
    let mut position = 1;
    while let Some(option) = words.get(position).and_then(|word| TypedOption::parse(default, word))
    {
        position += option.word_count;
    }
    position
}
