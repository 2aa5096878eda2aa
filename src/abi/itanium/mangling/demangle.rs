//! Demangling, in the spelling of `c++filt`. What is not understood is refused, never guessed.

use tracing::debug;

use super::parse::{Parser, read};
use super::print::{Landmarks, PrintedFunction, print, print_function};
use super::symbol::{CONSTRUCTION_VTABLE, is_mangled};
use super::tree::{Id, Node, Result, Tree};
use crate::names::{MemberName, Special};

/// Callers can do nothing about the reason for a refusal, so it goes to the log.
fn unless_refused<T>(mangled: &str, result: Result<T>) -> Option<T> {
    result.inspect_err(|refusal| debug!(?mangled, ?refusal, "the name stays mangled")).ok()
}

/// `None` for a C name, or one that is not understood.
pub fn demangle(symbol: &str) -> Option<String> {
    if !is_mangled(symbol) {
        return None;
    }
    unless_refused(symbol, read(symbol, Parser::symbol, print))
}

/// Any symbol, demangled if it can be.
pub fn readable(symbol: &str) -> String {
    demangle(symbol).unwrap_or_else(|| symbol.to_owned())
}

/// The name of a type as typeinfo holds it, such as `4Pipe`.
pub fn demangle_type(mangled: &str) -> Option<String> {
    unless_refused(mangled, read(mangled, Parser::any_type, print))
}

/// What the symbol of a construction group says.
#[derive(PartialEq)]
pub struct ConstructionName {
    pub complete: String,
    /// Where the base is in the complete class.
    pub offset: i64,
    pub base: String,
}

/// Reads `_ZTC <complete class> <offset> _ <base>`.
pub fn construction_vtable(symbol: &str) -> Option<ConstructionName> {
    let classes = symbol.strip_prefix(CONSTRUCTION_VTABLE)?;
    let name = read(classes, Parser::base_in_class, |tree, root| {
        Ok(ConstructionName {
            complete: print(tree, root.complete)?,
            offset: root.offset as i64,
            base: print(tree, root.base)?,
        })
    });
    unless_refused(symbol, name)
}

/// The function in a class or a namespace that a symbol names. A thunk or a clone is none.
pub fn member_name(symbol: &str) -> Option<MemberName> {
    if !is_mangled(symbol) {
        return None;
    }
    unless_refused(symbol, read(symbol, Parser::symbol, member_at))?
}

fn member_at(tree: &Tree, root: Id) -> Result<Option<MemberName>> {
    let Node::Function { name, signature } = tree.node(root) else { return Ok(None) };
    let special = match tree.last_component(name) {
        Node::Constructor { .. } => Some(Special::Constructor),
        Node::Destructor { is_deleting: true, .. } => Some(Special::DeletingDestructor),
        Node::Destructor { is_deleting: false, .. } => Some(Special::CompleteDestructor),
        _ => None,
    };

    let PrintedFunction { text, landmarks: Landmarks { scope, parameters } } =
        print_function(tree, name, signature)?;
    Ok(scope.map(|scope| MemberName::from_parts(text, scope, parameters, special)))
}
