//! Inflating a compressed dump into a file that has no name, and so is gone however `vtbl` ends.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tracing::debug;

use super::Format;
use super::file::DumpFile;
use crate::debuggee::headers::Headers;
use crate::host::file;
use crate::host::progress::Progress;

/// The largest inflated dump.
const MAX_SIZE: u64 = 1 << 40;
/// Inflating stops before the disk has less than this left.
const DISK_RESERVE: u64 = 256 << 20;
/// How much is inflated between two writes.
const PIECE_SIZE: usize = 8 << 20;
/// A block of this size that holds only zeros is not written.
const HOLE_SIZE: usize = 64 << 10;
const INPUT_BUFFER_SIZE: usize = 64 << 10;

/// The largest window that `zstd --long` makes. By default a decoder refuses one above 2^27.
const ZSTD_MAX_WINDOW_LOG: u32 = 31;
/// 1 GiB. `xz -9` needs 65 MiB.
const XZ_MEMORY_LIMIT_KIB: u32 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Compression {
    Zstd,
    Lz4,
    Xz,
    Gzip,
    /// Only within an apport report.
    Zlib,
}

const ZSTD_MAGIC: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];
/// The first of the skippable frames (RFC 8878, 3.1.2), with which `pzstd` starts a file.
const ZSTD_SKIPPABLE_MAGIC: &[u8] = &[0x50, 0x2a, 0x4d, 0x18];
const LZ4_MAGIC: &[u8] = &[0x04, 0x22, 0x4d, 0x18];
const XZ_MAGIC: &[u8] = b"\xfd7zXZ";
const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];

impl Compression {
    pub fn of(data: &[u8]) -> Option<Self> {
        let magics = [
            (ZSTD_MAGIC, Self::Zstd),
            (ZSTD_SKIPPABLE_MAGIC, Self::Zstd),
            (LZ4_MAGIC, Self::Lz4),
            (XZ_MAGIC, Self::Xz),
            (GZIP_MAGIC, Self::Gzip),
        ];
        let (_, compression) = magics.into_iter().find(|(magic, _)| data.starts_with(magic))?;
        Some(compression)
    }

    /// Each of these reports input that ends too soon as [`ErrorKind::UnexpectedEof`].
    fn decoder<'a>(self, input: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(input)?;
                decoder.window_log_max(ZSTD_MAX_WINDOW_LOG)?;
                Box::new(decoder)
            }
            Self::Lz4 => Box::new(lz4_flex::frame::FrameDecoder::new(input)),
            Self::Xz => {
                let allow_multiple_streams = true;
                Box::new(lzma_rust2::XzReader::new_mem_limit(
                    input,
                    allow_multiple_streams,
                    XZ_MEMORY_LIMIT_KIB,
                ))
            }
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
            Self::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(input)),
        })
    }
}

pub(super) fn inflate(data: &[u8], compression: Compression) -> Result<DumpFile> {
    inflate_stream(data, data.len() as u64, compression)
}

/// A stream that is cut short gives a dump that is. `size` is only for the progress bar.
pub(super) fn inflate_stream(
    data: impl Read,
    size: u64,
    compression: Compression,
) -> Result<DumpFile> {
    let progress = Progress::new("Inflating", size);
    let input = WatchedInput { rest: data, progress: &progress };
    let mut decoder = compression.decoder(BufReader::with_capacity(INPUT_BUFFER_SIZE, input))?;
    let mut output = SparseFile::create()?;
    debug!(?compression, directory = ?output.directory, "inflating the dump");

    let mut piece = Vec::with_capacity(PIECE_SIZE);
    let mut useful_size = MAX_SIZE;
    loop {
        piece.clear();
        // What came before an error is in `piece`, and is kept.
        let outcome = decoder.by_ref().take(PIECE_SIZE as u64).read_to_end(&mut piece);
        if output.size == 0 {
            useful_size = useful_size_of(&piece)?;
        }
        output.append(&piece)?;

        match outcome {
            Ok(PIECE_SIZE) if output.size < useful_size => {}
            Ok(_) => break,
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                debug!(inflated = output.size, "the compressed data is cut short");
                break;
            }
            Err(error) => {
                bail!("its compressed data is damaged after {} bytes: {error}", output.size)
            }
        }
    }
    output.finish()
}

