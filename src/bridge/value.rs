//! The debugger's account of a value: its type, and where it is.

use std::rc::Rc;

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use super::contents::NoSingleObject;
use crate::analysis::operand::{Operand, StaticClass};
use crate::image::AddressSpace;

/// The script's number for a type that it keeps until the end of the command.
pub(super) type Handle = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    Class,
    Union,
    Pointer,
    Reference,
    Array,
    Integer,
    Other,
}

/// What `describe_type` in each debugger's script returns. It has no typedef or qualifier.
#[derive(Clone, Deserialize)]
pub(super) struct Type {
    pub handle: Handle,
    pub name: Option<String>,
    pub kind: Kind,
    /// 0 if it is only declared.
    pub size: u64,
    /// 0 if the debugger does not tell.
    pub alignment: u32,
    pub is_signed: bool,
    /// `None` where the class or one of its bases is only declared.
    pub has_vptr: Option<bool>,
    /// What it points at, or is an array of.
    pub target: Option<Box<Type>>,
}

impl Type {
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    pub fn pointee(&self) -> Option<&Self> {
        self.target.as_deref().filter(|_| self.kind != Kind::Array)
    }

    pub fn alignment_or(&self, word: u64) -> u64 {
        if self.alignment == 0 { word } else { self.alignment.into() }
    }

    fn class(&self) -> Option<StaticClass> {
        match self.kind {
            Kind::Class | Kind::Union => {
                Some(StaticClass { name: self.name.clone(), has_vptr: self.has_vptr })
            }
            Kind::Array => self.target.as_ref()?.class(),
            _ => None,
        }
    }
}

/// What `describe` in each debugger's script returns, or a part of that.
#[derive(Clone, Deserialize)]
pub struct Value {
    /// With its typedefs, where the debugger has told them.
    written_type: Option<String>,
    #[serde(rename = "type")]
    pub(super) of_type: Type,
    /// `None` if it is in registers, or the debugger has worked it out.
    pub(super) address: Option<u64>,
    /// The offset and the contents of each pointer and number in it, where the debugger tells them.
    /// That counts for more than what is at its address.
    scalars: Vec<(u64, u64)>,
    /// It was reached through a weak pointer whose object has lost its last owner.
    #[serde(skip)]
    pub(super) is_expired: bool,
}

/// A base or a member of a class.
#[derive(Clone, Deserialize)]
pub(super) struct Field {
    /// `None` for a base or an anonymous union.
    pub name: Option<String>,
    pub offset: u64,
    #[serde(rename = "type")]
    pub of_type: Type,
}

pub(super) type Fields = Rc<[Field]>;

impl Value {
    pub(super) fn at(address: u64, of_type: &Type) -> Self {
        Self {
            written_type: None,
            of_type: of_type.clone(),
            address: Some(address),
            scalars: Vec::new(),
            is_expired: false,
        }
    }

    pub(super) fn part(&self, offset: u64, of_type: &Type) -> Self {
        let moved = |(start, number): &(u64, u64)| Some((start.checked_sub(offset)?, *number));
        Self {
            written_type: None,
            of_type: of_type.clone(),
            address: self.address.map(|address| address.wrapping_add(offset)),
            scalars: self.scalars.iter().filter_map(moved).collect(),
            is_expired: self.is_expired,
        }
    }

    pub(super) fn field(&self, field: &Field) -> Self {
        self.part(field.offset, &field.of_type)
    }

    pub(super) fn written_type(&self) -> &str {
        self.written_type.as_deref().unwrap_or(self.of_type.name())
    }

    /// The pointer or the number at its start, unless that is unreadable or optimized out.
    pub(super) fn number(&self, space: &AddressSpace) -> Option<u64> {
        let size = self.of_type.size.clamp(1, space.arch().word.max(8));
        let size = if self.of_type.kind == Kind::Integer { size } else { space.arch().word };
        let told = self.scalars.iter().find(|(offset, _)| *offset == 0).map(|(_, number)| *number);
        told.or_else(|| space.unsigned(self.address?, size).ok())
    }

    /// What a pointer or a reference leads to.
    pub(super) fn pointee(&self, space: &AddressSpace) -> Option<Self> {
        let pointee = Self::at(self.number(space)?, self.of_type.pointee()?);
        Some(Self { is_expired: self.is_expired, ..pointee })
    }

    /// The object that this very value is or points at. `text` is its expression.
    pub fn operand(&self, space: &AddressSpace, text: &str) -> Result<Operand> {
        let kind = self.of_type.kind;
        if kind == Kind::Other && self.of_type.name().contains("::*") {
            bail!(NoSingleObject(format!("`{text}` points at a member, and at no object")));
        }
        let is_address = matches!(kind, Kind::Pointer | Kind::Reference | Kind::Integer);
        let class = self.of_type.pointee().unwrap_or(&self.of_type).class();
        let address = if is_address {
            self.number(space).with_context(|| format!("the value of `{text}` cannot be read"))?
        } else {
            self.address
                .filter(|_| class.is_some())
                .with_context(|| format!("`{text}` is neither an object in memory nor a pointer"))?
        };

        // A plain number is no name for the object.
        let is_number = text.parse::<u64>().is_ok();
        Ok(Operand {
            text: if is_number { None } else { Some(text.to_owned()) },
            address,
            written_type: (kind != Kind::Integer).then(|| self.written_type().to_owned()),
            is_pointer: is_address && kind != Kind::Reference,
            class,
            is_expired: self.is_expired,
            ..Operand::default()
        })
    }
}
