//! Opening what a linker takes: object files, archives of them, and linked files.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use object::read::archive::ArchiveFile;

use super::{DebugSearch, Elf, Finder, Image};
use crate::host::file;

/// A file, or each member of an archive.
pub fn open(path: &Path, finder: &Finder) -> Result<Vec<Arc<Image>>> {
    let open = || {
        let data = file::map(&file::open_regular(path)?)?;
        let Ok(archive) = ArchiveFile::parse(&data[..]) else {
            if data.starts_with(b"BC\xc0\xde") {
                bail!("it is LLVM bitcode; check the linked program, or compile without -flto");
            }
            let image = finder.open(path)?;
            ensure!(
                image.elf.headers.kind != object::elf::ET_CORE,
                "it is a core dump; pass it with --core"
            );
            return Ok(vec![image]);
        };
        let member = |member: object::Result<object::read::archive::ArchiveMember>| {
            let member = member.context("the archive is damaged")?;
            let name = String::from_utf8_lossy(member.name());
            let elf = match member.is_thin() {
                true => Elf::open(&path.with_file_name(&*name)),
                false => Elf::parse(
                    &path.with_file_name(format!(
                        "{}({name})",
                        path.file_name().unwrap_or_default().display()
                    )),
                    data.slice_ref(member.data(&data[..])?),
                ),
            };
            Ok(Arc::new(Image::new(
                elf.with_context(|| format!("in its member {name}"))?,
                DebugSearch::default(),
            )))
        };
        archive.members().map(member).collect::<Result<_>>()
    };
    open().with_context(|| format!("cannot read {}", path.display()))
}