/// How much is worth inflating of a dump that starts with these bytes.
fn useful_size_of(start: &[u8]) -> Result<u64> {
    match Format::of(start) {
        None => bail!("it is compressed, but holds no core dump, or is cut short or damaged"),
        Some(Format::Minidump) => Ok(MAX_SIZE),
        Some(Format::Elf) => {
            // The headers may be longer than `start`. Damage is reported when the whole is parsed.
            let Ok(headers) = Headers::parse(start) else { return Ok(MAX_SIZE) };
            // What follows the last segment is of no use, however much there is.
            let size = headers.end_in_file().unwrap_or(MAX_SIZE);
            ensure!(size <= MAX_SIZE, "it claims {size} bytes, past the limit of {MAX_SIZE}");
            Ok(size)
        }
    }
}

/// The compressed bytes. Taking them moves the progress bar.
struct WatchedInput<'a, R> {
    rest: R,
    progress: &'a Progress,
}

impl<R: Read> Read for WatchedInput<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.rest.read(buffer)?;
        self.progress.advance(count as u64);
        Ok(count)
    }
}

/// Most of a large core is often zeros, which take no room as holes.
struct SparseFile {
    file: File,
    directory: PathBuf,
    size: u64,
}

impl SparseFile {
    fn create() -> Result<Self> {
        let directory = file::scratch_directory();
        let file = tempfile::tempfile_in(&directory).with_context(|| no_room_in(&directory))?;
        Ok(Self { file, directory, size: 0 })
    }

    fn append(&mut self, piece: &[u8]) -> Result<()> {
        self.write_at_end(piece).with_context(|| no_room_in(&self.directory))?;
        self.size += piece.len() as u64;
        Ok(())
    }

    fn write_at_end(&self, piece: &[u8]) -> Result<()> {
        static ZEROS: [u8; HOLE_SIZE] = [0; HOLE_SIZE];

        // A small dump need not leave more than its own size, so it still fits on a small disk.
        let needed = DISK_RESERVE.min(self.size) + piece.len() as u64;
        ensure!(file::free_space(&self.file)? > needed, "the disk is nearly full");

        for (index, block) in piece.chunks(HOLE_SIZE).enumerate() {
            if block != &ZEROS[..block.len()] {
                file::write_all_at(&self.file, block, self.size + (index * HOLE_SIZE) as u64)?;
            }
        }
        Ok(())
    }

    fn finish(self) -> Result<DumpFile> {
        // A hole at the end exists only once the length is set.
        self.file.set_len(self.size).with_context(|| no_room_in(&self.directory))?;
        Ok(DumpFile::map(self.file)?)
    }
}

fn no_room_in(directory: &Path) -> String {
    format!("cannot inflate it into {}; set TMPDIR to a directory with room", directory.display())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    /// Passes for a minidump. It has noise, which no encoder shrinks, and then a hole.
    fn dump() -> Vec<u8> {
        let mut random = fastrand::Rng::with_seed(1);
        let mut dump = Format::MINIDUMP_MAGIC.to_vec();
        dump.resize_with(300_000, || random.u8(..));
        dump.resize(dump.len() + 2 * HOLE_SIZE, 0);
        dump
    }

    /// No encoder for xz is linked; `tests/dumps.rs` uses the tool.
    fn compressed_forms(dump: &[u8]) -> [Vec<u8>; 3] {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(dump).unwrap();
        let small_blocks =
            lz4_flex::frame::FrameInfo::new().block_size(lz4_flex::frame::BlockSize::Max64KB);
        let mut lz4 = lz4_flex::frame::FrameEncoder::with_frame_info(small_blocks, Vec::new());
        lz4.write_all(dump).unwrap();
        [gzip.finish().unwrap(), lz4.finish().unwrap(), zstd::encode_all(dump, 1).unwrap()]
    }

    #[test]
    fn a_whole_stream_gives_the_dump_and_a_cut_one_its_start() {
        let dump = dump();
        for compressed in compressed_forms(&dump) {
            let compression = Compression::of(&compressed).unwrap();
            assert!(inflate(&compressed, compression).unwrap().data == dump, "{compression:?}");

            let start = inflate(&compressed[..compressed.len() * 2 / 3], compression).unwrap().data;
            assert!(start.len() < dump.len() && dump.starts_with(&start), "{compression:?}");
        }
    }

    #[test]
    fn damage_is_not_taken_for_a_cut() {
        let [mut gzip, ..] = compressed_forms(&dump());
        // A gzip file ends with a checksum and a size, of four bytes each.
        let checksum = gzip.len() - 8;
        gzip[checksum] ^= 1;
        let error = inflate(&gzip, Compression::Gzip).unwrap_err();
        assert!(error.to_string().contains("damaged after"), "{error}");
    }
}
