//! Expressions (Itanium ABI 5.1.6).

use std::mem;

use super::operators::{CODE_LENGTH, Operator};
use super::{Parser, Production};
use crate::abi::itanium::mangling::tree::{Id, Node, Receiver, Result, Tree};

/// An expression that is fixed text around its parts.
struct Form<'a> {
    format: &'static str,
    first: Production<'a>,
    second: Option<Production<'a>>,
}

impl<'a> Form<'a> {
    fn of(code: &[u8]) -> Option<Self> {
        let one = |format, first| Some(Self { format, first, second: None });
        let two = |format, first, second| Some(Self { format, first, second: Some(second) });
        match code {
            b"st" => one("sizeof (%)", Parser::any_type),
            b"sz" => one("sizeof %", Parser::operand),
            b"at" => one("alignof (%)", Parser::any_type),
            b"az" => one("alignof %", Parser::operand),
            b"ti" => one("typeid (%)", Parser::any_type),
            b"te" => one("typeid (%)", Parser::expression),
            b"nx" => one("noexcept(%)", Parser::expression),
            b"tw" => one("throw %", Parser::operand),
            b"aw" => one("co_await %", Parser::operand),
            b"dl" => one("delete %", Parser::operand),
            b"da" => one("delete[] %", Parser::operand),
            b"gs" => one("::%", Parser::expression),
            b"rq" => one("requires {% }", Parser::requirements),
            b"rQ" => two("requires (%) {% }", Parser::local_parameters, Parser::requirements),
            b"sc" => two("static_cast<%>(%)", Parser::any_type, Parser::expression),
            b"dc" => two("dynamic_cast<%>(%)", Parser::any_type, Parser::expression),
            b"cc" => two("const_cast<%>(%)", Parser::any_type, Parser::expression),
            b"rc" => two("reinterpret_cast<%>(%)", Parser::any_type, Parser::expression),
            b"cv" => two("(%)%", Parser::any_type, Parser::converted),
            b"ix" => two("%[%]", Parser::operand, Parser::expression),
            b"cl" => two("%(%)", Parser::callee, Parser::arguments),
            b"cp" => two("(%)(%)", Parser::expression, Parser::arguments),
            _ => None,
        }
    }
}

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Result<Id> {
        let was_in_conversion = mem::take(&mut self.is_in_conversion);
        let expression = self.descend(|parser| match parser.rest() {
            [b'L', ..] => parser.literal(),
            [b'T', ..] => {
                let parameter = parser.template_parameter()?;
                parser.with_any_arguments(parameter)
            }
            [b'0'..=b'9', ..] | [b'o' | b'd', b'n', ..] => parser.unresolved_name(None),
            [b'f', b'p', ..] | [b'f', b'L', b'0'..=b'9', ..] => parser.function_parameter(),
            [b'f', ..] => parser.fold(),
            [b'u', ..] => parser.vendor_expression(),
            _ => parser.coded_expression(),
        });
        self.is_in_conversion = was_in_conversion;
        expression
    }

    /// An expression that may need parentheses.
    pub(super) fn operand(&mut self) -> Result<Id> {
        let expression = self.expression()?;
        Ok(self.add(Node::Operand(expression)))
    }

    fn coded_expression(&mut self) -> Result<Id> {
        if let Some(form) = self.rest().get(..CODE_LENGTH).and_then(Form::of) {
            self.position += CODE_LENGTH;
            return match form.second {
                Some(second) => self.phrase_of(form.format, &[form.first, second]),
                None => self.phrase_of(form.format, &[form.first]),
            };
        }

        let others: [(&str, Production); 13] = [
            ("sr", Self::scoped_name),
            ("sp", Self::expansion),
            ("sZ", Self::size_of_pack),
            ("sP", Self::size_of_arguments),
            ("tl", Self::typed_list),
            ("so", Self::subobject),
            ("mc", Self::converted_member_pointer),
            ("il", |parser| parser.braced_list(Tree::NOTHING)),
            ("nw", Self::allocation),
            ("na", Self::allocation),
            ("ad", Self::address),
            ("qu", |parser| parser.phrase_of("%?% : %", &[Self::operand as Production; 3])),
            ("tr", |parser| Ok(parser.text("throw"))),
        ];
        match self.skip_one_of(&others) {
            Some(production) => production(self),
            None => self.operation(),
        }
    }

    fn operation(&mut self) -> Result<Id> {
        let operator = self.operator()?;
        let sign = self.text(operator.sign());
        let is_prefix = match operator {
            Operator::Prefix(_) => true,
            Operator::Step(_) => self.skip("_"),
            Operator::Binary(_) => false,
            Operator::Other(_) => return Err(self.unexpected()),
        };
        let left = self.operand()?;

        match operator {
            Operator::Binary(text) => {
                let right = self.operand()?;
                // A bare `>` would end a list of template arguments.
                let format = if text == ">" { "(%%%)" } else { "%%%" };
                Ok(self.phrase(format, &[left, sign, right]))
            }
            _ if is_prefix => Ok(self.phrase("%%", &[sign, left])),
            _ => Ok(self.phrase("%%", &[left, sign])),
        }
    }

    /// A function in a class or a namespace is printed without its parameters, unless it is a
    /// template or has qualifiers.
    fn address(&mut self) -> Result<Id> {
        let mut target = self.expression()?;
        if let Node::Function { name, signature } = self.tree.node(target)
            && matches!(self.tree.node(name), Node::Nested { .. })
            && signature.receiver == Receiver::default()
        {
            target = name;
        }
        let operand = self.add(Node::Operand(target));
        Ok(self.phrase("&%", &[operand]))
    }

    /// The types of a function's parameters are not printed beside its arguments.
    fn callee(&mut self) -> Result<Id> {
        let mut callee = self.expression()?;
        if let Node::Function { name, .. } = self.tree.node(callee) {
            callee = name;
        }
        Ok(self.add(Node::Operand(callee)))
    }

    fn arguments(&mut self) -> Result<Id> {
        self.items_until("E", Self::expression)
    }

    /// What a conversion applies to: one operand, or a list.
    fn converted(&mut self) -> Result<Id> {
        if self.skip("_") { self.phrase_of("(%)", &[Self::arguments]) } else { self.operand() }
    }

    fn local_parameters(&mut self) -> Result<Id> {
        self.items_until("_", Self::any_type)
    }

    fn typed_list(&mut self) -> Result<Id> {
        let list_type = self.any_type()?;
        self.braced_list(list_type)
    }

    /// `new (placement) type(initializer)`
    fn allocation(&mut self) -> Result<Id> {
        let mut placement = Tree::NOTHING;
        if !self.skip("_") {
            let arguments = self.items_until("_", Self::expression)?;
            placement = self.phrase("(%) ", &[arguments]);
        }
        let allocated = self.any_type()?;
        let initializer = if self.skip("E") {
            Tree::NOTHING
        } else if self.skip("pi") {
            self.phrase_of("(%)", &[Self::arguments])?
        } else {
            self.expect("il")?;
            self.braced_list(Tree::NOTHING)?
        };
        Ok(self.phrase("new %%%", &[placement, allocated, initializer]))
    }

    fn function_parameter(&mut self) -> Result<Id> {
        if self.skip("fpT") {
            return Ok(self.add(Node::Identifier("this")));
        }
        if self.skip("fL") {
            let _level = self.number()?;
            self.expect("p")?;
        } else {
            self.expect("fp")?;
        }
        self.qualifiers();
        let parameter = self.phrase_of("{parm#%}", &[Self::ordinal_node])?;
        Ok(self.add(Node::Primary(parameter)))
    }

    fn vendor_expression(&mut self) -> Result<Id> {
        self.expect("u")?;
        let name = self.source_name()?;
        let arguments = self.items_until("E", Self::template_argument)?;
        Ok(self.phrase("%(%)", &[name, arguments]))
    }

    fn expansion(&mut self) -> Result<Id> {
        let pattern = self.expression()?;
        Ok(self.add(Node::Expansion(pattern)))
    }

    fn size_of_pack(&mut self) -> Result<Id> {
        if !self.is_at("T") {
            // A name does not tell how long a function's pack of parameters is.
            return self.phrase_of("sizeof...(%)", &[Self::expression]);
        }
        let expansion = self.expansion()?;
        let arguments = self.tree.add_list(&[expansion]);
        Ok(self.add(Node::PackSize(arguments)))
    }

    fn size_of_arguments(&mut self) -> Result<Id> {
        let arguments = self.list_until("E", Self::template_argument)?;
        Ok(self.add(Node::PackSize(arguments)))
    }

    fn fold(&mut self) -> Result<Id> {
        let fold = if self.skip("fl") {
            self.phrase_of("(...%%)", &[Self::operator_sign, Self::operand])?
        } else if self.skip("fr") {
            let sign = self.operator_sign()?;
            let pack = self.operand()?;
            self.phrase("(%%...)", &[pack, sign])
        } else if self.skip("fL") || self.skip("fR") {
            let sign = self.operator_sign()?;
            let left = self.operand()?;
            let right = self.operand()?;
            self.phrase("(%%...%%)", &[left, sign, sign, right])
        } else {
            return Err(self.unexpected());
        };
        Ok(self.add(Node::Fold(fold)))
    }
}
