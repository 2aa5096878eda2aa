//! Every vtable that a module defines.

use rayon::prelude::*;

use super::{Program, VtablePrefix};
use crate::image::{Module, SymbolKind};

/// The first table of each group, construction groups too, in address order.
pub fn vtables_in(program: &Program, module: &Module) -> Vec<VtablePrefix> {
    let (space, arch) = (&program.space, program.space.arch());
    let is_vtable = |name: &str| name.starts_with("_ZTV") || name.starts_with("_ZTC");
    let named = module.symbols_where(SymbolKind::Data, is_vtable).into_par_iter();
    let mut prefixes: Vec<_> =
        named.filter_map(|it| program.primary_in(it.name, it.address..it.end())).collect();
    // Without its symbol, a group starts with a zero and a pointer to a typeinfo.
    for range in module
        .vtable_ranges()
        .into_iter()
        .filter(|_| !module.image().is_some_and(|it| it.has_all_symbols()))
    {
        let start = range.start.next_multiple_of(arch.word);
        let words: Vec<_> = arch.words(&space.bytes(start..range.end)).collect();
        let found = words.par_windows(2).enumerate().filter_map(|(index, pair)| {
            let vptr = start + (index as u64 + 2) * arch.word;
            let is_candidate =
                pair[0] == 0 && pair[1] != 0 && module.symbols_containing(vptr - 1).is_empty();
            is_candidate.then(|| program.prefix(vptr).ok())?
        });
        prefixes.par_extend(found);
    }
    prefixes.sort_by_key(|prefix| prefix.vptr);
    prefixes.dedup_by_key(|prefix| prefix.vptr);
    prefixes
}
