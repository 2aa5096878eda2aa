//! Expressions such as `shapes[1]`, `it->second` and `*p@3`, for which a debugger would call an
//! operator, or which it does not know. Only the variable at their root goes to the debugger.

use anyhow::{Context, Result, bail};

use super::form::Form;
use super::{NoSingleObject, Reader};
use crate::bridge::value::{Field, Kind, Type, Value};
use crate::report::listing::{Gap, Reason};
use crate::report::operand::OperandError;
use crate::runtime::library::is_standard_class;
use crate::runtime::wrapper::Contents;

/// Bounds the recursion, and the wrappers around one pointer.
const MAX_STEPS: usize = 64;
/// How many of a map's entries are searched for a key.
const MAX_SEARCHED: u64 = 1 << 20;
const ACCESSORS: [&str; 5] = [".get()", ".lock()", ".value()", ".load()", ".data()"];

/// The last thing that an expression does.
enum Step<'a> {
    Parentheses,
    Dereference,
    Accessor(&'a str),
    Member(&'a str),
    Arrow(&'a str),
    Subscript(&'a str),
    /// gdb's `first@count`.
    Repeat(&'a str),
}

/// Splits off the last step from the expression that it applies to.
fn last_step(text: &str) -> Option<(&str, Step<'_>)> {
    if let Some((first, count)) = text.rsplit_once('@')
        && is_postfix(count.trim())
    {
        return Some((first.trim(), Step::Repeat(count.trim())));
    }
    if let Some(pointer) = text.strip_prefix('*') {
        return is_postfix(pointer.trim_start_matches('*')).then_some((pointer, Step::Dereference));
    }
    last_postfix_step(text).filter(|_| is_postfix(text))
}

fn last_postfix_step(text: &str) -> Option<(&str, Step<'_>)> {
    for accessor in ACCESSORS {
        if let Some(holder) = text.strip_suffix(accessor) {
            return Some((holder, Step::Accessor(accessor)));
        }
    }
    if text.ends_with([']', ')']) {
        let start = last_opening(text)?;
        let inside = text[start + 1..text.len() - 1].trim();
        return match text.ends_with(']') {
            true => Some((&text[..start], Step::Subscript(inside))),
            false => (start == 0).then_some((inside, Step::Parentheses)),
        };
    }
    let before = text.trim_end_matches(is_in_name);
    let name = &text[before.len()..];
    let member = before.strip_suffix('.').map(|holder| (holder, Step::Member(name)));
    member.or_else(|| Some((before.strip_suffix("->")?, Step::Arrow(name))))
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || "_$".contains(character)
}

/// Where the last outermost bracket opens.
fn last_opening(text: &str) -> Option<usize> {
    let (mut depth, mut is_quoted, mut is_escaped) = (0, false, false);
    let mut opening = None;
    for (position, character) in text.char_indices() {
        match character {
            '"' if !is_escaped => is_quoted = !is_quoted,
            '(' | '[' if !is_quoted => {
                opening = if depth == 0 { Some(position) } else { opening };
                depth += 1;
            }
            ')' | ']' if !is_quoted => depth -= 1,
            _ => {}
        }
        is_escaped = character == '\\' && !is_escaped;
    }
    opening.filter(|start| depth == 0 && start + 1 < text.len())
}

/// Whether it is a name or is in parentheses, with only members and subscripts after that.
pub(super) fn is_postfix(mut text: &str) -> bool {
    for _ in 0..MAX_STEPS {
        match last_postfix_step(text) {
            Some((_, Step::Parentheses)) => return true,
            Some((before, _)) => text = before,
            None => {
                return !text.is_empty()
                    && text.split("::").all(|part| part.chars().all(is_in_name));
            }
        }
    }
    false
}

fn is_final(error: &anyhow::Error) -> bool {
    error.is::<OperandError>() || error.is::<NoSingleObject>()
}

impl Reader<'_> {
    pub(super) fn evaluate(&self, text: &str) -> Result<Value> {
        match self.follow(text.trim(), 0) {
            Err(error) if !is_final(&error) => {
                Err(error.context(format!("cannot evaluate `{text}`")))
            }
            outcome => outcome,
        }
    }

    fn follow(&self, text: &str, depth: usize) -> Result<Value> {
        if let Some((before, step)) = last_step(text).filter(|_| depth < MAX_STEPS) {
            match self
                .follow(before, depth + 1)
                .and_then(|value| self.take(value, before, &step, depth))
            {
                Ok(Some(value)) => return Ok(value),
                Err(error) if error.is::<NoSingleObject>() => return Err(error),
                // The debugger may know more, and its complaint is about what was typed.
                Ok(None) | Err(_) => {}
            }
        }
        self.debugger.value_of(text)
    }

    /// `None` where the step is left to the debugger. `text` is the value's expression.
    fn take(&self, value: Value, text: &str, step: &Step, depth: usize) -> Result<Option<Value>> {
        match *step {
            Step::Parentheses => Ok(Some(value)),
            Step::Dereference => self.dereference(value, text),
            Step::Accessor(accessor) => {
                let held = self.held(&value, text)?;
                let is_pointer = |held: &Value| held.of_type.pointee().is_some();
                // Any other class may give any meaning to such a name.
                let is_standard = is_standard_class(value.of_type.name());
                Ok(match accessor {
                    ".value()" if !self.holds_in_place(&value.of_type)? => None,
                    ".lock()" => held.filter(is_pointer).map(|_| value),
                    _ => held.filter(|held| is_standard || is_pointer(held)),
                })
            }
            Step::Member(name) => self.member(&value, name),
            Step::Arrow(name) => match self.dereference(value, text)? {
                Some(holder) => self.member(&holder, name),
                None => Ok(None),
            },
            Step::Subscript(subscript) => self.element(value, text, subscript, depth),
            Step::Repeat(count) => {
                let count = self.integer(count, depth)?;
                let size = count
                    .parse::<u64>()
                    .ok()
                    .and_then(|count| count.checked_mul(value.of_type.size));
                let (Some(address), Some(size @ 1..)) = (value.address, size) else {
                    bail!(NoSingleObject(format!("there is no array of {count} at `{text}`")));
                };
                let name = Some(format!("{}[{count}]", value.of_type.name()));
                // No type of the debugger's has this handle, and an array's is never sent.
                let handle = usize::MAX - depth;
                let target = Some(Box::new(value.of_type.clone()));
                let kind = Kind::Array;
                let array = Type {
                    handle,
                    name,
                    kind,
                    size,
                    target,
                    has_vptr: Some(false),
                    ..value.of_type
                };
                Ok(Some(Value::at(address, &array)))
            }
        }
    }

    /// What a wrapper or an iterator holds, or the pointer inside a smart pointer.
    fn held(&self, value: &Value, text: &str) -> Result<Option<Value>> {
        let mut inner = value.clone();
        for step in 0..MAX_STEPS {
            let form = self.form(&inner.of_type)?;
            let refusal =
                |reason| NoSingleObject(Gap { expression: text.to_owned(), reason }.to_string());
            match (self.unwrapped(&inner)?, &*form) {
                (Some(Contents::Value(held)), Form::Handle(_)) => inner = held,
                (Some(Contents::Value(held)), _) => return Ok(Some(held)),
                (Some(Contents::Nothing), Form::Iterator { .. }) => {
                    bail!(refusal(Reason::PastTheEnd))
                }
                (Some(Contents::Nothing), _) => return Ok(Some(inner)),
                (Some(Contents::Unknown), _) => bail!(refusal(Reason::UnknownState)),
                (None, Form::Struct(members)) => {
                    // Anybody's handle class.
                    let mut pointers =
                        members.iter().filter(|member| member.of_type.pointee().is_some());
                    return Ok(match (pointers.next(), pointers.next()) {
                        (Some(only), None) if self.leads(&only.of_type, false)? => {
                            Some(inner.field(only))
                        }
                        _ => None,
                    });
                }
                (None, _) => {
                    return Ok((step > 0 && inner.of_type.pointee().is_some()).then_some(inner));
                }
            }
        }
        Ok(None)
    }

    fn dereference(&self, value: Value, text: &str) -> Result<Option<Value>> {
        if let Some(pointee) = value.of_type.pointee() {
            return Ok(value.pointee(self.space).filter(|_| pointee.kind != Kind::Other));
        }
        if let (Kind::Array, Some(element)) = (value.of_type.kind, &value.of_type.target) {
            return Ok(Some(value.part(0, element)));
        }
        let Some(held) = self.held(&value, text)? else { return Ok(None) };
        Ok(if self.holds_in_place(&value.of_type)? { Some(held) } else { held.pointee(self.space) })
    }

    /// Whether `*` gives what it holds, as for an `optional` or an iterator, and not what that
    /// points at.
    fn holds_in_place(&self, wrapper: &Type) -> Result<bool> {
        let form = self.form(&self.without_handles(wrapper)?)?;
        Ok(matches!(*form, Form::Standard(_) | Form::Flagged { .. } | Form::Iterator { .. }))
    }

    fn member(&self, holder: &Value, name: &str) -> Result<Option<Value>> {
        if holder.is_expired {
            bail!(NoSingleObject(format!("the object that had `{name}` has lost its last owner")));
        }
        let is_part_of_it = |field: &Field| field.name.is_none();
        let found =
            self.types.search(&holder.of_type, is_part_of_it, |field| field.is_named(&[name]))?;
        let member = found.map(|field| holder.field(&field));
        Ok(match member {
            Some(member) if member.of_type.kind == Kind::Reference => member.pointee(self.space),
            _ => member,
        })
    }

    fn element(
        &self,
        mut value: Value,
        text: &str,
        subscript: &str,
        depth: usize,
    ) -> Result<Option<Value>> {
        // Such as a `std::array`, or a `unique_ptr` to an array.
        for _ in 0..MAX_STEPS {
            let Form::Handle(member) = &*self.form(&value.of_type)? else { break };
            if self.is_for_printer(&value.of_type)? {
                break;
            }
            value = value.field(member);
        }
        // `#2` is a map's third entry.
        let position = subscript.strip_prefix('#');
        let key = match position {
            Some(position) => position.to_owned(),
            None if subscript.starts_with('"') => subscript.to_owned(),
            None => self.integer(subscript, depth)?,
        };
        if value.of_type.kind == Kind::Pointer {
            let first = value.pointee(self.space).filter(|first| first.of_type.size > 0);
            let (Some(first), Ok(index)) = (first, key.parse::<i64>()) else { return Ok(None) };
            return Ok(Some(
                first.part((index as u64).wrapping_mul(first.of_type.size), &first.of_type),
            ));
        }

        let list = |wanted| -> Result<_> {
            let refusal =
                |reason| NoSingleObject(Gap { expression: text.to_owned(), reason }.to_string());
            Ok(self.listed(&value, wanted)?.transpose().map_err(refusal)?)
        };
        let Some(start) = list(0..1)? else { return Ok(None) };
        let is_map = start.elements.iter().any(|element| element.key.is_some());
        let found = if is_map && position.is_none() {
            // Most maps are small, and most keys that were listed are early.
            let mut found = None;
            for searched in [MAX_SEARCHED >> 10, MAX_SEARCHED] {
                let mut entries = list(0..searched)?.into_iter().flat_map(|map| map.elements);
                found = entries.find(|entry| {
                    entry.key.as_ref().and_then(|own| self.literal(own)).as_ref() == Some(&key)
                });
                if found.is_some() {
                    break;
                }
            }
            found.map(|entry| entry.value)
        } else if let Ok(index) = key.parse::<u32>().map(u64::from) {
            let entry = list(index..index + 1)?.and_then(|mut listed| listed.elements.pop());
            entry.map(|entry| match entry.key {
                Some(key) => self.pair(&key, &entry.value),
                None => entry.value,
            })
        } else {
            None
        };
        // C++ code may index past an array's declared end, and the debugger allows that too.
        if found.is_none() && value.of_type.kind == Kind::Array && start.length <= Some(1) {
            return Ok(None);
        }
        let among = start.length.map(|length| format!(" among its {length}")).unwrap_or_default();
        let missing = || NoSingleObject(format!("`{text}` has no element [{subscript}]{among}"));
        Ok(Some(found.ok_or_else(missing)?))
    }

    /// A map's entry, with the members `first` and `second`.
    fn pair(&self, key: &Value, value: &Value) -> Value {
        let offset =
            value.address.zip(key.address).map_or(0, |(value, key)| value.wrapping_sub(key));
        key.part(0, &self.types.pair(&key.of_type, offset, &value.of_type))
    }

    /// A subscript or a count, in decimal.
    fn integer(&self, text: &str, depth: usize) -> Result<String> {
        if let Ok(number) = text.parse::<i64>() {
            return Ok(number.to_string());
        }
        self.literal(&self.follow(text, depth + 1)?).context("it is neither a number nor a string")
    }
}
