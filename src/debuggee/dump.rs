//! Opening a dump file of any supported kind.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;

use super::core::Core;
use super::headers::{Headers, PAGE};
use super::{Debuggee, minidump};
use crate::host::file;
use crate::host::file::Stamp;
use crate::host::progress::Progress;
use crate::locked;

/// The largest inflated dump.
const MAX_SIZE: u64 = 1 << 40;
/// Inflating stops before the disk has less than this left.
const RESERVE: u64 = 256 << 20;
const PIECE: usize = 8 << 20;

/// The last dump that was inflated, for a debugger's next command.
static INFLATED: Mutex<Option<(Stamp, Bytes)>> = Mutex::new(None);

pub fn open(path: &Path) -> Result<Box<dyn Debuggee>> {
    let open = || -> Result<Box<dyn Debuggee>> {
        let file = file::open_regular(path)?;
        let (mut data, stamp) = (file::map(&file)?, Stamp::of(&file.metadata()?));
        ensure!(!data.is_empty(), "it is empty; `ulimit -c unlimited` lets the kernel write cores");
        let mut last = locked(&INFLATED);
        if let Some((_, known)) = last.as_ref().filter(|(old, _)| *old == stamp) {
            data = known.clone();
        } else if let Some(inflated) = inflate(&data)? {
            data = last.insert((stamp, inflated)).1.clone();
        }
        parse(data)
    };
    open().with_context(|| format!("cannot read the core {}", path.display()))
}

/// Reads a dump that is not compressed.
pub fn parse(data: Bytes) -> Result<Box<dyn Debuggee>> {
    let core = if data.starts_with(b"MDMP") { minidump::parse(data) } else { Core::parse(data) }?;
    Ok(Box::new(core))
}

struct Counted<'a>(&'a [u8], &'a Progress);

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(buffer).inspect(|count| self.1.advance(*count as u64))
    }
}

/// Inflates a compressed dump into a file that has no name, and so is gone however `vtbl` ends.
fn inflate(data: &[u8]) -> Result<Option<Bytes>> {
    if data.starts_with(b"\x7fELF") {
        return Ok(None);
    }
    let progress = Progress::new("Inflating", data.len() as u64);
    let source = std::io::BufReader::with_capacity(1 << 16, Counted(data, &progress));
    let mut stream: Box<dyn Read> = match data {
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50, 0x2a, 0x4d, 0x18, ..] => {
            let mut decoder = zstd::Decoder::with_buffer(source)?;
            decoder.window_log_max(31)?;
            Box::new(decoder)
        }
        [0x04, 0x22, 0x4d, 0x18, ..] => Box::new(lz4_flex::frame::FrameDecoder::new(source)),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => {
            Box::new(lzma_rust2::XzReader::new_mem_limit(source, true, 1 << 20))
        }
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(source)),
        _ => return Ok(None),
    };
    // /tmp is often memory, which a large core would fill.
    let directory =
        std::env::var_os("TMPDIR").filter(|it| !it.is_empty()).unwrap_or("/var/tmp".into());
    let room = || {
        format!(
            "cannot inflate it into {}; set TMPDIR to a directory with room",
            directory.display()
        )
    };
    let output = tempfile::tempfile_in(&directory).with_context(room)?;
    let (mut piece, mut size, mut limit) = (Vec::with_capacity(PIECE), 0, MAX_SIZE);
    loop {
        piece.clear();
        let outcome = stream.by_ref().take(PIECE as u64).read_to_end(&mut piece);
        if size == 0 && !piece.starts_with(b"MDMP") {
            ensure!(
                piece.starts_with(b"\x7fELF"),
                "it is compressed, but holds no core dump, or is cut short or damaged"
            );
            // What follows the last segment is of no use, however much there is.
            let ends = Headers::parse(&piece).map(|it| {
                it.segments.iter().map(|it| it.offset.saturating_add(it.file_size)).max()
            });
            limit = ends.ok().flatten().unwrap_or(MAX_SIZE);
            ensure!(limit <= MAX_SIZE, "it claims {limit} bytes, past the limit of {MAX_SIZE}");
        }
        write_sparse(&output, &piece, size).with_context(room)?;
        size += piece.len() as u64;
        match outcome {
            Ok(PIECE) if size < limit => {}
            // A stream that is cut short gives a core that is.
            Err(error)
                if error.kind() != ErrorKind::UnexpectedEof
                    && !error.to_string().contains("EOF") =>
            {
                bail!("its compressed data is damaged after {size} bytes: {error}")
            }
            _ => break,
        }
    }
    output.set_len(size).with_context(room)?;
    Ok(Some(file::map(&output)?))
}

/// Most of a large core is often zeros, which take no room as holes.
fn write_sparse(output: &File, piece: &[u8], offset: u64) -> Result<()> {
    let disk = nix::sys::statvfs::fstatvfs(output)?;
    let free = disk.blocks_available() as u64 * disk.fragment_size() as u64;
    ensure!(free > RESERVE.min(offset) + piece.len() as u64, "the disk is nearly full");
    const BLOCK: usize = 16 * PAGE as usize;
    for (index, block) in
        piece.chunks(BLOCK).enumerate().filter(|(_, it)| **it != [0; BLOCK][..it.len()])
    {
        output.write_all_at(block, offset + (index * BLOCK) as u64)?;
    }
    Ok(())
}
