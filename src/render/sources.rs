//! The words for what a source of bytes, or a file on disk, could not give.

use std::fmt;

use super::text::count;
use crate::image::Difference;
use crate::report::MissingFile;
use crate::report::notes::{Caveat, Missing};

const MAX_LISTED_THREADS: usize = 8;

/// Which file it is, what is wrong with it, and how to supply it.
pub(super) fn missing_file(file: &MissingFile) -> String {
    let build_id = match &file.build_id {
        Some(id) => format!(" (build id {id})"),
        None => String::new(),
    };
    let option = if file.is_executable { "--exe" } else { "--sysroot or --lib-dir" };
    format!("{}{build_id} {}. Supply it with {option}.", file.path, file.problem)
}

impl fmt::Display for Caveat {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::CutShort { size, expected } => {
                write!(out, "The core is cut short: it has {size} of {expected} bytes.")
            }
            Self::RunningThreads(ids) => {
                let ids: Vec<_> = ids.iter().map(u64::to_string).collect();
                let subject = match &ids[..] {
                    [id] => format!("Thread {id} is"),
                    several if several.len() > MAX_LISTED_THREADS => {
                        format!("{} threads are", several.len())
                    }
                    several => format!("Threads {} are", several.join(", ")),
                };
                write!(
                    out,
                    "{subject} running, so memory may change while it is read. `interrupt -a` \
                     stops them all."
                )
            }
            Self::UnprovenFiles { first, others } => {
                write!(out, "{} cannot be verified", first.display())?;
                if *others > 0 {
                    write!(out, ", nor can {}", count(*others, "other file"))?;
                }
                write!(
                    out,
                    ": no build id is recorded, and the code could not be compared. After a \
                     rebuild, the names here may be wrong."
                )
            }
            Self::DamagedThreads(ids) => {
                let ids: Vec<_> = ids.iter().map(u32::to_string).collect();
                let ids = ids.join(", ");
                write!(out, "The registers of thread {ids} are unknown: the dump is damaged there.")
            }
            Self::BlockedThreads(ids) => {
                let ids: Vec<_> = ids.iter().map(u32::to_string).collect();
                let ids = ids.join(", ");
                write!(
                    out,
                    "The registers of thread {ids} are unknown: it is blocked in the kernel."
                )
            }
        }
    }
}

/// Follows the file's name in a sentence.
impl fmt::Display for Missing {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotFound => write!(out, "was not found"),
            Self::Mismatched { path, build_id } => {
                write!(out, "is needed, but {} is another build", path.display())?;
                match build_id {
                    Some(id) => write!(out, " ({})", hex::encode(id)),
                    None => Ok(()),
                }
            }
            Self::Differs { path, difference } => {
                let part = match difference {
                    Difference::Headers => "headers differ",
                    Difference::Constants => "constants differ",
                    Difference::Code => "code differs",
                };
                let path = path.display();
                write!(
                    out,
                    "is needed, but {path} is another build: its {part} from what was loaded"
                )
            }
            Self::OnlyDebugInfo { path } => {
                write!(out, "cannot be read from {}: it holds only debug info", path.display())
            }
            Self::Unreadable { path, reason } => {
                write!(out, "cannot be read from {}: {reason}", path.display())
            }
        }
    }
}
