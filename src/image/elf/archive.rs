//! Opening what a linker takes: object files, archives of them, and linked files.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use object::read::archive::{ArchiveFile, ArchiveMember};

use super::ElfImage;
use super::file::Elf;
use crate::image::debug_search::DebugSearch;
use crate::image::format::ImageKind;
use crate::image::{Finder, Image};

/// How LLVM bitcode starts. With `-flto`, Clang writes that in place of an object file.
const BITCODE_MAGIC: &[u8] = b"BC\xc0\xde";

/// The file at `path`, whose bytes are `data`, or each member if it is an archive.
pub fn parse_link_input(path: &Path, data: &Bytes, finder: &Finder) -> Result<Vec<Arc<Image>>> {
    let Ok(archive) = ArchiveFile::parse(&data[..]) else {
        return Ok(vec![single_file(path, data, finder)?]);
    };
    let mut images = Vec::new();
    for member in archive.members() {
        let member = member.context("the archive is damaged")?;
        let format = ElfImage::new(parse_member(path, data, &member)?);
        images.push(Arc::new(Image::new(Box::new(format), DebugSearch::default())));
    }
    Ok(images)
}

fn single_file(path: &Path, data: &[u8], finder: &Finder) -> Result<Arc<Image>> {
    if data.starts_with(BITCODE_MAGIC) {
        bail!("it is LLVM bitcode; check the linked program, or compile without -flto");
    }
    let image = finder.open(path)?;
    if image.format.kind() == ImageKind::Dump {
        bail!("it is a core dump; pass it with --core");
    }
    Ok(image)
}

fn parse_member(archive: &Path, data: &Bytes, member: &ArchiveMember) -> Result<Elf> {
    let name = String::from_utf8_lossy(member.name());
    let file = if member.is_thin() {
        // A thin archive holds only its members' paths, which are relative to its own.
        Elf::open(&archive.with_file_name(&*name))
    } else {
        // Linkers call a member `libshapes.a(circle.o)`.
        let archive_name = archive.file_name().unwrap_or_default().display();
        let path = archive.with_file_name(format!("{archive_name}({name})"));
        Elf::parse(&path, data.slice_ref(member.data(&data[..])?))
    };
    file.with_context(|| format!("in its member {name}"))
}
