//! Looking inside one wrapper or container.

use std::ops::Range;

use anyhow::Result;
use serde::Deserialize;

use super::Reader;
use super::form::{Form, Layout};
use crate::bridge::channel::Question;
use crate::bridge::part::Part;
use crate::bridge::value::{Kind, Value};
use crate::report::listing::Reason;
use crate::runtime::wrapper::Contents;
use crate::runtime::wrapper::container::{Damage, Located, in_a_row, key_text, offset_in_node};
use crate::runtime::wrapper::iterator::is_end;

/// A pretty-printer may go on for ever in a damaged container.
const MAX_PRINTED: u64 = 100_000;

pub(super) struct Element {
    /// A map's.
    pub key: Option<Value>,
    pub value: Value,
}

pub(super) struct Listed {
    pub length: Option<u64>,
    pub has_unique_keys: bool,
    pub elements: Vec<Element>,
}

/// The answer to `children`.
#[derive(Deserialize)]
struct Children {
    /// Keys and values take turns.
    is_map: bool,
    values: Vec<Value>,
}

impl Reader<'_> {
    /// What a wrapper or an iterator stands for. `None` for any other value.
    pub(super) fn unwrapped(&self, value: &Value) -> Result<Option<Contents<Value>>> {
        let number = |field| value.field(field).number(self.space);
        Ok(Some(match &*self.form(&value.of_type)? {
            Form::Handle(member) => Contents::Value(value.field(member)),
            Form::Counted { pointer, block, owners } => {
                let mut pointer = value.field(pointer);
                pointer.is_expired |=
                    number(block).is_some_and(|block| owners.has_no_owners(self.space, block));
                Contents::Value(pointer)
            }
            Form::Flagged { flag, value: held } => match number(flag) {
                Some(0) => Contents::Nothing,
                Some(1) => Contents::Value(value.field(held)),
                _ => Contents::Unknown,
            },
            Form::Standard(wrapper) => {
                let (types, space) = (&self.types, self.space);
                match wrapper.contents(&Part { types, space, name: None, value: value.clone() })? {
                    Contents::Value(part) => Contents::Value(part.value),
                    Contents::Nothing => Contents::Nothing,
                    Contents::Unknown => Contents::Unknown,
                }
            }
            Form::Iterator { position, element, structure, library } => match number(position) {
                Some(node) if is_end(self.space, *structure, *library, node) => Contents::Nothing,
                Some(node) => {
                    let alignment = element.alignment_or(self.word());
                    let offset = offset_in_node(*structure, *library, self.word(), alignment);
                    Contents::Value(Value::at(node.wrapping_add(offset), element))
                }
                None => Contents::Unknown,
            },
            _ => return Ok(None),
        }))
    }

    /// The elements at the wanted positions. `None` for a value that is no container.
    pub(super) fn listed(
        &self,
        value: &Value,
        wanted: Range<u64>,
    ) -> Result<Option<Result<Listed, Reason>>> {
        let form = self.form(&value.of_type)?;
        Ok(match (&*form, value.address) {
            (Form::Array, Some(address)) => Some(self.array(value, address, wanted)),
            (Form::Container(layout), _) => Some(self.container(value, layout, wanted)),
            (Form::Opaque, _) => self.printed(value, wanted).or(Some(Err(Reason::UnknownLayout))),
            _ if self.is_for_printer(&value.of_type)? => self.printed(value, wanted),
            _ => None,
        })
    }

    fn array(&self, array: &Value, start: u64, wanted: Range<u64>) -> Result<Listed, Reason> {
        let element = array.of_type.target.as_deref().ok_or(Reason::UnknownLayout)?;
        let length = array.of_type.size.checked_div(element.size).ok_or(Reason::UnknownLayout)?;
        let found = in_a_row(self.space, start, length, element.size, wanted)?;
        let at = |address| Element { key: None, value: Value::at(address, element) };
        let elements = found.addresses.into_iter().map(at).collect();
        Ok(Listed { length: Some(length), has_unique_keys: true, elements })
    }

    fn container(
        &self,
        value: &Value,
        layout: &Layout,
        wanted: Range<u64>,
    ) -> Result<Listed, Reason> {
        let anchor = value.field(&layout.anchor).address.ok_or(Reason::NotInMemory)?;
        let count = match &layout.count {
            Some(count) => {
                Some(value.field(count).number(self.space).ok_or(Damage::Unreadable(anchor))?)
            }
            None => layout.container.extent,
        };
        let Layout { container, element_size, element_alignment, .. } = *layout;
        let space = self.space;
        let located = Located { container, space, anchor, count, element_size, element_alignment };
        let found = located.elements(wanted)?;
        let at = |address: u64| Element {
            key: layout.key.as_ref().map(|key| Value::at(address, key)),
            value: Value::at(address.wrapping_add(layout.value.offset), &layout.value.of_type),
        };
        Ok(Listed {
            length: found.length,
            has_unique_keys: container.has_unique_keys,
            elements: found.addresses.into_iter().map(at).collect(),
        })
    }

    /// What the debugger's pretty-printer lists. `None` if there is none for this class.
    fn printed(&self, value: &Value, wanted: Range<u64>) -> Option<Result<Listed, Reason>> {
        let handle = value.of_type.handle;
        if self.without_printer.borrow().contains(&handle) {
            return None;
        }
        let limit = wanted.end.min(MAX_PRINTED) as usize;
        let question = Question::Children { handle, address: value.address?, limit };
        let children = match self.debugger.channel.ask::<Option<Children>>(&question) {
            Ok(Some(children)) => children,
            Ok(None) => {
                self.without_printer.borrow_mut().insert(handle);
                return None;
            }
            Err(error) => return Some(Err(Reason::PrinterFailed(error.to_string()))),
        };

        let mut values = children.values.into_iter();
        let next = || {
            let key = if children.is_map { Some(values.next()?) } else { None };
            Some(Element { key, value: values.next()? })
        };
        let mut elements: Vec<_> = std::iter::from_fn(next).collect();
        let length = (elements.len() < limit).then_some(elements.len() as u64);
        elements.drain(..elements.len().min(wanted.start as usize));
        Some(Ok(Listed { length, has_unique_keys: true, elements }))
    }

    /// A key as it is written in a subscript, if it is a number or a string.
    pub(super) fn literal(&self, key: &Value) -> Option<String> {
        if key.of_type.kind != Kind::Integer {
            return Some(format!("{:?}", key_text(self.space, key.of_type.name(), key.address?)?));
        }
        let number = key.number(self.space)?;
        let unused_bits = 64 - 8 * key.of_type.size.clamp(1, 8);
        let signed = (number << unused_bits) as i64 >> unused_bits;
        Some(if key.of_type.is_signed { signed.to_string() } else { number.to_string() })
    }
}
