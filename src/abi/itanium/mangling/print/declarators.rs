//! Pointers, references, arrays and functions.
//!
//! C++ writes such a type around the place of a name: `void (*` before it and `)(int)` after it.
//! So each type is printed in two halves, and what it is the inner type of goes between them.

use super::Printer;
use super::templates::{Context, Term};
use crate::abi::itanium::mangling::tree::{
    Id, Modifier, Node, Qualifiers, Reference, Result, Signature,
};

/// Functions and arrays bind more tightly than a modifier, which therefore needs parentheses.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Function,
    Array,
    Other,
}

/// A modifier and what it applies to.
struct Modified<'a> {
    modifier: Modifier,
    inner: Term<'a>,
}

impl Qualifiers {
    fn with(self, other: Self) -> Self {
        Self {
            is_const: self.is_const || other.is_const,
            is_volatile: self.is_volatile || other.is_volatile,
            is_restrict: self.is_restrict || other.is_restrict,
        }
    }

    fn without(self, other: Self) -> Self {
        Self {
            is_const: self.is_const && !other.is_const,
            is_volatile: self.is_volatile && !other.is_volatile,
            is_restrict: self.is_restrict && !other.is_restrict,
        }
    }
}

impl Reference {
    fn sign(self) -> &'static str {
        match self {
            Self::Lvalue => "&",
            Self::Rvalue => "&&",
        }
    }
}

