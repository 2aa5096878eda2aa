//! Looking inside a `std::optional` or a `std::variant`.

use anyhow::{Context, Result, bail};

use super::channel::Channel;
use super::part::Part;
use super::value::Value;
use crate::analysis::operand::Operand;
use crate::debuggee::Fault;
use crate::image::AddressSpace;
use crate::runtime::wrapper::{Contents, Parts, Wrapper};

/// How many wrappers and members are entered, since pointers and damaged types can form a loop.
const MAX_DEPTH: usize = 16;

/// One expression on its way to an operand.
pub(super) struct Unwrapping<'a> {
    pub channel: &'a Channel,
    pub space: &'a AddressSpace,
    /// As typed.
    pub text: &'a str,
}

impl Unwrapping<'_> {
    /// What a value holds if it is a wrapper or points at one, and otherwise the value itself.
    pub fn operand(&self, value: &Value) -> Result<Operand> {
        let operand = self.operand_at_depth(value, 0)?;
        Ok(Operand { written_type: value.written_type.clone(), ..operand })
    }

    fn operand_at_depth(&self, value: &Value, depth: usize) -> Result<Operand> {
        let own = value.operand(self.space, self.text)?;
        let Some(class) = own.class.as_ref().and_then(|class| class.name.clone()) else {
            return Ok(own);
        };
        let (Some(wrapper), Some(handle)) = (Wrapper::of_class(&class), value.object_handle())
        else {
            return Ok(own);
        };
        // The verdict on a pointer that leads nowhere needs no contents.
        let first_byte: Result<u64, Fault> = self.space.unsigned(own.address, 1);
        if first_byte.is_err() || own.is_expired {
            return Ok(own);
        }

        let text = self.text;
        let unknown = || {
            format!(
                "the debugger cannot tell what `{text}` holds; to see its bytes as an object \
                 anyway, type `vtbl {:#x}`",
                own.address
            )
        };
        let held = match wrapper.contents(&Part::new(self.channel, handle)).with_context(unknown)? {
            Contents::Value(part) if depth < MAX_DEPTH => part.value().with_context(unknown)?,
            Contents::Nothing => return Ok(Operand { empty_wrapper: Some(class), ..own }),
            Contents::Value(_) | Contents::Unknown => bail!(unknown()),
        };
        if self.may_lead_to_object(&held, depth)? {
            return self.operand_at_depth(&held, depth + 1);
        }
        match wrapper {
            // A vptr at its address is left over from another alternative.
            Wrapper::Variant => Ok(Operand { empty_wrapper: Some(class), ..own }),
            Wrapper::Optional => Ok(own),
        }
    }

    /// Whether a value may be a polymorphic object, point at one, wrap one or begin with one.
    fn may_lead_to_object(&self, value: &Value, depth: usize) -> Result<bool> {
        if value.is_pointer_to_class() || value.is_smart_pointer() || value.is_wrapper() {
            return Ok(true);
        }
        self.may_begin_with_vptr(value, depth)
    }

    fn may_begin_with_vptr(&self, value: &Value, depth: usize) -> Result<bool> {
        let Some(class) = value.class_in_place() else { return Ok(false) };
        let Some(handle) = value.object_handle() else { return Ok(class.has_vptr != Some(false)) };
        if class.has_vptr != Some(false) || depth >= MAX_DEPTH {
            return Ok(true);
        }
        if value.is_wrapper() {
            let inner = self.operand_at_depth(value, depth + 1)?;
            return Ok(inner.empty_wrapper.is_none() && !inner.is_pointer);
        }

        let whole = Part::new(self.channel, handle);
        let address = whole.address()?;
        for member in whole.members()? {
            if member.address()? == address
                && self.may_begin_with_vptr(&member.value()?, depth + 1)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
