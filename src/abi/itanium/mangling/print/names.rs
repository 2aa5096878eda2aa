//! Names, and whole functions.

use std::ops::Range;

use super::Printer;
use super::templates::{Context, Frame};
use crate::abi::itanium::mangling::tree::{Id, List, Node, Result, Signature};

/// Where the parts of a function are in its text.
pub(in crate::abi::itanium::mangling) struct Landmarks {
    /// `None` for a global function.
    pub scope: Option<Range<usize>>,
    /// With the qualifiers after them.
    pub parameters: Range<usize>,
}

impl Printer<'_> {
    pub(super) fn function(
        &mut self,
        name: Id,
        signature: Signature,
        context: Context,
    ) -> Result<Landmarks> {
        // The parameters of a template are in force in its signature, but not in its name.
        let frame = self.tree.own_arguments(name).map(|arguments| Frame::new(arguments, context));
        let inside = frame.as_ref().map_or(context, Frame::context);

        self.start_of_result(signature, inside)?;
        let name_start = self.out.len();
        let scope_end = self.qualified_name(name, context)?;
        let parameters_start = self.out.len();
        self.parameters(signature, inside)?;
        let parameters = parameters_start..self.out.len();
        self.end_of_result(signature, inside)?;

        Ok(Landmarks { scope: scope_end.map(|end| name_start..end), parameters })
    }

    /// Returns the position of the `::` before the last component, if there is a scope.
    pub(super) fn qualified_name(&mut self, id: Id, context: Context) -> Result<Option<usize>> {
        match self.tree.node(id) {
            Node::Nested { scope, name } | Node::Local { function: scope, entity: name } => {
                self.node(scope, context)?;
                let scope_end = self.out.len();
                self.write("::");
                let later_end = self.descend(|printer| printer.qualified_name(name, context))?;
                Ok(later_end.or(Some(scope_end)))
            }
            Node::Template { name, arguments } => {
                // `operator T` is the one name that has its own parameters in it.
                let frame = Frame::new(arguments, context);
                let is_conversion = matches!(self.tree.last_component(name), Node::Conversion(_));
                let of_name = if is_conversion { frame.context() } else { context };
                let scope_end = self.descend(|printer| printer.qualified_name(name, of_name))?;
                self.template_arguments(arguments, context)?;
                Ok(scope_end)
            }
            _ => {
                self.node(id, context)?;
                Ok(None)
            }
        }
    }

    fn template_arguments(&mut self, arguments: List, context: Context) -> Result<()> {
        self.write(if self.out.ends_with('<') { " <" } else { "<" });
        self.items(arguments, context)?;
        self.close_angle_bracket();
        Ok(())
    }

    /// Closing brackets have a space between them, unless an empty pack stood there.
    fn close_angle_bracket(&mut self) {
        let needs_space = self.out.ends_with('>') && self.dropped_comma != Some(self.out.len());
        self.write(if needs_space { " >" } else { ">" });
    }

    /// The names that are more than an identifier.
    pub(super) fn decorated_name(&mut self, id: Id, context: Context) -> Result<()> {
        match self.tree.node(id) {
            Node::Tagged { name, tag } => {
                self.node(name, context)?;
                self.out.extend(["[abi:", tag, "]"]);
            }
            Node::Clone { original, suffix } => {
                self.node(original, context)?;
                self.out.extend([" [clone ", suffix, "]"]);
            }
            Node::Module { parent, name, is_partition } => {
                if let Some(parent) = parent {
                    self.node(parent, context)?;
                    self.write(if is_partition { ":" } else { "." });
                }
                self.write(name);
            }
            Node::Constructor { class } => self.write(class),
            Node::Destructor { class, .. } => self.out.extend(["~", class]),
            Node::Conversion(target) => {
                self.write("operator ");
                self.node(target, context)?;
            }
            Node::Closure { head, parameters, number } => {
                self.write("{lambda");
                self.closure_signature(head, parameters, context)?;
                self.write(&format!("#{number}}}"));
            }
            _ => self.node(id, context)?,
        }
        Ok(())
    }

    fn closure_signature(&mut self, head: List, parameters: List, outer: Context) -> Result<()> {
        let context = outer.in_closure(head);
        let declarations = self.tree.items(head);
        for (index, declaration) in declarations.iter().enumerate() {
            self.write(if index == 0 { "<" } else { ", " });
            self.node(*declaration, context)?;
            self.write(" ");
            self.template_parameter(index, context)?;
        }
        if !declarations.is_empty() {
            self.write(">");
        }

        self.write("(");
        self.items(parameters, context)?;
        self.write(")");
        Ok(())
    }
}
