//! Finding a class's own vtable by its name alone, as a lead to its debug info.

use crate::abi::itanium::address_points::primary_in_symbol;
use crate::abi::itanium::layout::probe_layout;
use crate::abi::itanium::mangling::{
    class_of_metadata, identifier_as_mangled, is_vtable, vtable_symbol_of,
};
use crate::abi::{ClassLayout, Program};
use crate::image::{Module, Symbol, SymbolKind, without_clone_suffix};
use crate::names::spelling::canonical;
use crate::names::{components, is_internal, is_word_character, stem};

impl Program {
    /// The layout, by RTTI alone, of the class of this name. It is sought in the `home` module, and
    /// then in those that export something of it.
    pub fn layout_by_name(&self, class: &str, home: &Module) -> Option<ClassLayout> {
        // In another unit, the name of an internal class means another class.
        if is_internal(class) {
            return None;
        }
        let identifier = identifier_as_mangled(stem(class));
        let others = self.space.search_order().filter(|module| {
            module.base() != home.base()
                && module.image().is_some_and(|image| image.links_name_containing(&identifier))
        });

        for module in std::iter::once(home).chain(others) {
            if let Some(symbol) = vtable_symbol(self, module, class)
                && let Some(primary) =
                    primary_in_symbol(self, symbol.name, symbol.address..symbol.end())
            {
                return probe_layout(self, &primary);
            }
        }
        None
    }
}

fn vtable_symbol<'a>(program: &Program, module: &'a Module, class: &str) -> Option<Symbol<'a>> {
    let name = match mangle_plain_name(class) {
        Some(mangled) => vtable_symbol_of(&mangled),
        None => {
            let key = (module.base(), class.to_owned());
            let search = || search_vtable_names(program, module, class);
            program.itanium.vtable_names_by_class.get_or_make(key, search)?
        }
    };
    module.symbols_named(&name, SymbolKind::Data).pop()
}

/// The name of the one vtable symbol in a module that is demangled to this class.
fn search_vtable_names(program: &Program, module: &Module, class: &str) -> Option<String> {
    let names = program.itanium.vtable_names.get_or_make(module.base(), || {
        let symbols = module.symbols_where(SymbolKind::Data, is_vtable);
        symbols.iter().map(|symbol| symbol.name.to_owned()).collect()
    });

    let identifier = identifier_as_mangled(stem(class));
    let spelling = canonical(class);
    let mut matches = names.iter().filter(|name| {
        name.contains(&identifier)
            && class_of_metadata(name).is_some_and(|own| canonical(&own) == spelling)
    });
    match (matches.next(), matches.next()) {
        (Some(name), None) => Some(without_clone_suffix(name).to_owned()),
        _ => None,
    }
}

/// `N3app4PipeE` for `app::Pipe` (Itanium ABI 5.1.5), which spares a search of all symbols. `None`
/// for a template, and for the standard library's names, which are abbreviated.
fn mangle_plain_name(class: &str) -> Option<String> {
    let path = components(class);
    let is_plain = path.iter().all(|part| part.chars().all(is_word_character));
    if !is_plain || path.first() == Some(&"std") {
        return None;
    }
    let mangled: String = path.iter().map(|part| identifier_as_mangled(part)).collect();
    Some(if path.len() > 1 { format!("N{mangled}E") } else { mangled })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_without_abbreviations_are_mangled() {
        assert_eq!(mangle_plain_name("Pipe").as_deref(), Some("4Pipe"));
        assert_eq!(mangle_plain_name("app::Pipe").as_deref(), Some("N3app4PipeE"));
        assert_eq!(mangle_plain_name("Box<int>"), None);
        assert_eq!(mangle_plain_name("std::exception"), None);
    }
}
