//! What Tab offers in a debugger.

use anyhow::Result;
use serde::Serialize;

use crate::analysis::stops::method_names;
use crate::analysis::verdict::sound_object;
use crate::bridge::line;
use crate::cli::args::Source;
use crate::cli::commands::Answer;
use crate::cli::commands::words::split_object;
use crate::cli::session::Session;
use crate::cli::typed::questions;
use crate::memory::Memory;
use crate::render::escape::escape;

const COMMANDS_WITH_METHOD: [&str; 2] = ["call", "break"];

#[derive(Serialize)]
struct Completions<'a> {
    /// The end of the line, which each of the words starts with.
    partial: &'a str,
    words: Vec<String>,
    /// The debugger's own completions of an expression fit too.
    expressions: bool,
}

/// `encoded` is all that is typed after `vtbl`, in hexadecimal.
pub fn answer(session: &Session, encoded: &str) -> Result<Answer> {
    let typed = String::from_utf8(hex::decode(encoded)?)?;
    let (before, partial) = typed.rsplit_once(' ').unwrap_or(("", &typed));
    let mut before = line::words(before);
    before.retain(|word| !word.starts_with('-'));

    let (mut words, expressions) = match &before[..] {
        [] => (command_names(), true),
        [command, rest @ ..] if COMMANDS_WITH_METHOD.contains(&command.as_str()) => {
            methods(session, rest).map_or((Vec::new(), true), |methods| (methods, false))
        }
        _ => (Vec::new(), true),
    };
    words.retain(|word| word.starts_with(partial));
    Ok(Answer::plain(serde_json::to_string(&Completions { partial, words, expressions })?))
}

fn command_names() -> Vec<String> {
    let questions = questions();
    let shown = questions.get_subcommands().filter(|command| !command.is_hide_set());
    shown.map(|command| command.get_name().to_owned()).collect()
}

/// `None` unless the words are a sound object. Tab is no time to say why they are not.
fn methods(session: &Session, words: &[String]) -> Option<Vec<String>> {
    let (object, rest) = split_object(words);
    if object.is_empty() || !rest.is_empty() {
        return None;
    }
    let source = Source::default();
    let program = session.running(&source).ok()?;
    let operand = session.operand(&program, &source, &object).ok()?;
    let sound = sound_object(&program, &Memory::new(&program.space), &operand)?;
    Some(method_names(&program, &sound.instance).iter().map(|name| escape(name)).collect())
}
