//! The `.crash` reports of apport, which Ubuntu keeps in `/var/crash`.
//!
//! A report is a list of `Key: value` lines, and a value goes on in lines that start with a space.
//! A binary value is the word `base64`, and then one compressed stream cut into pieces. Each piece
//! is encoded by itself, on a line that may be as long as the stream (`problem_report.py`).

use std::io::{self, ErrorKind, Read};
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use memchr::{memchr, memmem};

use super::file::DumpFile;
use super::inflate::{Compression, inflate_stream};
use crate::host::file::path_from_bytes;

/// apport writes this field first, and the others in the order of their names.
const FIRST_FIELD: &[u8] = b"ProblemType:";
/// Four characters of base64 stand for three bytes.
const GROUP_SIZE: usize = 4;
const BYTES_IN_GROUP: usize = 3;
/// How many characters are decoded at a time.
const BATCH_SIZE: usize = GROUP_SIZE << 14;
/// Enough for the magic number of any compression.
const MAGIC_SIZE: u64 = 8;
/// Linux's `PATH_MAX`.
const MAX_PATH_SIZE: usize = 4096;

pub(super) struct Report<'a>(&'a [u8]);

impl<'a> Report<'a> {
    pub fn of(data: &'a [u8]) -> Option<Self> {
        data.starts_with(FIRST_FIELD).then_some(Self(data))
    }

    pub fn core(&self) -> Result<DumpFile> {
        let Some((value, lines)) = self.field("CoreDump") else {
            bail!("it is an apport report with no core in it: it has no CoreDump field");
        };
        ensure!(value == b"base64", "it is an apport report whose CoreDump field holds no core");

        let mut magic = Vec::new();
        if let Err(error) = Base64Lines::new(lines).take(MAGIC_SIZE).read_to_end(&mut magic) {
            bail!("it is an apport report whose CoreDump field is damaged: {error}");
        }
        ensure!(!magic.is_empty(), "it is an apport report whose CoreDump field is empty");
        // Early versions of apport wrote zlib, which has no magic number.
        let compression = Compression::of(&magic).unwrap_or(Compression::Zlib);
        let size = lines.len() / GROUP_SIZE * BYTES_IN_GROUP;
        inflate_stream(Base64Lines::new(lines), size as u64, compression)
    }

    /// The program that crashed. For a script, `ExecutablePath` names the script instead.
    pub fn executable(&self) -> Option<PathBuf> {
        let (path, _) = self.field("InterpreterPath").or_else(|| self.field("ExecutablePath"))?;
        (path.len() <= MAX_PATH_SIZE).then(|| path_from_bytes(path))
    }

    /// What follows a key on its line, and all the lines after that.
    fn field(&self, key: &str) -> Option<(&'a [u8], &'a [u8])> {
        let label = format!("\n{key}:");
        let rest = &self.0[memmem::find(self.0, label.as_bytes())? + label.len()..];
        let (value, lines) = split_line(rest);
        Some((value.trim_ascii(), lines))
    }
}

fn split_line(text: &[u8]) -> (&[u8], &[u8]) {
    match memchr(b'\n', text) {
        Some(end) => (&text[..end], &text[end + 1..]),
        None => (text, &[]),
    }
}

/// The bytes of a binary value, decoded as they are asked for.
struct Base64Lines<'a> {
    /// What is left of the current line.
    line: &'a [u8],
    later_lines: &'a [u8],
    decoded: io::Cursor<Vec<u8>>,
}

impl<'a> Base64Lines<'a> {
    fn new(lines: &'a [u8]) -> Self {
        Self { line: &[], later_lines: lines, decoded: io::Cursor::default() }
    }

    /// `None` at the end of the value.
    fn next_batch(&mut self) -> Option<&'a [u8]> {
        while self.line.is_empty() {
            let (line, later_lines) = split_line(self.later_lines.strip_prefix(b" ")?);
            self.line = line.trim_ascii();
            self.later_lines = later_lines;
            // A report that is cut short can end within a group.
            if later_lines.is_empty() {
                self.line = &self.line[..self.line.len() / GROUP_SIZE * GROUP_SIZE];
            }
        }
        let (batch, rest) = self.line.split_at(self.line.len().min(BATCH_SIZE));
        self.line = rest;
        Some(batch)
    }
}

impl Read for Base64Lines<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.decoded.read(buffer)?;
        if count > 0 || buffer.is_empty() {
            return Ok(count);
        }
        let Some(batch) = self.next_batch() else { return Ok(0) };
        let Ok(bytes) = STANDARD.decode(batch) else {
            return Err(io::Error::new(ErrorKind::InvalidData, "a line is not base64"));
        };
        self.decoded = io::Cursor::new(bytes);
        self.decoded.read(buffer)
    }
}
