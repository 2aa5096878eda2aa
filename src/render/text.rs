//! Styled lines, tables and paragraphs. Every string is escaped on its way in, so that text from
//! the target cannot drive a terminal.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use serde::Serialize;

use crate::names;

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const CLASS: Style = AnsiColor::Cyan.on_default().bold();
pub const FUNCTION: Style = AnsiColor::Yellow.on_default();
pub const ADDRESS: Style = AnsiColor::Blue.on_default();
pub const SOURCE: Style = AnsiColor::Green.on_default();
pub const THUNK: Style = AnsiColor::Magenta.on_default();
pub const WRONG: Style = AnsiColor::Red.on_default().bold();

/// Views are laid out for a terminal of this many columns.
pub const WIDTH: usize = 100;

/// Styled text within one line.
#[derive(Clone, Default)]
pub struct Line {
    text: String,
    width: usize,
}

impl Line {
    pub fn new(style: Style, text: impl ToString) -> Self {
        Self::default().then(style, text)
    }

    pub fn plain(text: impl ToString) -> Self {
        Self::new(PLAIN, text)
    }

    pub fn then(mut self, style: Style, text: impl ToString) -> Self {
        let text = escape(&text.to_string());
        if !text.is_empty() {
            self.width += text.chars().count();
            write!(self.text, "{style}{text}{style:#}").expect("a String accepts any text");
        }
        self
    }

    pub fn and(self, text: impl ToString) -> Self {
        self.then(PLAIN, text)
    }

    pub fn join(mut self, other: &Self) -> Self {
        self.text += &other.text;
        self.width += other.width;
        self
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn unstyled(&self) -> String {
        anstream::adapter::strip_str(&self.text).to_string()
    }

    fn padded_to(self, width: usize) -> Self {
        let padding = width.saturating_sub(self.width);
        self.and(" ".repeat(padding))
    }
}

pub struct Text {
    out: String,
    pub verbose: bool,
    /// The options that a suggested command needs to read the same program.
    pub source: String,
    /// A scope such as `net::`, which the title has shown and names below it leave out.
    pub implied_scope: String,
}

impl Text {
    pub fn new(verbose: bool, source: String) -> Self {
        Self { out: String::new(), verbose, source, implied_scope: String::new() }
    }

    pub fn finish(self) -> String {
        self.out.trim_end().to_owned() + "\n"
    }

    /// A class or function name, shortened unless the view is verbose.
    pub fn name(&self, full: &str) -> String {
        self.name_within(full, 60)
    }

    /// Like [`Self::name`], giving up template arguments and parameters to approach `width`.
    pub fn name_within(&self, full: &str, width: usize) -> String {
        match self.verbose {
            true => full.to_owned(),
            false => names::shorten(full.strip_prefix(&self.implied_scope).unwrap_or(full), width),
        }
    }

    pub fn line(&mut self, line: Line) {
        self.out += line.text.trim_end();
        self.out.push('\n');
    }

    /// One empty line, unless at the top or after another.
    pub fn gap(&mut self) {
        if !self.out.is_empty() && !self.out.ends_with("\n\n") {
            self.out.push('\n');
        }
    }

    pub fn indented(&mut self, indent: usize, line: Line) {
        self.line(Line::default().padded_to(indent).join(&line));
    }

    /// Prose, wrapped at spaces.
    pub fn paragraph(&mut self, indent: usize, style: Style, prose: &str) {
        self.hanging(Line::default().padded_to(indent), indent, style, prose);
    }

    /// `Label: prose`, with standard names in the prose shortened.
    pub fn labelled(&mut self, style: Style, label: &str, prose: &str) {
        let prose = self.name_within(prose, usize::MAX);
        self.hanging(Line::new(style, format!("{label}: ")), 2, PLAIN, &prose);
    }

    /// Prose that goes on from `start`, and wraps to an indent.
    pub fn hanging(&mut self, mut start: Line, indent: usize, style: Style, prose: &str) {
        let mut line = String::new();
        for word in prose.split(' ') {
            if !line.is_empty() && start.width + line.chars().count() + word.chars().count() > WIDTH
            {
                self.line(start.then(style, line.trim_end()));
                (start, line) = (Line::default().padded_to(indent), String::new());
            }
            line += word;
            line.push(' ');
        }
        self.line(start.then(style, line.trim_end()));
    }

    /// Rows with their columns aligned.
    pub fn table(&mut self, indent: usize, rows: &[Vec<Line>]) {
        aligned(rows).into_iter().for_each(|line| self.indented(indent, line));
    }
}

/// Joins each row's cells, left-aligned in columns two spaces apart. A row's last cell does not
/// widen its column.
pub fn aligned(rows: &[Vec<Line>]) -> Vec<Line> {
    let filled =
        |row: &[Line]| row.iter().rposition(|cell| cell.width > 0).map_or(0, |last| last + 1);
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in rows {
        for (cell, width) in row[..filled(row).saturating_sub(1)].iter().zip(&mut widths) {
            *width = cell.width.max(*width);
        }
    }
    let join = |row: &Vec<Line>| {
        let (mut line, mut start) = (Line::default(), 0);
        for (cell, width) in row[..filled(row)].iter().zip(&widths) {
            line = line.padded_to(start).join(cell);
            start += if *width > 0 { width + 2 } else { 0 };
        }
        line
    };
    rows.iter().map(join).collect()
}

/// "1 slot", "2 slots"
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    let ending = if noun.ends_with('s') { "es" } else { "s" };
    let digits = if number < 10_000 {
        number.to_string()
    } else {
        indicatif::HumanCount(number).to_string()
    };
    format!("{digits} {noun}{}", if number == 1 { "" } else { ending })
}

/// "a Pipe", "an Item"
pub fn with_article(noun: &str) -> String {
    format!(
        "{} {noun}",
        if noun.starts_with(['A', 'E', 'I', 'O', 'a', 'e', 'i', 'o']) { "an" } else { "a" }
    )
}

/// Control characters, and those that reorder text or break lines.
fn is_unsafe(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}')
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unsafe(character) {
            escaped.extend(character.escape_default())
        } else {
            escaped.push(character)
        }
    }
    escaped
}

/// Like [`escape`], for a message that has line breaks of its own.
pub fn escape_lines(text: &str) -> String {
    text.lines().map(escape).collect::<Vec<_>>().join("\n")
}

/// One line of JSON. JSON itself would let DEL, C1 and reordering characters through.
pub fn json_line(report: &impl Serialize) -> serde_json::Result<String> {
    let mut line = String::new();
    for character in serde_json::to_string(report)?.chars() {
        if is_unsafe(character) {
            line += &format!("\\u{:04x}", u32::from(character))
        } else {
            line.push(character)
        }
    }
    Ok(line + "\n")
}
