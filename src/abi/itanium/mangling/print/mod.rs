//! Writing a [`Tree`] as C++, in the spelling of `c++filt`.

mod declarators;
mod names;
mod templates;

pub(super) use names::Landmarks;

use super::tree::{HOLE, Id, List, MAX_DEPTH, Node, Refusal, Result, Signature, Tree};
use templates::Context;

/// Substitutions let a short name stand for an enormous one.
const MAX_DEMANGLED: usize = 1 << 18;
/// They also let it stand for an enormous tree that prints as nothing, through empty packs.
const MAX_STEPS: usize = 4 * MAX_DEMANGLED;
/// Most names fit in this, and so are not moved as they grow.
const USUAL_LENGTH: usize = 128;

pub(super) fn print(tree: &Tree, root: Id) -> Result<String> {
    let mut printer = Printer::new(tree);
    printer.node(root, Context::default())?;
    printer.finish()
}

pub(super) struct PrintedFunction {
    pub text: String,
    pub landmarks: Landmarks,
}

pub(super) fn print_function(
    tree: &Tree,
    name: Id,
    signature: Signature,
) -> Result<PrintedFunction> {
    let mut printer = Printer::new(tree);
    let landmarks = printer.function(name, signature, Context::default())?;
    Ok(PrintedFunction { text: printer.finish()?, landmarks })
}

struct Printer<'a> {
    tree: &'a Tree<'a>,
    out: String,
    depth: usize,
    steps: usize,
    /// The length of the pack that the innermost expansion was found to expand.
    pack_length: Option<usize>,
    /// Where the comma before an empty pack was last taken back.
    dropped_comma: Option<usize>,
    /// Where the last bound of an array ended.
    bound_end: Option<usize>,
}

impl<'a> Printer<'a> {
    fn new(tree: &'a Tree<'a>) -> Self {
        let out = String::with_capacity(USUAL_LENGTH);
        Self {
            tree,
            out,
            depth: 0,
            steps: 0,
            pack_length: None,
            dropped_comma: None,
            bound_end: None,
        }
    }

    fn finish(self) -> Result<String> {
        if self.out.len() > MAX_DEMANGLED { Err(Refusal::TooLong) } else { Ok(self.out) }
    }

    /// Counts a unit of work against the limits.
    fn step(&mut self) -> Result<()> {
        self.steps += 1;
        if self.steps > MAX_STEPS || self.out.len() > MAX_DEMANGLED {
            return Err(Refusal::TooLong);
        }
        Ok(())
    }

    /// Every recursion passes through here.
    fn descend<T>(&mut self, print: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.step()?;
        if self.depth == MAX_DEPTH {
            return Err(Refusal::TooDeep);
        }
        self.depth += 1;
        let result = print(self);
        self.depth -= 1;
        result
    }

    fn write(&mut self, text: &str) {
        self.out += text;
    }

    /// Takes back what was written since `position`. Writing it still counts as work.
    fn rewind(&mut self, position: usize) {
        self.steps += self.out.len() - position;
        self.out.truncate(position);
        self.dropped_comma = None;
        self.bound_end = None;
    }

    fn node(&mut self, id: Id, context: Context) -> Result<()> {
        self.descend(|printer| printer.any_node(id, context))
    }

    fn any_node(&mut self, id: Id, context: Context) -> Result<()> {
        match self.tree.node(id) {
            Node::Text(text) | Node::Identifier(text) => self.write(text),
            Node::Number(number) => self.write(&number.to_string()),
            Node::Phrase { format, parts } => return self.phrase(format, parts, context),
            Node::Items(items) | Node::Pack(items) => return self.items(items, context),
            Node::Primary(inner) | Node::Declaration { text: inner, .. } => {
                return self.node(inner, context);
            }
            Node::Operand(inner) => return self.operand(inner, context),

            Node::Nested { .. } | Node::Local { .. } | Node::Template { .. } => {
                self.qualified_name(id, context)?;
            }
            Node::Function { name, signature } => {
                self.function(name, signature, context)?;
            }
            Node::Tagged { .. }
            | Node::Module { .. }
            | Node::Constructor { .. }
            | Node::Destructor { .. }
            | Node::Conversion(_)
            | Node::Closure { .. }
            | Node::Clone { .. } => return self.decorated_name(id, context),

            Node::Qualified { .. }
            | Node::Modified { .. }
            | Node::Array { .. }
            | Node::FunctionType(_) => return self.declarator(id, context),

            Node::TemplateParameter(index) => return self.template_parameter(index, context),
            Node::OuterParameter => return Err(Refusal::UnboundParameter),
            Node::Expansion(pattern) => return self.expansion(pattern, context),
            Node::PackSize(arguments) => return self.pack_size(arguments, context),
            Node::Fold(inner) => return self.node(inner, context.in_fold()),
        }
        Ok(())
    }

    fn phrase(&mut self, format: &str, parts: List, context: Context) -> Result<()> {
        let mut parts = self.tree.items(parts).iter();
        for text in format.split(HOLE) {
            self.write(text);
            if let Some(part) = parts.next() {
                self.node(*part, context)?;
            }
        }
        Ok(())
    }

    /// An empty pack keeps its comma unless it comes last: `f<int, , int>`, but `f<int>`.
    fn items(&mut self, items: List, context: Context) -> Result<()> {
        let mut end = self.out.len();
        for (index, item) in self.tree.items(items).iter().enumerate() {
            if index > 0 {
                self.write(", ");
            }
            let start = self.out.len();
            self.node(*item, context)?;
            if self.out.len() > start {
                end = self.out.len();
            }
        }
        if end < self.out.len() {
            self.rewind(end);
            self.dropped_comma = Some(end);
        }
        Ok(())
    }

    fn operand(&mut self, id: Id, context: Context) -> Result<()> {
        if let Node::Identifier(_) | Node::Nested { .. } | Node::Primary(_) = self.tree.node(id) {
            return self.node(id, context);
        }
        self.write("(");
        self.node(id, context)?;
        self.write(")");
        Ok(())
    }
}
