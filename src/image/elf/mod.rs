//! ELF, and the GNU toolchain's additions to it.

mod archive;
mod debug_files;
mod debug_frame;
mod file;
mod identity;
mod image;
mod landing_pads;
mod link_map;
mod object_file;
mod plan;
mod references;
mod relocations;
mod section;
mod symbols;
mod unloaded;
mod unwind;

pub(super) use archive::parse_link_input;
pub(super) use debug_files::parse_debug_file;
pub(super) use image::ElfImage;
pub(super) use link_map::{add_unlisted_modules, entry_point};
pub(super) use plan::resident_headers;
