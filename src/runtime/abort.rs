//! What the C library leaves behind when it aborts, and the functions in which a bad `free` ends.

use super::library::is_runtime_file;
use crate::debuggee::Fault;
use crate::image::{AddressSpace, Module, SymbolKind};

/// Points at glibc's `struct abort_msg_s`, an `unsigned int` and then the text.
const MESSAGE_SYMBOL: &str = "__abort_msg";
const MESSAGE_OFFSET: u64 = 4;
const C_LIBRARY_FILES: [&str; 2] = ["libc.so", "libc-2."];

/// The first argument of each is a pointer that `malloc` must have returned.
const C_DEALLOCATORS: [&str; 4] = ["free", "__libc_free", "realloc", "__libc_realloc"];
const OPERATOR_DELETE: [&str; 2] = ["operator delete(void*", "operator delete[](void*"];

/// Inside, glibc's `free` knows a block by its chunk, which starts this many words earlier.
pub const CHUNK_HEADER_WORDS: u64 = 2;

/// What glibc says that it found wrong in `free`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Complaint {
    /// It found the very block on a free list.
    DoubleFree,
    /// It cannot tell a double free from an overwritten neighbour.
    DoubleFreeOrCorruption,
    /// The block's own header makes no sense. That is checked before any other block is touched.
    InvalidPointer,
    Other,
}

impl Complaint {
    pub fn in_message(message: &str) -> Self {
        if message.contains("double free detected") || message.ends_with("(fasttop)") {
            Self::DoubleFree
        } else if message.starts_with("double free or corruption") {
            Self::DoubleFreeOrCorruption
        } else if message.ends_with("(): invalid pointer") || message == "free(): invalid size" {
            Self::InvalidPointer
        } else {
            Self::Other
        }
    }
}

/// Where the text is that the C library printed before it aborted. `None` if it printed none, or
/// no symbol leads to it.
pub fn message_address(space: &AddressSpace) -> Result<Option<u64>, Fault> {
    let is_c_library =
        |module: &&Module| C_LIBRARY_FILES.iter().any(|start| module.name().starts_with(start));
    let modules = space.modules();
    let owner = modules.iter().find(is_c_library).or_else(|| space.search_order().next());
    let symbols = owner.map(|module| module.symbols_named(MESSAGE_SYMBOL, SymbolKind::Data));
    let Some(symbol) = symbols.unwrap_or_default().first().copied() else { return Ok(None) };
    match space.pointer(symbol.address)? {
        0 => Ok(None),
        record => Ok(Some(record.wrapping_add(MESSAGE_OFFSET))),
    }
}

/// Whether a function of this readable name hands its first argument to the C library as it is.
/// A program's own `operator delete` may not: many put a header before each block.
pub fn is_deallocator(function: &str, module: &Module) -> bool {
    if C_DEALLOCATORS.contains(&function) {
        return true;
    }
    OPERATOR_DELETE.iter().any(|start| function.starts_with(start))
        && is_runtime_file(&module.name())
}
