//! What stands behind each mapping in `/proc/PID/maps`.

use std::ops::Range;
use std::path::PathBuf;

use nix::sys::stat::makedev;

use crate::host::file::path_from_bytes;

/// The range, permissions, offset, device, inode and name. Only the name can have spaces.
const FIELD_COUNT: usize = 6;

/// How the names of private memory start that begins as zeros.
const ANONYMOUS_NAMES: [&[u8]; 5] =
    [b"[heap]", b"[stack", b"[anon:", b"/dev/zero", b"/anon_hugepage"];
/// How the names of files start that are memory or a device, rather than on a disk.
const MEMORY_NAMES: [&[u8]; 2] = [b"/memfd:", b"/dev/"];

pub(super) struct Area {
    pub range: Range<u64>,
    pub is_readable: bool,
    pub kind: Kind,
    pub file: FileId,
    /// Where in the file it starts.
    pub offset: u64,
    pub name: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Private, and zeros until it is touched.
    Anonymous,
    /// Others may have written it. Shared anonymous and System V memory have hidden files.
    Shared,
    /// A private mapping of a file, such as a library.
    CopyOfFile,
    /// The same of a file whose holes are filled when they are read through a mapping.
    CopyOfMemory,
    /// The kernel's own pages, such as the vDSO.
    Kernel,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct FileId {
    pub device: u64,
    pub inode: u64,
}

/// A process that runs may change its map while it is printed. What then overlaps is left out.
pub(super) fn parse(maps: &[u8]) -> Vec<Area> {
    let mut areas: Vec<Area> = Vec::new();
    for area in maps.split(|byte| *byte == b'\n').filter_map(parse_line) {
        if areas.last().is_none_or(|last| last.range.end <= area.range.start) {
            areas.push(area);
        }
    }
    areas
}

/// `None` for a line that describes no mapping.
pub(super) fn parse_line(line: &[u8]) -> Option<Area> {
    let hexadecimal = |digits| u64::from_str_radix(digits, 16).ok();
    let mut fields = line.splitn(FIELD_COUNT, |byte| *byte == b' ');
    let mut next_text = || str::from_utf8(fields.next()?).ok();
    let (start, end) = next_text()?.split_once('-')?;
    let permissions = next_text()?;
    let offset = hexadecimal(next_text()?)?;
    let (major, minor) = next_text()?.split_once(':')?;
    let inode = next_text()?.parse().ok()?;
    let name = fields.next().unwrap_or_default().trim_ascii_start();

    Some(Area {
        range: hexadecimal(start)?..hexadecimal(end)?,
        is_readable: permissions.starts_with('r'),
        kind: if permissions.ends_with('s') { Kind::Shared } else { private_kind(name) },
        file: FileId { device: makedev(hexadecimal(major)?, hexadecimal(minor)?), inode },
        offset,
        name: path_from_bytes(name),
    })
}

fn private_kind(name: &[u8]) -> Kind {
    let is_among = |starts: &[&[u8]]| starts.iter().any(|start| name.starts_with(start));
    if name.is_empty() || is_among(&ANONYMOUS_NAMES) {
        Kind::Anonymous
    } else if is_among(&MEMORY_NAMES) {
        Kind::CopyOfMemory
    } else if name.starts_with(b"[") {
        Kind::Kernel
    } else {
        Kind::CopyOfFile
    }
}
