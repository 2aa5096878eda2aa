//! Styled lines, tables and paragraphs. Every string is escaped on its way in, so that text from
//! the target cannot drive a terminal.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};

use super::escape::escape;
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
/// The room for a name that shares its line with a few words.
const USUAL_NAME_WIDTH: usize = 60;
/// Under a label such as `Note:`.
const LABEL_INDENT: usize = 2;
const COLUMN_GAP: usize = 2;
/// Smaller numbers read well without a separator.
const LEAST_WITH_SEPARATORS: u64 = 10_000;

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

    /// Appends text in a style.
    pub fn then(mut self, style: Style, text: impl ToString) -> Self {
        let text = escape(&text.to_string());
        if !text.is_empty() {
            self.width += text.chars().count();
            write!(self.text, "{style}{text}{style:#}").expect("a String accepts any text");
        }
        self
    }

    /// Appends plain text.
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

/// A view that is being written.
pub struct Text {
    out: String,
    pub verbose: bool,
    /// Inherited slots are folded.
    pub brief: bool,
    /// The options that a suggested command needs to read the same program.
    pub source: String,
    /// A scope such as `net::`, which the title has shown and names below it leave out.
    pub implied_scope: String,
}

impl Text {
    pub fn new(verbose: bool, source: String) -> Self {
        Self { out: String::new(), verbose, brief: false, source, implied_scope: String::new() }
    }

    pub fn finish(self) -> String {
        self.out.trim_end().to_owned() + "\n"
    }

    /// A class or function name, shortened unless the view is verbose.
    pub fn name(&self, full: &str) -> String {
        self.name_within(full, USUAL_NAME_WIDTH)
    }

    /// Like [`Self::name`], giving up template arguments and parameters to approach `width`.
    pub fn name_within(&self, full: &str, width: usize) -> String {
        if self.verbose {
            return full.to_owned();
        }
        names::shorten(full.strip_prefix(&self.implied_scope).unwrap_or(full), width)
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
        self.labelled_verbatim(style, label, &prose);
    }

    /// `Label: prose`, untouched: for prose that quotes text from the target, or a path.
    pub fn labelled_verbatim(&mut self, style: Style, label: &str, prose: &str) {
        self.hanging(Line::new(style, format!("{label}: ")), LABEL_INDENT, PLAIN, prose);
    }

    /// Prose that goes on from `start`, and wraps to an indent.
    pub fn hanging(&mut self, mut start: Line, indent: usize, style: Style, prose: &str) {
        let mut line = String::new();
        for word in prose.split(' ') {
            if !line.is_empty() && start.width + line.chars().count() + word.chars().count() > WIDTH
            {
                self.line(start.then(style, line.trim_end()));
                start = Line::default().padded_to(indent);
                line.clear();
            }
            line += word;
            line.push(' ');
        }
        self.line(start.then(style, line.trim_end()));
    }

    /// Rows with their columns aligned.
    pub fn table(&mut self, indent: usize, rows: &[Vec<Line>]) {
        for line in aligned(rows) {
            self.indented(indent, line);
        }
    }
}

/// Joins each row's cells, left-aligned in columns two spaces apart. A row's last cell does not
/// widen its column.
pub fn aligned(rows: &[Vec<Line>]) -> Vec<Line> {
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in rows {
        let Some((_, leading)) = filled_cells(row).split_last() else { continue };
        for (cell, width) in leading.iter().zip(&mut widths) {
            *width = cell.width.max(*width);
        }
    }
    rows.iter().map(|row| joined(filled_cells(row), &widths)).collect()
}

/// A row up to its last cell that is not empty.
fn filled_cells(row: &[Line]) -> &[Line] {
    let count = row.iter().rposition(|cell| cell.width > 0).map_or(0, |last| last + 1);
    &row[..count]
}

fn joined(cells: &[Line], widths: &[usize]) -> Line {
    let mut line = Line::default();
    let mut column = 0;
    for (cell, width) in cells.iter().zip(widths) {
        line = line.padded_to(column).join(cell);
        // A column that is empty in every row takes no room.
        if *width > 0 {
            column += width + COLUMN_GAP;
        }
    }
    line
}

/// "1 slot", "2 slots"
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    if number == 1 {
        return format!("1 {noun}");
    }
    let ending = if noun.ends_with('s') { "es" } else { "s" };
    if number < LEAST_WITH_SEPARATORS {
        format!("{number} {noun}{ending}")
    } else {
        format!("{} {noun}{ending}", indicatif::HumanCount(number))
    }
}

/// "a Pipe", "an Item"
pub fn with_article(noun: &str) -> String {
    // A name that starts with U is more often a "User" than an "Update".
    let starts_with_vowel = noun.starts_with(['A', 'E', 'I', 'O', 'a', 'e', 'i', 'o']);
    format!("{} {noun}", if starts_with_vowel { "an" } else { "a" })
}
