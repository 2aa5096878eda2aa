//! Reading a mangled name into a [`Tree`], by recursive descent over Itanium ABI 5.1.
//!
//! Each file holds one area of the grammar, and each method reads the production that it is named
//! for. This file has what they share.

mod dialects;
mod encodings;
mod expressions;
mod literals;
mod names;
mod operators;
mod substitutions;
mod templates;
mod types;
mod unresolved;

pub(super) use dialects::read;

use super::tree::{Id, List, MAX_DEPTH, Node, Refusal, Result, Tree};
use dialects::{Dialect, Scopes};
use substitutions::Candidate;

/// Few names have more nodes than one for each so many bytes, so few trees have to grow.
const BYTES_PER_NODE: usize = 3;

pub(super) struct Parser<'a> {
    text: &'a str,
    position: usize,
    depth: usize,
    dialect: Dialect,
    scopes: Scopes,
    /// Whether another dialect would have read something differently.
    is_disputed: bool,
    tree: Tree<'a>,
    /// What `S_`, `S0_` and so on stand for.
    substitutions: Vec<Candidate>,
    /// The items so far of all the lists that are being read, innermost last.
    open_items: Vec<Id>,
    /// What a constructor or a destructor would be named after.
    last_identifier: Option<&'a str>,
    /// In the type of `operator T`, arguments after `T` belong to the operator.
    is_in_conversion: bool,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, dialect: Dialect, scopes: Scopes) -> Self {
        let capacity = text.len() / BYTES_PER_NODE;
        Self {
            text,
            position: 0,
            depth: 0,
            dialect,
            scopes,
            is_disputed: false,
            tree: Tree::with_capacity(capacity),
            substitutions: Vec::with_capacity(capacity),
            open_items: Vec::new(),
            last_identifier: None,
            is_in_conversion: false,
        }
    }

    fn read_all<T>(&mut self, production: fn(&mut Self) -> Result<T>) -> Result<T> {
        let root = production(self)?;
        if self.rest().is_empty() { Ok(root) } else { Err(self.unexpected()) }
    }

    fn unexpected(&self) -> Refusal {
        Refusal::Unexpected { position: self.position }
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.position..]
    }

    fn is_at(&self, code: &str) -> bool {
        self.rest().starts_with(code.as_bytes())
    }

    fn is_at_digit(&self) -> bool {
        self.rest().first().is_some_and(u8::is_ascii_digit)
    }

    /// Passes over a code, if it comes next.
    fn skip(&mut self, code: &str) -> bool {
        let is_next = self.is_at(code);
        if is_next {
            self.position += code.len();
        }
        is_next
    }

    fn expect(&mut self, code: &str) -> Result<()> {
        if self.skip(code) { Ok(()) } else { Err(self.unexpected()) }
    }

    /// Passes over whichever of a table's codes comes next, and gives its meaning.
    fn skip_one_of<T: Copy>(&mut self, table: &[(&str, T)]) -> Option<T> {
        table.iter().find(|(code, _)| self.skip(code)).map(|(_, meaning)| *meaning)
    }

    /// `is_wanted` may accept only ASCII.
    fn take_while(&mut self, is_wanted: impl Fn(&u8) -> bool) -> &'a str {
        let start = self.position;
        self.position += self.rest().iter().take_while(|byte| is_wanted(byte)).count();
        &self.text[start..self.position]
    }

    fn number(&mut self) -> Result<usize> {
        match self.take_while(u8::is_ascii_digit).parse::<u32>() {
            Ok(number) => Ok(number as usize),
            Err(_) => Err(self.unexpected()),
        }
    }

    /// `_` is 0, `0_` is 1, and so on.
    fn index(&mut self) -> Result<usize> {
        let index = if self.is_at_digit() { self.number()?.saturating_add(1) } else { 0 };
        self.expect("_")?;
        Ok(index)
    }

    /// An index as people count, from 1.
    fn ordinal(&mut self) -> Result<usize> {
        Ok(self.index()?.saturating_add(1))
    }

    /// Every cycle in the grammar passes through here.
    fn descend<T>(&mut self, production: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(Refusal::TooDeep);
        }
        self.depth += 1;
        let result = production(self);
        self.depth -= 1;
        result
    }

    /// Reads items up to a place where `is_at_end` holds.
    fn list(
        &mut self,
        item: fn(&mut Self) -> Result<Id>,
        is_at_end: impl Fn(&Self) -> bool,
    ) -> Result<List> {
        let start = self.open_items.len();
        while !is_at_end(self) {
            let id = item(self)?;
            self.open_items.push(id);
        }
        let list = self.tree.add_list(&self.open_items[start..]);
        self.open_items.truncate(start);
        Ok(list)
    }

    /// Reads items, and the code that ends them.
    fn list_until(&mut self, end: &str, item: fn(&mut Self) -> Result<Id>) -> Result<List> {
        let list = self.list(item, |parser| parser.is_at(end))?;
        self.expect(end)?;
        Ok(list)
    }

    /// The same, as a node.
    fn items_until(&mut self, end: &str, item: fn(&mut Self) -> Result<Id>) -> Result<Id> {
        let list = self.list_until(end, item)?;
        Ok(self.add(Node::Items(list)))
    }

    fn add(&mut self, node: Node<'a>) -> Id {
        self.tree.add(node)
    }

    fn text(&mut self, text: &'a str) -> Id {
        self.add(Node::Text(text))
    }

    fn phrase(&mut self, format: &'static str, parts: &[Id]) -> Id {
        let parts = self.tree.add_list(parts);
        self.add(Node::Phrase { format, parts })
    }

    /// Reads a production for each hole of a phrase.
    fn phrase_of(&mut self, format: &'static str, productions: &[Production<'a>]) -> Result<Id> {
        let start = self.open_items.len();
        for production in productions {
            let id = production(self)?;
            self.open_items.push(id);
        }
        let parts = self.tree.add_list(&self.open_items[start..]);
        self.open_items.truncate(start);
        Ok(self.add(Node::Phrase { format, parts }))
    }
}

type Production<'a> = fn(&mut Parser<'a>) -> Result<Id>;
