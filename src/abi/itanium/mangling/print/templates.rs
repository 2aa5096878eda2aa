//! Putting a template's arguments for its parameters, and expanding packs.
//!
//! This cannot be done while parsing. Compilers take the first parameter of one template to be the
//! same as the first of another, so a substitution can carry a `T_` into a function where it means
//! something else.

use super::Printer;
use crate::abi::itanium::mangling::tree::{Id, List, Node, ParameterKind, Refusal, Result, Tree};

/// What template parameters mean at one place in a name.
#[derive(Clone, Copy, Default)]
pub(super) struct Context<'a> {
    parameters: Parameters<'a>,
    packs: Packs,
}

#[derive(Clone, Copy, Default)]
enum Parameters<'a> {
    #[default]
    Unbound,
    OfFunction(&'a Frame<'a>),
    /// They have no arguments. Those that this head does not declare are `auto`.
    OfClosure(List),
}

/// What a parameter pack stands for.
#[derive(Clone, Copy, Default)]
enum Packs {
    #[default]
    Unexpanded,
    Element(usize),
    AllElements,
}

/// A function template whose signature is being printed.
pub(super) struct Frame<'a> {
    arguments: List,
    /// What parameters mean in those arguments.
    outer: Context<'a>,
}

impl<'a> Frame<'a> {
    pub fn new(arguments: List, outer: Context<'a>) -> Self {
        Self { arguments, outer }
    }

    pub fn context(&self) -> Context<'_> {
        Context { parameters: Parameters::OfFunction(self), packs: Packs::Unexpanded }
    }
}

impl Context<'_> {
    pub fn in_closure(self, head: List) -> Self {
        Self { parameters: Parameters::OfClosure(head), ..self }
    }

    pub fn in_fold(self) -> Self {
        Self { packs: Packs::AllElements, ..self }
    }

    fn at_element(self, index: usize) -> Self {
        Self { packs: Packs::Element(index), ..self }
    }
}

/// A node, and the context to print it in.
#[derive(Clone, Copy)]
pub(super) struct Term<'a> {
    pub id: Id,
    pub context: Context<'a>,
}

impl Printer<'_> {
    /// The argument, if the node is a parameter that has one. Otherwise the node itself.
    pub(super) fn resolve<'c>(&mut self, id: Id, context: Context<'c>) -> Result<Term<'c>> {
        let mut term = Term { id, context };
        while let Node::TemplateParameter(index) = self.tree.node(term.id)
            && !matches!(term.context.parameters, Parameters::OfClosure(_))
        {
            term = self.argument(index, term.context)?;
        }
        Ok(term)
    }

    fn argument<'c>(&mut self, index: usize, context: Context<'c>) -> Result<Term<'c>> {
        self.step()?;
        let Parameters::OfFunction(frame) = context.parameters else {
            return Err(Refusal::UnboundParameter);
        };
        let arguments = self.tree.items(frame.arguments);
        let mut id = *arguments.get(index).ok_or(Refusal::UnboundParameter)?;

        if let Node::Pack(elements) = self.tree.node(id) {
            let elements = self.tree.items(elements);
            match context.packs {
                Packs::Unexpanded => return Err(Refusal::UnboundParameter),
                Packs::AllElements => {}
                Packs::Element(index) => {
                    // The packs of one expansion are equally long.
                    if *self.pack_length.get_or_insert(elements.len()) != elements.len() {
                        return Err(Refusal::UnboundParameter);
                    }
                    id = elements.get(index).copied().unwrap_or(Tree::NOTHING);
                }
            }
        }
        Ok(Term { id, context: frame.outer })
    }

    pub(super) fn template_parameter(&mut self, index: usize, context: Context) -> Result<()> {
        let Parameters::OfClosure(head) = context.parameters else {
            let argument = self.argument(index, context)?;
            return self.node(argument.id, argument.context);
        };

        let name = match self.tree.items(head).get(index).map(|id| self.tree.node(*id)) {
            Some(Node::Declaration { kind: ParameterKind::Type, .. }) => format!("$T{index}"),
            Some(Node::Declaration { kind: ParameterKind::Value, .. }) => format!("$N{index}"),
            Some(_) => format!("$TT{index}"),
            None => format!("auto:{}", index.saturating_add(1)),
        };
        self.write(&name);
        Ok(())
    }

    /// The length of the pack in a pattern, if it has one whose elements are known. Printing the
    /// pattern is what finds it.
    fn length_of_expansion(&mut self, pattern: Id, context: Context) -> Result<Option<usize>> {
        let start = self.out.len();
        let outer_length = self.pack_length.take();
        self.node(pattern, context.at_element(0))?;
        self.rewind(start);
        Ok(std::mem::replace(&mut self.pack_length, outer_length))
    }

    pub(super) fn expansion(&mut self, pattern: Id, context: Context) -> Result<()> {
        let Some(length) = self.length_of_expansion(pattern, context)? else {
            self.operand(pattern, context)?;
            self.write("...");
            return Ok(());
        };

        let outer_length = self.pack_length.replace(length);
        for index in 0..length {
            if index > 0 {
                self.write(", ");
            }
            self.node(pattern, context.at_element(index))?;
        }
        self.pack_length = outer_length;
        Ok(())
    }

    pub(super) fn pack_size(&mut self, arguments: List, context: Context) -> Result<()> {
        let mut size = 0;
        for argument in self.tree.items(arguments) {
            self.step()?;
            size += match self.tree.node(*argument) {
                Node::Expansion(pattern) => {
                    self.length_of_expansion(pattern, context)?.ok_or(Refusal::UnboundParameter)?
                }
                _ => 1,
            };
        }
        self.write(&size.to_string());
        Ok(())
    }
}
