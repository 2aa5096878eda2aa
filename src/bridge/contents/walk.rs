//! Going through wrappers, members and elements to the polymorphic objects.

use anyhow::Result;

use super::Reader;
use super::form::Form;
use super::open::Listed;
use crate::analysis::listing::{Collection, Entry};
use crate::analysis::operand::StaticClass;
use crate::analysis::verdict::released_at;
use crate::bridge::value::{Field, Kind, Value};
use crate::report::listing::{Gap, Reason};
use crate::runtime::wrapper::Contents;

/// How many wrappers and members are entered, since damaged types and containers can form a loop.
const MAX_DEPTH: usize = 32;
/// How many values may be looked at for each object that is asked for. Many may hold none.
const STEPS_FOR_EACH: usize = 200;
/// The most objects that are listed, even when all are asked for.
const MAX_OBJECTS: usize = 1 << 22;

/// How a value was reached.
#[derive(Clone)]
struct Way {
    /// An expression for it.
    text: String,
    /// That expression is a pointer to it, or acts as one.
    is_indirect: bool,
    /// A pointer to a plain class may be followed. Those in members are not, as they lead anywhere.
    may_follow: bool,
    depth: usize,
}

impl Way {
    fn deeper(&self) -> Self {
        Self { depth: self.depth + 1, ..self.clone() }
    }

    fn member(&self, name: &str) -> Self {
        let operator = if self.is_indirect { "->" } else { "." };
        let text = format!("{}{operator}{name}", enclosed(&self.text));
        Self { text, is_indirect: false, may_follow: false, depth: self.depth + 1 }
    }

    fn element(&self, subscript: &str) -> Self {
        let text = match self.is_indirect {
            true => format!("(*{})[{subscript}]", self.text),
            false => format!("{}[{subscript}]", enclosed(&self.text)),
        };
        Self { text, is_indirect: false, ..self.deeper() }
    }
}

/// In parentheses, unless a member's name or a subscript may follow as it is.
fn enclosed(text: &str) -> String {
    if super::path::is_postfix(text) { text.to_owned() } else { format!("({text})") }
}

struct Walk<'a> {
    reader: &'a Reader<'a>,
    limit: usize,
    steps_left: usize,
    found: Collection,
}

impl Reader<'_> {
    /// The first `limit` objects that a value leads to.
    pub(super) fn contents(&self, value: &Value, text: &str, limit: usize) -> Result<Collection> {
        let found = Collection {
            expression: text.to_owned(),
            written_type: value.written_type().to_owned(),
            ..Collection::default()
        };
        let limit = limit.min(MAX_OBJECTS);
        let mut walk = Walk { reader: self, limit, steps_left: limit * STEPS_FOR_EACH, found };
        let way = Way { text: text.to_owned(), is_indirect: false, may_follow: true, depth: 0 };
        walk.visit(value, &way)?;
        Ok(walk.found)
    }
}

