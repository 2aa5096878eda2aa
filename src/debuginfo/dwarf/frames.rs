//! The source line of an instruction, and the functions that are inlined there (6.2, 3.3.8).

use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use addr2line::{Context, Frame, FrameIter, LookupContinuation, LookupResult, SplitDwarfLoad};

use super::sections::Reader;
use super::units::Units;
use crate::debuginfo::problems::DamageLog;
use crate::debuginfo::{Location, SourceFrame};
use crate::locked;

/// addr2line's tables. They take all of `.debug_info`, so they are built on first use.
#[derive(Default)]
pub(super) struct FrameIndex(OnceLock<Option<Mutex<Context<Reader>>>>);

impl FrameIndex {
    /// The function around an instruction, and those inlined there, innermost first.
    pub fn frames_at(&self, units: &Units, address: u64) -> Vec<SourceFrame> {
        let damage = units.damage();
        let build = || damage.checked(Context::from_dwarf(units.whole_view()?)).map(Mutex::new);
        let Some(context) = self.0.get_or_init(build) else { return Vec::new() };

        let context = locked(context);
        let Some(mut frames) = damage.checked(look_up(&context, units, address)) else {
            return Vec::new();
        };
        damage.until_damage(|| frames.next()).map(|frame| source_frame(frame, damage)).collect()
    }
}

/// Runs a look-up, and hands it each split unit that it asks for.
fn look_up<'a>(
    context: &'a Context<Reader>,
    units: &Units,
    address: u64,
) -> gimli::Result<FrameIter<'a, Reader>> {
    let mut lookup = context.find_frames(address);
    loop {
        match lookup {
            LookupResult::Output(frames) => return frames,
            LookupResult::Load { load, continuation } => {
                let view = units.split_view(load.dwo_id, &recorded_path(&load), &load.parent);
                lookup = continuation.resume(view);
            }
        }
    }
}

/// Where the compiler wrote a split unit.
fn recorded_path(load: &SplitDwarfLoad<Reader>) -> PathBuf {
    let directory = String::from_utf8_lossy(load.comp_dir.as_deref().unwrap_or_default());
    let name = String::from_utf8_lossy(load.path.as_deref().unwrap_or_default());
    Path::new(&*directory).join(&*name)
}

fn source_frame(frame: Frame<Reader>, damage: &DamageLog) -> SourceFrame {
    let function =
        frame.function.and_then(|name| Some(damage.checked(name.raw_name())?.into_owned()));
    let location = frame.location.and_then(|location| {
        Some(Location { file: location.file?.to_owned(), line: location.line?.into() })
    });
    SourceFrame { function, location }
}
