//! The patterns that allocators and compilers fill unused memory with.

use crate::report::evidence::Fill;
use crate::report::evidence::FillWriter::{
    AddressSanitizer, ClangAutoInit, DebugAllocators, GccAutoInit, Jemalloc, Mimalloc, Mozjemalloc,
    Programs,
};
use crate::report::evidence::FilledMemory::{
    Freed, FreedOrUninitialised, GuardOrUninitialised, Uninitialised, UninitialisedVariables,
};

const PATTERNS: [(u32, Fill); 14] = [
    (0x5a5a_5a5a, Fill { writer: Jemalloc, memory: Freed }),
    (0xa5a5_a5a5, Fill { writer: Jemalloc, memory: Uninitialised }),
    (0xe5e5_e5e5, Fill { writer: Mozjemalloc, memory: Freed }),
    (0xbebe_bebe, Fill { writer: AddressSanitizer, memory: Uninitialised }),
    (0xdddd_dddd, Fill { writer: DebugAllocators, memory: Freed }),
    (0xdfdf_dfdf, Fill { writer: Mimalloc, memory: Freed }),
    (0xefef_efef, Fill { writer: DebugAllocators, memory: Freed }),
    (0xcdcd_cdcd, Fill { writer: DebugAllocators, memory: FreedOrUninitialised }),
    (0xabab_abab, Fill { writer: DebugAllocators, memory: GuardOrUninitialised }),
    (0xaaaa_aaaa, Fill { writer: ClangAutoInit, memory: UninitialisedVariables }),
    (0xfefe_fefe, Fill { writer: GccAutoInit, memory: UninitialisedVariables }),
    (0xdead_beef, Fill { writer: Programs, memory: Freed }),
    (0xbaad_f00d, Fill { writer: DebugAllocators, memory: Uninitialised }),
    (0xfeee_feee, Fill { writer: DebugAllocators, memory: Freed }),
];

/// The fill in a value's low 32 bits. An address may have lost its top bits with its tag.
pub(super) fn in_low_half(value: u64) -> Option<Fill> {
    let (_, fill) = PATTERNS.iter().find(|(pattern, _)| *pattern == value as u32)?;
    Some(*fill)
}

/// The fill that a word consists of: a pattern twice, or once if it was written as 32 bits.
pub(super) fn in_word(word: u64) -> Option<Fill> {
    let high_half = (word >> u32::BITS) as u32;
    if high_half == 0 || high_half == word as u32 { in_low_half(word) } else { None }
}
