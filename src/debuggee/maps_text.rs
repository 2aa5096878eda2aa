//! A memory map as Linux prints it, which a live process and a minidump both have:
//!
//! ```text
//! 55d0c8a00000-55d0c8a02000 r-xp 00001000 fe:01 1234      /usr/bin/server (deleted)
//! ```

use std::collections::HashSet;
use std::path::PathBuf;

use tracing::debug;

use super::{MappedFile, Mapping, sorted_and_disjoint};
use crate::host::file::path_from_bytes;

/// The kernel adds this to the path of a file that was removed or replaced after it was mapped.
const DELETED: &[u8] = b" (deleted)";

/// The range, permissions, offset, device, inode and path. Only the path can have spaces.
const FIELD_COUNT: usize = 6;

pub(super) fn parse(text: &[u8]) -> Vec<Mapping> {
    let mut mappings = Vec::new();
    for line in lines(text) {
        match parse_line(line) {
            Some(mapping) => mappings.push(mapping),
            None => debug!(line = ?String::from_utf8_lossy(line), "skipped a damaged mapping"),
        }
    }
    sorted_and_disjoint(mappings)
}

/// The files that were removed or replaced after they were mapped.
pub(super) fn deleted_files(text: &[u8]) -> HashSet<PathBuf> {
    lines(text).filter_map(deleted_file).collect()
}

/// Takes a path as the kernel prints it, here and in a core.
pub(super) fn mapped_file(path: &[u8], offset: u64) -> MappedFile {
    let path = path.strip_suffix(DELETED).unwrap_or(path);
    MappedFile { path: path_from_bytes(path), offset }
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| *byte == b'\n').filter(|line| !line.is_empty())
}

/// `None` if the line is damaged.
fn parse_line(line: &[u8]) -> Option<Mapping> {
    let mut fields = line.splitn(FIELD_COUNT, |byte| *byte == b' ');
    let mut next_text = || str::from_utf8(fields.next()?).ok();
    let (start, end) = next_text()?.split_once('-')?;
    let permissions = next_text()?;
    let offset = hexadecimal(next_text()?)?;
    let _device = fields.next();
    let _inode = fields.next();
    let name = fields.next().unwrap_or_default().trim_ascii_start();

    // Other names, such as "[heap]", are no files.
    let file = if name.starts_with(b"/") { Some(mapped_file(name, offset)) } else { None };
    Some(Mapping {
        range: hexadecimal(start)?..hexadecimal(end)?,
        readable: permissions.contains('r'),
        writable: permissions.contains('w'),
        executable: permissions.contains('x'),
        file,
    })
}

fn hexadecimal(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits, 16).ok()
}

fn deleted_file(line: &[u8]) -> Option<PathBuf> {
    let line = line.strip_suffix(DELETED)?;
    let path_start = memchr::memchr(b'/', line)?;
    Some(path_from_bytes(&line[path_start..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &[u8] = b"1000-3000 r-xp 00002000 fe:01 12     /opt/my app (deleted)\n\
                          not a mapping\n\
                          5000-6000 rw-p 00000000 00:00 0      [heap]\n";

    #[test]
    fn a_damaged_line_costs_only_itself() {
        let [code, heap] = &parse(TEXT)[..] else { panic!("{:?}", parse(TEXT)) };
        assert_eq!(code.range, 0x1000..0x3000);
        assert!(code.readable && code.executable && !code.writable, "{code:?}");
        assert!(heap.writable && heap.file.is_none(), "{heap:?}");
    }

    #[test]
    fn a_deleted_file_has_the_path_that_the_program_saw() {
        let path = PathBuf::from("/opt/my app");
        let file = parse(TEXT).remove(0).file.unwrap();
        assert_eq!(file.path, path);
        assert_eq!(file.offset, 0x2000);
        assert_eq!(deleted_files(TEXT), HashSet::from([path]));
    }
}
