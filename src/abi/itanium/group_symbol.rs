//! What the symbols around a vtable group say of it.

use std::ops::Range;
use std::sync::Arc;

use super::mangling::{
    class_of_metadata, construction_vtable, is_vtable_group, mangled_class_of_group,
};
use super::merged::may_serve_other_classes;
use super::split::has_all_symbols;
use super::typeinfo::class_named;
use crate::abi::refusal::Refusal;
use crate::abi::{Class, Construction, Format, Program, VtableSymbol};
use crate::image::{Module, Symbol, SymbolKind, without_clone_suffix};

pub(super) struct GroupSymbol<'a> {
    pub range: Range<u64>,
    /// At least one. There are several where the linker folded identical groups.
    names: Vec<&'a str>,
    key: SymbolKey,
}

/// Identifies a set of names. Symbols that start together can differ in size, and then fewer of
/// them are around a later address.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct SymbolKey {
    start: u64,
    symbol_count: usize,
}

impl<'a> GroupSymbol<'a> {
    /// The symbol around a table, or `None` in nameless constant data. Anywhere else there is no
    /// table.
    pub fn around(
        program: &Program,
        module: &'a Module,
        vptr: u64,
    ) -> Result<Option<Self>, Refusal> {
        // A table with no slots ends where its vptr points.
        let inside = vptr.wrapping_sub(1);
        let mut symbols = module.symbols_containing(inside);
        if symbols.is_empty() && has_all_symbols(module) {
            symbols = behind_inner_symbol(program, module, inside);
        }
        if symbols.is_empty() {
            return if module.is_constant(inside) {
                Ok(None)
            } else {
                Err(Refusal::NotConstantData)
            };
        }

        let groups = symbols.iter().filter(|symbol| is_vtable_group(symbol.name));
        let Some(first) = groups.clone().next() else {
            return Err(Refusal::InsideOtherSymbol);
        };
        let mut names: Vec<&str> = groups.map(|symbol| without_clone_suffix(symbol.name)).collect();
        names.dedup();
        if names.len() > 1 {
            drop_redundant_construction_names(&mut names);
        }

        let key = SymbolKey { start: first.address, symbol_count: symbols.len() };
        Ok(Some(Self { range: first.address..first.end(), names, key }))
    }

    /// The class, for lack of RTTI. All tables of the group get the same one, which is how even a
    /// class with no name is known to be itself.
    pub fn class(&self, program: &Program, format: Format) -> Arc<Class> {
        program.itanium.classes_without_rtti.get_or_make(self.key, || {
            let [name] = self.names[..] else { return Arc::default() };
            let class = class_of_group(name);
            if format == Format::Absolute && may_serve_other_classes(program, &class, &self.range) {
                return Arc::default();
            }
            Arc::new(class)
        })
    }

    /// `typeinfo` is what the table holds. Unless it is 0, it settles which class is meant.
    pub fn describe(&self, typeinfo: u64, class: &Class) -> VtableSymbol {
        let is_folded = self.names.len() > 1;
        let construction = construction_vtable(self.names[0]).map(|name| {
            if is_folded {
                Construction::default()
            } else {
                Construction { complete: Some(name.complete), offset: Some(name.offset) }
            }
        });
        let folded = if is_folded && typeinfo == 0 {
            self.names.iter().map(|name| class_of_group(name).label()).collect()
        } else {
            Vec::new()
        };
        let has_lost_name = !is_folded && typeinfo == 0 && class.name.is_none();
        let one_of_several =
            if has_lost_name { Some(Arc::new(class_of_group(self.names[0]))) } else { None };
        let name = self.names[0].to_owned();
        VtableSymbol { name, range: self.range.clone(), construction, folded, one_of_several }
    }
}

/// The symbols of the group around an address, where a lookup finds only a smaller symbol that is
/// nearer. LLVM's control-flow integrity puts such symbols on address points.
fn behind_inner_symbol<'a>(program: &Program, module: &'a Module, address: u64) -> Vec<Symbol<'a>> {
    let ranges = program.itanium.group_ranges.get_or_make(module.base(), || {
        let symbols = module.symbols_where(SymbolKind::Data, is_vtable_group);
        symbols.iter().map(|symbol| symbol.address..symbol.end()).collect()
    });
    let earlier = &ranges[..ranges.partition_point(|range| range.start <= address)];
    let Some(nearest) = earlier.last() else { return Vec::new() };

    let mut symbols = module.symbols_at(nearest.start);
    symbols.retain(|symbol| address < symbol.end());
    symbols
}

/// A construction group that was folded with its base's own group is no sign of construction.
fn drop_redundant_construction_names(names: &mut Vec<&str>) {
    let complete: Vec<String> = names.iter().filter_map(|name| class_of_metadata(name)).collect();
    names.retain(|name| match construction_vtable(name) {
        Some(construction) => !complete.contains(&construction.base),
        None => true,
    });
}

/// The class whose objects, or whose base under construction, use the group of this name.
fn class_of_group(name: &str) -> Class {
    // LTO numbers the internal symbols of different units that have one name.
    let name = name.split_once('.').map_or(name, |(stem, _)| stem);
    match construction_vtable(name) {
        Some(construction) => Class { name: Some(construction.base), ..Class::default() },
        None => mangled_class_of_group(name).map(class_named).unwrap_or_default(),
    }
}
