//! Telling options and their values from the other words, before clap parses the line.

use std::ffi::OsString;

/// The words after a command's name, sorted by their part.
#[derive(Default)]
pub struct SortedWords {
    /// With their values, as typed.
    pub options: Vec<OsString>,
    pub positionals: Vec<OsString>,
    /// clap's ids of the options that have a value.
    given: Vec<String>,
}

impl SortedWords {
    pub fn new(command: &clap::Command, mut words: &[OsString]) -> Self {
        let mut sorted = Self::default();
        while let Some((first, rest)) = words.split_first() {
            if first == "--" {
                sorted.positionals.extend_from_slice(rest);
                break;
            }
            let Some(option) = TypedOption::parse(command, first) else {
                sorted.positionals.push(first.clone());
                words = rest;
                continue;
            };
            let (own, rest) = words.split_at(option.word_count.min(words.len()));
            sorted.options.extend_from_slice(own);
            sorted.given.extend(option.id);
            words = rest;
        }
        sorted
    }

    pub fn has(&self, id: &str) -> bool {
        self.given.iter().any(|given| given == id)
    }

    /// Turns a positional word into the value of an option whose id is its long name.
    pub fn move_to_option(&mut self, position: usize, id: &str) {
        let mut option = OsString::from(format!("--{id}="));
        option.push(self.positionals.remove(position));
        // At the end it would be taken for the value of an option that lacks its own.
        self.options.insert(0, option);
        self.given.push(id.to_owned());
    }

    pub fn into_words(self) -> Vec<OsString> {
        let looks_like_option = |word: &OsString| word.as_encoded_bytes().starts_with(b"-");
        if self.positionals.iter().any(looks_like_option) {
            [self.options, vec!["--".into()], self.positionals].concat()
        } else {
            [self.positionals, self.options].concat()
        }
    }
}

/// A word such as `--json`, `--core=FILE`, `-p`, `-p42` or `-vc`.
pub struct TypedOption {
    /// Set if it takes a value.
    id: Option<String>,
    /// Two, if the value is the next word.
    pub word_count: usize,
}

impl TypedOption {
    const FLAG: Self = Self { id: None, word_count: 1 };

    /// `None` for a word that is no option.
    pub fn parse(command: &clap::Command, word: &OsString) -> Option<Self> {
        let word = word.to_string_lossy();
        if word == "-" || word == "--" {
            return None;
        }
        let with_values = || command.get_opts().filter(|option| option.get_action().takes_values());
        let of = |option: &clap::Arg, has_value: bool| Self {
            id: Some(option.get_id().to_string()),
            word_count: if has_value { 1 } else { 2 },
        };

        if let Some(long) = word.strip_prefix("--") {
            let name = long.split_once('=').map_or(long, |(name, _)| name);
            let option = with_values().find(|option| option.get_long() == Some(name));
            return Some(option.map_or(Self::FLAG, |option| of(option, name != long)));
        }
        let mut letters = word.strip_prefix('-')?.chars();
        while let Some(letter) = letters.next() {
            if let Some(option) = with_values().find(|option| option.get_short() == Some(letter)) {
                return Some(of(option, !letters.as_str().is_empty()));
            }
        }
        Some(Self::FLAG)
    }
}