impl Walk<'_> {
    fn visit(&mut self, value: &Value, way: &Way) -> Result<()> {
        let reader = self.reader;
        if self.found.is_cut || self.steps_left == 0 {
            self.found.is_cut = true;
            return Ok(());
        }
        self.steps_left -= 1;
        if way.depth > MAX_DEPTH {
            self.skip(way, Reason::TooDeep);
            return Ok(());
        }

        let room = self.limit - self.found.entries.len();
        // One more tells whether any is left out.
        match reader.listed(value, 0..room as u64 + 1)? {
            Some(Ok(listed)) => return self.visit_elements(&listed, way),
            Some(Err(reason)) => {
                self.skip(way, reason);
                return Ok(());
            }
            None => {}
        }
        match reader.unwrapped(value)? {
            Some(Contents::Value(held)) => return self.visit_held(value, &held, way),
            Some(Contents::Nothing) => return self.add_empty(value, way),
            Some(Contents::Unknown) => {
                self.skip(way, Reason::UnknownState);
                return Ok(());
            }
            None => {}
        }
        match &*reader.form(&value.of_type)? {
            Form::Object => self.add(value, way, |_| {}),
            Form::Pointer => self.visit_pointer(value, way)?,
            Form::Exception => self.add_exception(value, way),
            Form::Struct(members) => self.visit_members(value, members, way)?,
            _ => {}
        }
        Ok(())
    }

    fn visit_members(&mut self, value: &Value, members: &[Field], way: &Way) -> Result<()> {
        let reader = self.reader;
        let mut any_leads = false;
        for member in members {
            if reader.leads(&member.of_type, false)? {
                any_leads = true;
                let name = member.name.as_deref().unwrap_or_default();
                self.visit(&value.field(member), &way.member(name))?;
            }
        }
        // Such as a hash table of objects, for which no pretty-printer is loaded.
        if !any_leads
            && value.of_type.size >= reader.word()
            && reader.leads(&value.of_type, false)?
        {
            self.skip(way, Reason::UnknownLayout);
        }
        Ok(())
    }

    fn visit_held(&mut self, wrapper: &Value, held: &Value, way: &Way) -> Result<()> {
        let form = self.reader.form(&wrapper.of_type)?;
        let is_selected = matches!(*form, Form::Standard(_) | Form::Flagged { .. });
        if is_selected && !self.reader.leads(&held.of_type, way.may_follow)? {
            // A vptr at its address is left over from another alternative.
            let name = wrapper.of_type.name.clone();
            self.add(wrapper, way, |entry| entry.operand.empty_wrapper = name);
            return Ok(());
        }
        let is_iterator = matches!(*form, Form::Iterator { .. });
        let is_indirect = way.is_indirect || is_selected || is_iterator;
        let earlier = self.found.entries.len();
        self.visit(held, &Way { is_indirect, ..way.deeper() })?;
        // It may be an `end()`, which points at no object and is not broken for that.
        for entry in &mut self.found.entries[earlier..] {
            entry.is_certain &= !is_iterator;
        }
        Ok(())
    }

    fn visit_pointer(&mut self, pointer: &Value, way: &Way) -> Result<()> {
        let reader = self.reader;
        let Some(class) = pointer.of_type.pointee() else { return Ok(()) };
        let holds_objects = class.has_vptr == Some(false)
            && way.may_follow
            && reader.leads(&pointer.of_type, true)?;
        // A pointer to a holder that is gone gets its own verdict.
        let is_there = |holder: &Value| {
            holder.address.is_some_and(|address| {
                !holder.is_expired
                    && reader.space.unsigned(address, 1).is_ok()
                    && released_at(reader.program, &reader.memory, address).is_none()
            })
        };
        match pointer.pointee(reader.space).filter(|holder| holds_objects && is_there(holder)) {
            Some(holder) => {
                let is_indirect = way.is_indirect || pointer.of_type.kind == Kind::Pointer;
                self.visit(&holder, &Way { is_indirect, may_follow: false, ..way.deeper() })?;
            }
            // Nobody expects a vptr behind a `shared_ptr<int>`.
            None if way.depth > 0 && class.kind != Kind::Class && class.name() != "void" => {
                let plain = StaticClass { name: class.name.clone(), has_vptr: Some(false) };
                self.add(pointer, way, |entry| entry.operand.class = Some(plain));
            }
            None => self.add(pointer, way, |entry| entry.is_certain |= holds_objects),
        }
        Ok(())
    }

    fn visit_elements(&mut self, listed: &Listed, way: &Way) -> Result<()> {
        let reader = self.reader;
        if !self.found.has_container && way.text == self.found.expression {
            self.found.length = listed.length;
        }
        self.found.has_container = true;
        let leads = |value: &Value| reader.leads(&value.of_type, way.may_follow);
        // Nothing else is known of a `void*`, and it is worth a look.
        let is_untyped =
            |value: &Value| value.of_type.pointee().is_some_and(|to| to.name() == "void");

        let mut any_leads = false;
        for (position, element) in listed.elements.iter().enumerate() {
            let key = element.key.as_ref();
            let literal =
                key.filter(|_| listed.has_unique_keys).and_then(|key| reader.literal(key));
            let entry = way.element(&format!("#{position}"));
            let of_entry = |name| Way { may_follow: way.may_follow, ..entry.member(name) };
            if let Some(key) = key
                && leads(key)?
            {
                any_leads = true;
                self.visit(key, &of_entry("first"))?;
            }
            let way_to_value = match (key, literal) {
                (None, _) => way.element(&position.to_string()),
                (Some(_), Some(literal)) => way.element(&literal),
                (Some(_), None) => of_entry("second"),
            };
            if leads(&element.value)? || is_untyped(&element.value) {
                any_leads = true;
                self.visit(&element.value, &way_to_value)?;
            }
        }
        let is_whole = listed.length == Some(listed.elements.len() as u64);
        self.found.is_cut |= any_leads && !is_whole;
        Ok(())
    }

    fn add(&mut self, value: &Value, way: &Way, amend: impl FnOnce(&mut Entry)) {
        if self.found.entries.len() == self.limit {
            self.found.is_cut = true;
            return;
        }
        let Ok(operand) = value.operand(self.reader.space, &way.text) else {
            return self.skip(way, Reason::NotInMemory);
        };
        let class = value.of_type.pointee().unwrap_or(&value.of_type);
        // An element is listed for what it is, and a member only if it is an object.
        let may_have_vptr = class.has_vptr.is_none() || class.name() == "void";
        let is_element = way.text.ends_with(']') && may_have_vptr;
        let is_certain = class.has_vptr == Some(true) || operand.is_expired || is_element;
        let mut entry = Entry { operand, is_certain };
        amend(&mut entry);
        self.found.entries.push(entry);
    }

    fn add_empty(&mut self, wrapper: &Value, way: &Way) -> Result<()> {
        if matches!(*self.reader.form(&wrapper.of_type)?, Form::Iterator { .. }) {
            self.skip(way, Reason::PastTheEnd);
        } else {
            let name = wrapper.of_type.name().to_owned();
            self.add(wrapper, way, |entry| {
                entry.operand.empty_wrapper = Some(name);
                entry.is_certain = true;
            });
        }
        Ok(())
    }

    fn add_exception(&mut self, pointer: &Value, way: &Way) {
        let Some(thrown) = pointer.number(self.reader.space) else {
            return self.skip(way, Reason::NotInMemory);
        };
        self.add(pointer, way, |Entry { operand, .. }| {
            operand.address = thrown;
            operand.is_pointer = true;
            // Anything may be thrown, also an `int`.
            operand.class = Some(StaticClass { name: None, has_vptr: Some(false) });
        });
    }

    fn skip(&mut self, way: &Way, reason: Reason) {
        if self.found.gaps.len() == self.limit {
            self.found.is_cut = true;
        } else {
            self.found.gaps.push(Gap { expression: way.text.clone(), reason });
        }
    }
}
