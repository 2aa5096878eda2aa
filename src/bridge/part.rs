//! The bases, members and template arguments of the debugger's types.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};

use anyhow::{Context, Result};

use super::channel::{Channel, Question};
use super::value::{Field, Fields, Handle, Kind, Type, Value};
use crate::image::AddressSpace;
use crate::runtime::wrapper::Parts;

/// How many classes one search enters. Damaged debug info may make a class its own base.
const MAX_CLASSES: usize = 256;

/// Asks about each type once, so that a million elements cost no more questions than one.
pub(super) struct Types<'a> {
    channel: &'a Channel,
    fields: RefCell<HashMap<Handle, Fields>>,
    arguments: RefCell<HashMap<(Handle, usize), Option<Type>>>,
}

impl<'a> Types<'a> {
    pub fn new(channel: &'a Channel) -> Self {
        Self { channel, fields: RefCell::default(), arguments: RefCell::default() }
    }

    /// Its direct bases and members.
    pub fn fields(&self, class: &Type) -> Result<Fields> {
        if !matches!(class.kind, Kind::Class | Kind::Union) {
            return Ok(Fields::default());
        }
        if let Some(known) = self.fields.borrow().get(&class.handle) {
            return Ok(known.clone());
        }
        let fields: Vec<Field> = self.channel.ask(&Question::Fields { handle: class.handle })?;
        Ok(self.fields.borrow_mut().entry(class.handle).or_insert(fields.into()).clone())
    }

    pub fn argument(&self, class: &Type, position: usize) -> Result<Option<Type>> {
        if !class.name().ends_with('>') {
            return Ok(None);
        }
        let handle = class.handle;
        if let Some(known) = self.arguments.borrow().get(&(handle, position)) {
            return Ok(known.clone());
        }
        let argument: Option<Type> =
            self.channel.ask(&Question::TemplateArgument { handle, position })?;
        self.arguments.borrow_mut().insert((handle, position), argument.clone());
        Ok(argument)
    }

    /// GCC leaves out the arguments of a template that was first declared without their names.
    pub fn sole_argument_by_name(&self, class: &Type) -> Result<Option<Type>> {
        let list = class.name().split_once('<').and_then(|(_, rest)| rest.strip_suffix('>'));
        let Some(argument) = list else { return Ok(None) };
        let pointee = argument.trim_end_matches(['*', ' ']);
        let pointers = argument[pointee.len()..].matches('*').count();
        let name = pointee.trim_start_matches("const ");
        self.channel.ask(&Question::TypeNamed { name, pointers })
    }

    /// A map's entry, for which debug info need not have a class.
    pub fn pair(&self, key: &Type, offset: u64, value: &Type) -> Type {
        // The script's handles count up from 0.
        let handle = usize::MAX / 2 + self.fields.borrow().len();
        let first = Field { name: Some("first".to_owned()), offset: 0, of_type: key.clone() };
        let second = Field { name: Some("second".to_owned()), offset, of_type: value.clone() };
        self.fields.borrow_mut().insert(handle, [first, second].into());
        for (position, argument) in [key, value].into_iter().enumerate() {
            self.arguments.borrow_mut().insert((handle, position), Some(argument.clone()));
        }
        Type {
            handle,
            name: Some(format!("std::pair<{}, {}>", key.name(), value.name())),
            kind: Kind::Class,
            size: offset.wrapping_add(value.size),
            has_vptr: Some(false),
            target: None,
            ..key.clone()
        }
    }

    /// Its own members, and then those that it inherits. An anonymous union counts as one.
    pub fn members(&self, class: &Type) -> Result<Vec<Field>> {
        let is_base = |field: &Field| field.name.is_none() && field.of_type.kind == Kind::Class;
        let mut members = Vec::new();
        self.search(class, is_base, |field| {
            members.extend((!is_base(field)).then(|| field.clone()));
            false
        })?;
        Ok(members)
    }

    /// The outermost member that is wanted, among the members of its members too.
    pub fn find(&self, class: &Type, is_wanted: impl Fn(&Field) -> bool) -> Result<Option<Field>> {
        self.search(class, |_| true, is_wanted)
    }

    pub fn search(
        &self,
        class: &Type,
        is_entered: impl Fn(&Field) -> bool,
        mut is_wanted: impl FnMut(&Field) -> bool,
    ) -> Result<Option<Field>> {
        let mut pending = VecDeque::from([(0_u64, class.clone())]);
        for _ in 0..MAX_CLASSES {
            let Some((start, outer)) = pending.pop_front() else { break };
            for field in self.fields(&outer)?.iter() {
                let field = Field { offset: start.wrapping_add(field.offset), ..field.clone() };
                if is_wanted(&field) {
                    return Ok(Some(field));
                }
                if is_entered(&field) {
                    pending.push_back((field.offset, field.of_type));
                }
            }
        }
        Ok(None)
    }
}

impl Field {
    pub fn is_named(&self, names: &[&str]) -> bool {
        self.name.as_deref().is_some_and(|name| names.contains(&name))
    }

    pub fn has_in_name(&self, words: &[&str]) -> bool {
        let name = self.name.as_deref().unwrap_or_default().to_lowercase();
        words.iter().any(|word| name.contains(word))
    }
}

/// A value as `runtime` takes it apart.
pub(super) struct Part<'a> {
    pub types: &'a Types<'a>,
    pub space: &'a AddressSpace,
    pub name: Option<String>,
    pub value: Value,
}

impl Parts for Part<'_> {
    type Error = anyhow::Error;

    fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    fn members(&self) -> Result<Vec<Self>> {
        let part = |field: &Field| Self {
            name: field.name.clone(),
            value: self.value.field(field),
            ..*self
        };
        Ok(self.types.fields(&self.value.of_type)?.iter().map(part).collect())
    }

    fn number(&self) -> Result<Option<u64>> {
        Ok(self.value.number(self.space).filter(|_| self.value.of_type.kind == Kind::Integer))
    }

    fn as_template_argument(&self) -> Result<Self> {
        let class = &self.value.of_type;
        let argument = self.types.argument(class, 0)?.with_context(|| {
            format!("the debugger knows no template argument of {}", class.name())
        })?;
        Ok(Self { name: None, value: self.value.part(0, &argument), ..*self })
    }
}