impl Printer<'_> {
    pub(super) fn declarator(&mut self, id: Id, context: Context) -> Result<()> {
        let term = Term { id, context };
        self.first_half(term, Qualifiers::default())?;
        self.second_half(term)
    }

    /// `outer` are the qualifiers that will follow anyway, and so are not written twice.
    fn first_half(&mut self, term: Term, outer: Qualifiers) -> Result<()> {
        let Term { id, context } = self.resolve(term.id, term.context)?;
        match self.tree.node(id) {
            Node::Qualified { inner, qualifiers } => self.descend(|printer| {
                let inner = Term { id: inner, context };
                printer.first_half(inner, outer.with(qualifiers))?;
                if printer.shape(inner)? == Shape::Function {
                    printer.open_parenthesis(Shape::Function, None);
                }
                printer.qualifiers(qualifiers.without(outer));
                Ok(())
            }),
            Node::Modified { inner, modifier } => self.descend(|printer| {
                let Modified { modifier, inner } = printer.collapsed(modifier, inner, context)?;
                printer.first_half(inner, Qualifiers::default())?;
                let shape = printer.shape(inner)?;
                printer.open_parenthesis(shape, Some(modifier));
                printer.modifier(modifier, context)
            }),
            Node::Array { element, .. } => {
                self.descend(|printer| printer.first_half(Term { id: element, context }, outer))
            }
            Node::FunctionType(signature) => {
                self.descend(|printer| printer.start_of_result(signature, context))
            }
            _ => self.node(id, context),
        }
    }

    fn second_half(&mut self, term: Term) -> Result<()> {
        let Term { id, context } = self.resolve(term.id, term.context)?;
        self.descend(|printer| match printer.tree.node(id) {
            Node::Qualified { inner, .. } => {
                let inner = Term { id: inner, context };
                if printer.shape(inner)? == Shape::Function {
                    printer.write(")");
                }
                printer.second_half(inner)
            }
            Node::Modified { inner, modifier } => {
                let inner = printer.collapsed(modifier, inner, context)?.inner;
                if printer.shape(inner)? != Shape::Other {
                    printer.write(")");
                }
                printer.second_half(inner)
            }
            Node::Array { element, bound } => printer.bounds(element, bound, context),
            Node::FunctionType(signature) => {
                printer.parameters(signature, context)?;
                printer.end_of_result(signature, context)
            }
            _ => Ok(()),
        })
    }

    fn bounds(&mut self, element: Id, bound: Option<Id>, context: Context) -> Result<()> {
        let follows_bound = self.bound_end == Some(self.out.len());
        self.write(if follows_bound { "[" } else { " [" });
        if let Some(bound) = bound {
            self.node(bound, context)?;
        }
        self.write("]");
        self.bound_end = Some(self.out.len());
        self.second_half(Term { id: element, context })
    }

    /// A reference to a reference is one reference, and an rvalue one only if both are.
    fn collapsed<'c>(
        &mut self,
        modifier: Modifier,
        inner: Id,
        context: Context<'c>,
    ) -> Result<Modified<'c>> {
        let inner = self.resolve(inner, context)?;
        if let Modifier::Reference(outer) = modifier
            && let Node::Modified { inner: referent, modifier: Modifier::Reference(own) } =
                self.tree.node(inner.id)
        {
            let modifier = Modifier::Reference(if outer == own { own } else { Reference::Lvalue });
            return self.descend(|printer| printer.collapsed(modifier, referent, inner.context));
        }
        Ok(Modified { modifier, inner })
    }

    /// An array's qualifiers are its elements', so they leave it an array.
    fn shape(&mut self, term: Term) -> Result<Shape> {
        let Term { id, context } = self.resolve(term.id, term.context)?;
        Ok(match self.tree.node(id) {
            Node::FunctionType(_) => Shape::Function,
            Node::Array { .. } => Shape::Array,
            Node::Qualified { inner, .. } => {
                let inner = self.descend(|printer| printer.shape(Term { id: inner, context }))?;
                if inner == Shape::Array { Shape::Array } else { Shape::Other }
            }
            _ => Shape::Other,
        })
    }

    fn has_second_half(&mut self, mut term: Term) -> Result<bool> {
        loop {
            self.step()?;
            term = self.resolve(term.id, term.context)?;
            match self.tree.node(term.id) {
                Node::FunctionType(_) | Node::Array { .. } => return Ok(true),
                Node::Qualified { inner, .. } | Node::Modified { inner, .. } => term.id = inner,
                _ => return Ok(false),
            }
        }
    }

    /// Opens one where a type of this shape needs it before a modifier, or before qualifiers.
    fn open_parenthesis(&mut self, shape: Shape, modifier: Option<Modifier>) {
        let is_sign = matches!(modifier, Some(Modifier::Pointer | Modifier::Reference(_)));
        let needs_no_space = self.out.ends_with(' ') || (is_sign && self.out.ends_with(['(', '*']));
        match shape {
            Shape::Function if needs_no_space => self.write("("),
            Shape::Function | Shape::Array => self.write(" ("),
            Shape::Other => {}
        }
    }

    fn modifier(&mut self, modifier: Modifier, context: Context) -> Result<()> {
        match modifier {
            Modifier::Pointer => self.write("*"),
            Modifier::Reference(reference) => self.write(reference.sign()),
            Modifier::MemberOf(class) => {
                if !self.out.ends_with('(') {
                    self.write(" ");
                }
                self.node(class, context)?;
                self.write("::*");
            }
            Modifier::Word(word) => {
                self.write(" ");
                self.node(word, context)?;
            }
        }
        Ok(())
    }

    fn qualifiers(&mut self, qualifiers: Qualifiers) {
        if qualifiers.is_const {
            self.write(" const");
        }
        if qualifiers.is_volatile {
            self.write(" volatile");
        }
        if qualifiers.is_restrict {
            self.write(" restrict");
        }
    }

    /// The part of a function's result that stands before its name.
    pub(super) fn start_of_result(&mut self, signature: Signature, context: Context) -> Result<()> {
        let Some(id) = signature.result else { return Ok(()) };
        let result = Term { id, context };
        self.first_half(result, Qualifiers::default())?;
        if !self.has_second_half(result)? {
            self.write(" ");
        }
        Ok(())
    }

    /// The part of a function's result that stands after its parameters.
    pub(super) fn end_of_result(&mut self, signature: Signature, context: Context) -> Result<()> {
        let Some(id) = signature.result else { return Ok(()) };
        self.second_half(Term { id, context })
    }

    /// `(int) const &`
    pub(super) fn parameters(&mut self, signature: Signature, context: Context) -> Result<()> {
        let receiver = signature.receiver;
        self.write(if receiver.is_explicit { "(this " } else { "(" });
        self.items(signature.parameters, context)?;
        self.write(")");

        if let Some(specifiers) = signature.specifiers {
            self.node(specifiers, context)?;
        }
        self.qualifiers(receiver.qualifiers);
        if let Some(reference) = receiver.reference {
            self.out.extend([" ", reference.sign()]);
        }
        Ok(())
    }
}
