//! Whole symbols: functions, data and special names (Itanium ABI 5.1.2 and 5.1.4).

use super::{Parser, Production};
use crate::abi::itanium::mangling::tree::{Id, List, Node, Result, Signature};

/// What a construction vtable's symbol holds.
pub(in crate::abi::itanium::mangling) struct BaseInClass {
    pub complete: Id,
    pub offset: usize,
    pub base: Id,
}

impl<'a> Parser<'a> {
    /// `_Z <encoding>`, and the suffixes of clones.
    pub fn symbol(&mut self) -> Result<Id> {
        self.expect("_Z")?;
        let mut symbol = self.encoding()?;
        while self.is_at(".") {
            let suffix = self.clone_suffix()?;
            symbol = self.add(Node::Clone { original: symbol, suffix });
        }
        Ok(symbol)
    }

    /// A word and any numbers, each after a dot: `.isra.0`.
    fn clone_suffix(&mut self) -> Result<&'a str> {
        let start = self.position;
        self.expect(".")?;
        if self.take_while(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_')).is_empty() {
            return Err(self.unexpected());
        }
        while let [b'.', b'0'..=b'9', ..] = self.rest() {
            self.position += 1;
            self.take_while(u8::is_ascii_digit);
        }
        Ok(&self.text[start..self.position])
    }

    pub(super) fn encoding(&mut self) -> Result<Id> {
        self.descend(|parser| match parser.rest() {
            [b'T' | b'G', ..] => parser.special_name(),
            _ => parser.function_or_data(),
        })
    }

    /// A local function inside another name is printed without its result.
    pub(super) fn inner_encoding(&mut self) -> Result<Id> {
        let is_local = self.is_at("Z");
        let encoding = self.encoding()?;
        Ok(if is_local { self.without_result(encoding) } else { encoding })
    }

    pub(super) fn without_result(&mut self, encoding: Id) -> Id {
        let Node::Function { name, signature } = self.tree.node(encoding) else { return encoding };
        self.add(Node::Function { name, signature: Signature { result: None, ..signature } })
    }

    fn function_or_data(&mut self) -> Result<Id> {
        let name = self.name()?;
        if matches!(self.rest(), [] | [b'E' | b'.', ..]) {
            return self.without_receiver(name);
        }

        let result = if self.has_result(name.id) { Some(self.any_type()?) } else { None };
        let parameters = self.parameters()?;
        self.skip_constraint()?;
        let signature = Signature { result, parameters, receiver: name.receiver, specifiers: None };
        Ok(self.add(Node::Function { name: name.id, signature }))
    }

    /// Only templates have their result mangled, and only those that are declared with one
    /// (Itanium ABI 5.1.5.3).
    fn has_result(&self, name: Id) -> bool {
        self.tree.own_arguments(name).is_some()
            && !matches!(
                self.tree.last_component(name),
                Node::Constructor { .. } | Node::Destructor { .. } | Node::Conversion(_)
            )
    }

    /// At least one type. A lone `void` stands for none.
    pub(super) fn parameters(&mut self) -> Result<List> {
        let list = self.list(Self::any_type, |parser| {
            matches!(parser.rest(), [] | [b'E' | b'.' | b'Q', ..] | [b'R' | b'O', b'E', ..])
        })?;
        match self.tree.items(list) {
            [] => Err(self.unexpected()),
            [only] if matches!(self.tree.node(*only), Node::Text("void")) => Ok(List::default()),
            _ => Ok(list),
        }
    }

    fn special_name(&mut self) -> Result<Id> {
        let simple_names: [(&str, (&str, Production)); 12] = [
            ("TV", ("vtable for %", Self::any_type)),
            ("TT", ("VTT for %", Self::any_type)),
            ("TI", ("typeinfo for %", Self::any_type)),
            ("TS", ("typeinfo name for %", Self::any_type)),
            ("TH", ("TLS init function for %", Self::plain_name)),
            ("TW", ("TLS wrapper function for %", Self::plain_name)),
            ("TA", ("template parameter object for %", Self::template_argument)),
            ("GV", ("guard variable for %", Self::plain_name)),
            ("GA", ("hidden alias for %", Self::inner_encoding)),
            ("GI", ("initializer for module %", Self::module_name)),
            ("GTt", ("transaction clone for %", Self::inner_encoding)),
            ("GTn", ("non-transaction clone for %", Self::inner_encoding)),
        ];
        if let Some((format, subject)) = self.skip_one_of(&simple_names) {
            self.phrase_of(format, &[subject])
        } else if self.skip("TC") {
            let BaseInClass { complete, base, .. } = self.base_in_class()?;
            Ok(self.phrase("construction vtable for %-in-%", &[base, complete]))
        } else if self.skip("GR") {
            self.reference_temporary()
        } else {
            self.thunk()
        }
    }

    /// `<complete class> <offset> _ <base>`
    pub fn base_in_class(&mut self) -> Result<BaseInClass> {
        let complete = self.any_type()?;
        let offset = self.number()?;
        self.expect("_")?;
        Ok(BaseInClass { complete, offset, base: self.any_type()? })
    }

    fn reference_temporary(&mut self) -> Result<Id> {
        let name = self.plain_name()?;
        // Old compilers write no number.
        let number = if self.rest().is_empty() { 0 } else { self.sequence_index()? };
        let number = self.add(Node::Number(number));
        Ok(self.phrase("reference temporary #% for %", &[number, name]))
    }

    fn thunk(&mut self) -> Result<Id> {
        self.expect("T")?;
        let format = if self.skip("c") {
            self.skip_call_offset()?;
            "covariant return thunk to %"
        } else if self.is_at("v") {
            "virtual thunk to %"
        } else {
            "non-virtual thunk to %"
        };
        self.skip_call_offset()?;
        self.phrase_of(format, &[Self::inner_encoding])
    }

    fn skip_call_offset(&mut self) -> Result<()> {
        let count = self.skip_one_of(&[("h", 1), ("v", 2)]).ok_or(self.unexpected())?;
        for _ in 0..count {
            self.skip("n");
            self.number()?;
            self.expect("_")?;
        }
        Ok(())
    }
}
