//! Spelling a type as C++, in the demangler's style: `char const*`, `void (*)(int)`.

use gimli::DwAt;

use super::die::Die;
use super::{UNREADABLE_NAME, types};

/// Entries that one name may visit. Damaged types can be circular, or double at each level.
const MAX_PARTS: usize = 256;

/// With the typedefs that the source used.
pub(super) fn as_written(of_type: &Die) -> String {
    Speller::new(Typedefs::Keep).spell(of_type.clone(), String::new())
}

/// A function's parameters and qualifiers, with typedefs resolved: `(char const*) const`.
pub(super) fn parameters(function: &Die) -> String {
    Speller::new(Typedefs::Resolve).parameters(function)
}

#[derive(PartialEq, Eq)]
enum Typedefs {
    Keep,
    Resolve,
}

struct Speller {
    typedefs: Typedefs,
    parts_left: usize,
}

impl Speller {
    fn new(typedefs: Typedefs) -> Self {
        Self { typedefs, parts_left: MAX_PARTS }
    }

    /// C declarators read inside out. So each layer of a type adds to `declarator`, the text that
    /// will follow the innermost type's name, and hands it to the layer below.
    fn spell(&mut self, of_type: Die, declarator: String) -> String {
        if self.parts_left == 0 {
            return "...".to_owned();
        }
        self.parts_left -= 1;

        let of_type = of_type.through_signature();
        let declarator = match of_type.tag() {
            gimli::DW_TAG_pointer_type => format!("*{declarator}"),
            gimli::DW_TAG_reference_type => format!("&{declarator}"),
            gimli::DW_TAG_rvalue_reference_type => format!("&&{declarator}"),
            // A constant may be of a typedef that is itself constant.
            gimli::DW_TAG_const_type if declarator.starts_with(" const") => declarator,
            gimli::DW_TAG_const_type => format!(" const{declarator}"),
            gimli::DW_TAG_volatile_type => format!(" volatile{declarator}"),
            gimli::DW_TAG_restrict_type | gimli::DW_TAG_atomic_type => declarator,
            gimli::DW_TAG_typedef if self.typedefs == Typedefs::Resolve => declarator,
            gimli::DW_TAG_subroutine_type => grouped(declarator) + &self.parameters(&of_type),
            gimli::DW_TAG_array_type => grouped(declarator) + &bounds(&of_type),
            gimli::DW_TAG_ptr_to_member_type => {
                let class =
                    self.spell_referent(&of_type, gimli::DW_AT_containing_type, String::new());
                format!(" {class}::*{declarator}")
            }
            _ => return of_type.qualified_name() + &declarator,
        };
        self.spell_referent(&of_type, gimli::DW_AT_type, declarator)
    }

    /// Spells the type that an attribute refers to. DWARF says `void` by leaving it out.
    fn spell_referent(&mut self, die: &Die, attribute: DwAt, declarator: String) -> String {
        match die.reference(attribute) {
            Some(referent) => self.spell(referent, declarator),
            None if die.has(attribute) => format!("{UNREADABLE_NAME}{declarator}"),
            None => format!("void{declarator}"),
        }
    }

    /// Of a function or a function type (3.3.4, 5.10).
    fn parameters(&mut self, function: &Die) -> String {
        let children = function.children();
        let mut list = Vec::new();
        let mut qualifiers = String::new();
        for parameter in children.tagged(gimli::DW_TAG_formal_parameter) {
            // A parameter's own `const` is no part of a signature.
            let type_name = match types::underlying_type_of(parameter) {
                Some(of_type) => self.spell(of_type, String::new()),
                None => UNREADABLE_NAME.to_owned(),
            };
            if !parameter.has(gimli::DW_AT_artificial) {
                list.push(type_name);
            } else if qualifiers.is_empty() {
                qualifiers = qualifiers_of_this(&type_name);
            }
        }
        if children.has(gimli::DW_TAG_unspecified_parameters) {
            list.push("...".to_owned());
        }
        if children.is_cut_short {
            list.push(UNREADABLE_NAME.to_owned());
        }

        if function.has(gimli::DW_AT_reference) {
            qualifiers += " &";
        }
        if function.has(gimli::DW_AT_rvalue_reference) {
            qualifiers += " &&";
        }
        format!("({}){qualifiers}", list.join(", "))
    }
}

/// `[]` and `()` bind tighter than `*`, so a pointer to an array or function needs parentheses.
fn grouped(declarator: String) -> String {
    if declarator.is_empty() || declarator.starts_with('[') {
        declarator
    } else {
        format!(" ({})", declarator.trim_start())
    }
}

/// Such as `[2][3]`.
fn bounds(array: &Die) -> String {
    let Ok(lengths) = types::dimensions(array) else {
        return format!("[{UNREADABLE_NAME}]");
    };
    let bound = |length: Option<u64>| match length {
        Some(length) => format!("[{length}]"),
        None => "[]".to_owned(),
    };
    lengths.into_iter().map(bound).collect()
}

/// A method is `const` or `volatile` if what its `this` points to is.
fn qualifiers_of_this(type_name: &str) -> String {
    let after_template_arguments = type_name.rsplit('>').next().unwrap_or_default();
    let mut qualifiers = String::new();
    for qualifier in ["const", "volatile"] {
        if after_template_arguments.split([' ', '*']).any(|word| word == qualifier) {
            qualifiers.push(' ');
            qualifiers.push_str(qualifier);
        }
    }
    qualifiers
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_method_is_qualified_by_its_this_and_not_by_template_arguments() {
        assert_eq!(qualifiers_of_this("Shape const*"), " const");
        assert_eq!(qualifiers_of_this("Box<int> volatile const*"), " const volatile");
        assert_eq!(qualifiers_of_this("Box<char const*>*"), "");
        assert_eq!(qualifiers_of_this("constant*"), "");
    }
}
