//! What debug info adds: source lines and class definitions. Addresses here are file addresses.

mod cache;
mod dwarf;
mod model;
mod problems;

use std::sync::Arc;

pub use cache::DebugInfoCache;
pub use model::{
    BaseInfo, ClassInfo, EntryId, Function, Home, Local, Location, Member, Method, Placement,
    Problem, Reach, Shape, SourceFrame, Variable,
};

use crate::image::Image;
use crate::names::MemberName;

/// Reads a linkage name. How names are mangled is for the ABI to know.
pub type Demangler = fn(&str) -> Option<MemberName>;

/// An image's debug info, in whichever format it has; `None` if it has none.
pub fn open(image: &Arc<Image>, demangler: Demangler) -> Option<Arc<dyn DebugInfo>> {
    Some(Arc::new(dwarf::Dwarf::open(image, demangler)?))
}

/// The debug info of one executable or library.
///
/// An answer of `None`, or a short list, may be due to damage. If so, [`Self::problems`] tells of
/// it afterwards. An [`EntryId`] of another file names nothing here.
pub trait DebugInfo: Send + Sync {
    /// The class whose demangled name this is. `functions` are some of its own member functions,
    /// which lead to its unit at once and tell classes of the same name apart. `nearby` are
    /// addresses of other code whose units are worth a look.
    fn find_class(
        &self,
        name: &str,
        functions: &[Function],
        nearby: &[u64],
        reach: Reach,
    ) -> Option<Arc<ClassInfo>>;

    /// The class of this name, with no function to lead to it.
    fn class_anywhere(&self, name: &str, reach: Reach) -> Option<Arc<ClassInfo>>;

    /// `None` for a mere declaration.
    fn class(&self, id: EntryId) -> Option<Arc<ClassInfo>>;

    /// The definition of a class that this entry may only declare.
    fn completed(&self, id: EntryId, reach: Reach) -> Option<Arc<ClassInfo>>;

    /// What a bare declaration tells of a class that may be defined nowhere.
    fn declared_class(&self, name: &str) -> Option<Arc<ClassInfo>>;

    /// The definitions of classes with a vptr, by name. One that units repeat comes once for each.
    fn polymorphic_classes(&self) -> Vec<(String, EntryId)>;

    /// The class's own data members, without those of its bases.
    fn members(&self, class: &ClassInfo, reach: Reach) -> Vec<Member>;

    /// The global or static variable whose storage holds an address, also one inside a function.
    /// `nearby` are addresses of code whose units are looked at first.
    fn variable_at(&self, address: u64, nearby: &[u64], reach: Reach) -> Option<Variable>;

    /// The method's name as its symbol would demangle, or else as its types spell it.
    fn method_name(&self, class: &ClassInfo, method: &Method) -> Option<MemberName>;

    /// The method's symbol, where that is recorded.
    fn linkage_name(&self, method: &Method) -> Option<String>;

    /// Its parameters and qualifiers, with typedefs resolved: `(char const*) const`.
    fn parameters(&self, method: &Method) -> String;

    /// Whether the class has `using Base::name`. Only g++ records that.
    fn has_using_declaration(&self, class: &ClassInfo, name: &str) -> bool;

    /// In the demangler's spelling, as far as can be told.
    fn qualified_name(&self, id: EntryId) -> String;

    /// Where a class or a method is declared.
    fn location(&self, id: EntryId) -> Option<Location>;

    /// Like [`Self::location`]; a bare declaration may tell only through its methods.
    fn class_location(&self, id: EntryId) -> Option<Location>;

    /// Where the function of this name is defined. Folded functions share an address, not a line.
    fn definition_of(&self, function: Function) -> Option<Location>;

    /// The function around an instruction, and those inlined there, innermost first.
    fn frames(&self, address: u64) -> Vec<SourceFrame>;

    /// The arguments and variables in scope at an instruction, of the function and of those inlined
    /// there: innermost scope first, and within a function `this` first. Those with no location
    /// there, or one that [`Home`] cannot say, are left out.
    ///
    /// A class that is in registers or in pieces comes once for each piece that is a whole word.
    fn locals(&self, address: u64) -> Vec<Local>;

    /// What a type is, behind typedefs and qualifiers.
    fn shape(&self, of_type: EntryId) -> Shape;

    /// In bytes.
    fn size_of(&self, of_type: EntryId, reach: Reach) -> Option<u64>;

    /// The type that the function that starts at an address returns.
    fn result_type(&self, function: u64) -> Option<EntryId>;

    /// Whether the code at an address was compiled from C. Inlined code goes by its own source.
    /// `None` where no unit covers it, or none tells its language.
    fn is_c_code(&self, address: u64) -> Option<bool>;

    /// The source files that were compiled.
    fn sources(&self) -> Vec<String>;

    /// What has gone wrong so far, in an order that does not depend on when it was met.
    fn problems(&self) -> Vec<Problem>;
}
