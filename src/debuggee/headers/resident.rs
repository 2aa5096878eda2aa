//! A module's headers as a debuggee holds them.
//!
//! A linker puts the program headers and the build id in a file's first page. Tools that add
//! segments to a finished file, as BOLT and patchelf do, must move them to where there is room.

use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, FileKind, elf, pod};
use tracing::debug;

use super::{Headers, PAGE, Segment};
use crate::debuggee::{Debuggee, mapping_at};

/// Linux refuses to run a file whose program headers take more.
const MAX_TABLE_SIZE: u64 = 64 << 10;
/// Real files have up to four, of a few dozen bytes each.
const MAX_NOTE_SEGMENTS: usize = 8;

/// A note starts with three fields of this size: the sizes of its owner and data, and its kind.
const NOTE_FIELD_SIZE: usize = 4;
const BUILD_ID_OWNER: &[u8] = b"GNU\0";

/// What the start of a module says of it.
pub struct Resident {
    /// Its `segments` are empty if they lie in a page that the debuggee does not hold.
    pub headers: Headers,
    pub build_id: Option<Vec<u8>>,
}

/// Where the program headers are in the file.
struct Table {
    offset: u64,
    size: u64,
}

impl Resident {
    /// This probes: `None` means that the debuggee does not hold the page at `base`, or that no
    /// ELF file starts there.
    pub fn at(debuggee: &dyn Debuggee, base: u64) -> Option<Self> {
        let mut page = [0; PAGE as usize];
        debuggee.read(base, &mut page).ok()?;
        let headers = match FileKind::parse(&page[..]) {
            Ok(FileKind::Elf32) => read::<elf::FileHeader32<Endianness>>(debuggee, base, &page)?,
            Ok(FileKind::Elf64) => read::<elf::FileHeader64<Endianness>>(debuggee, base, &page)?,
            _ => return None,
        };
        let build_id = if headers.segments.is_empty() {
            debug!(base = format_args!("{base:#x}"), "a module's program headers are not held");
            build_id_in_page(&headers, &page)
        } else {
            build_id_in_notes(debuggee, base, &headers)
        };
        Some(Self { headers, build_id })
    }
}

fn read<Header: FileHeader<Endian = Endianness>>(
    debuggee: &dyn Debuggee,
    base: u64,
    page: &[u8],
) -> Option<Headers> {
    let header = Header::parse(page).ok()?;
    let endian = header.endian().ok()?;
    let entry_size = size_of::<Header::ProgramHeader>() as u64;
    let table = Table {
        offset: header.e_phoff(endian).into(),
        size: u64::from(header.e_phnum(endian)) * entry_size,
    };
    if table.size == 0 || table.size > MAX_TABLE_SIZE {
        return None;
    }

    let mut headers = Headers::without_segments(header, endian);
    let is_in_first_page = table.offset.saturating_add(table.size) <= PAGE;
    for address in places_of_table(debuggee, base, table.offset) {
        let Some(segments) =
            segments_at::<Header::ProgramHeader>(debuggee, address, &table, endian)
        else {
            continue;
        };
        headers.segments = segments;
        if is_in_first_page || loads_own_table(&headers, &table, address.wrapping_sub(base)) {
            return Some(headers);
        }
        headers.segments.clear();
    }
    Some(headers)
}

/// The addresses at which a place in a module's file may be mapped, likeliest first.
fn places_of_table(debuggee: &dyn Debuggee, base: u64, offset: u64) -> Vec<u64> {
    // BOLT and patchelf try to keep this distance, as kernels before 5.18 take it for granted.
    let mut places = vec![base.wrapping_add(offset)];
    let mappings = debuggee.mappings();
    let own_file = mapping_at(mappings, base).and_then(|mapping| mapping.file.as_ref());
    if offset >= PAGE
        && let Some(own_file) = own_file
    {
        for mapping in mappings.iter().filter(|mapping| mapping.range.start >= base) {
            if let Some(file) = &mapping.file
                && let Some(distance) = offset.checked_sub(file.offset)
                && distance < mapping.range.end - mapping.range.start
                && file.path == own_file.path
            {
                places.push(mapping.range.start + distance);
            }
        }
    }
    places
}

/// `None` if the debuggee does not hold the table.
fn segments_at<Entry: ProgramHeader<Endian = Endianness>>(
    debuggee: &dyn Debuggee,
    address: u64,
    table: &Table,
    endian: Endianness,
) -> Option<Vec<Segment>> {
    let mut bytes = vec![0; table.size as usize];
    debuggee.read(address, &mut bytes).ok()?;
    let entries = pod::slice_from_all_bytes::<Entry>(&bytes).ok()?;
    Some(entries.iter().map(|entry| Segment::from_header(entry, endian)).collect())
}

/// Whether headers that were found `distance` bytes into a module say that they belong there,
/// which other bytes do not by chance.
fn loads_own_table(headers: &Headers, table: &Table, distance: u64) -> bool {
    let address = headers.first_address().wrapping_add(distance);
    headers.loads().any(|segment| {
        segment.contains(address)
            && segment.offset.wrapping_add(address - segment.address) == table.offset
    })
}

fn build_id_in_notes(debuggee: &dyn Debuggee, base: u64, headers: &Headers) -> Option<Vec<u8>> {
    let bias = base.wrapping_sub(headers.first_address());
    for segment in headers.of_kind(elf::PT_NOTE).take(MAX_NOTE_SEGMENTS) {
        let mut bytes = vec![0; segment.file_size.min(PAGE) as usize];
        if debuggee.read(segment.address.wrapping_add(bias), &mut bytes).is_err() {
            debug!(base = format_args!("{base:#x}"), "a module's notes are not held");
            continue;
        }
        let mut notes = Vec::new();
        if let Err(error) = headers.append_notes(&bytes, segment.align, &mut notes) {
            debug!(base = format_args!("{base:#x}"), %error, "a module has a damaged note");
        }
        if let Some(note) = notes.iter().find(|note| note.is_build_id()) {
            return Some(note.data.to_vec());
        }
    }
    None
}

/// Finds the build id's note by its own header, twelve bytes of which are always the same.
fn build_id_in_page(headers: &Headers, page: &[u8]) -> Option<Vec<u8>> {
    let field = |index: usize, note: &[u8]| {
        headers.arch.unsigned(&note[index * NOTE_FIELD_SIZE..][..NOTE_FIELD_SIZE])
    };
    let header_size = 3 * NOTE_FIELD_SIZE + BUILD_ID_OWNER.len();
    for (start, note) in page.windows(header_size).enumerate().step_by(NOTE_FIELD_SIZE) {
        if note.ends_with(BUILD_ID_OWNER)
            && field(0, note) == BUILD_ID_OWNER.len() as u64
            && field(2, note) == u64::from(elf::NT_GNU_BUILD_ID.0)
        {
            return page[start + header_size..].get(..field(1, note) as usize).map(<[u8]>::to_vec);
        }
    }
    None
}
