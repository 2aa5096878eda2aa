//! From the debugger's account of a value to the object that the user means.

use anyhow::{Context, Result};
use serde::Deserialize;

use super::part::Handle;
use crate::analysis::operand::{Operand, StaticClass};
use crate::image::AddressSpace;
use crate::runtime::smart_pointer::{
    CONTROL_BLOCK_MEMBERS, POINTER_MEMBERS, SmartPointer, has_no_owners,
};
use crate::runtime::wrapper::Wrapper;

/// What `describe` in each debugger's script returns.
#[derive(Deserialize)]
pub struct Value {
    /// Of a member.
    name: Option<String>,
    #[serde(rename = "type")]
    pub(super) written_type: Option<String>,
    /// What a pointer or a number holds.
    pointer: Option<u64>,
    /// Where anything else lies.
    address: Option<u64>,
    /// Its class, or that of what it points at.
    class: Option<DescribedClass>,
    /// For questions about the object of that class. An array has none.
    handle: Option<Handle>,
    /// Every pointer inside a class of the standard library.
    #[serde(default)]
    pointers: Vec<Value>,
}

#[derive(Deserialize)]
struct DescribedClass {
    name: Option<String>,
    /// `None` where the class or one of its bases is only declared.
    has_vptr: Option<bool>,
}

impl DescribedClass {
    fn to_static_class(&self) -> StaticClass {
        StaticClass { name: self.name.clone(), has_vptr: self.has_vptr }
    }
}

impl Value {
    /// `text` is the expression that has this value.
    pub fn operand(&self, space: &AddressSpace, text: &str) -> Result<Operand> {
        let meant = self.meant().with_context(|| {
            format!(
                "the debugger does not know what is inside `{text}`; try `vtbl *(void \
                     **)&{text}`"
            )
        })?;
        let address = meant
            .object_address()
            .with_context(|| format!("`{text}` is neither an object in memory nor a pointer"))?;

        // A plain number is no name for the object.
        let is_number = text.parse::<u64>().is_ok();
        Ok(Operand {
            text: if is_number { None } else { Some(text.to_owned()) },
            address,
            written_type: self.written_type.clone(),
            is_pointer: meant.pointer.is_some(),
            class: meant.class.as_ref().map(DescribedClass::to_static_class),
            is_expired: self.is_expired(space),
            ..Operand::default()
        })
    }

    pub(super) fn is_smart_pointer(&self) -> bool {
        self.smart_pointer().is_some()
    }

    /// Whether it is a `std::optional` or a `std::variant`.
    pub(super) fn is_wrapper(&self) -> bool {
        let name = self.class_in_place().and_then(|class| class.name);
        self.handle.is_some() && name.is_some_and(|name| Wrapper::of_class(&name).is_some())
    }

    pub(super) fn is_pointer_to_class(&self) -> bool {
        self.pointer.is_some() && self.class.is_some()
    }

    /// Its own class, rather than one that it points at.
    pub(super) fn class_in_place(&self) -> Option<StaticClass> {
        if self.pointer.is_some() {
            return None;
        }
        self.class.as_ref().map(DescribedClass::to_static_class)
    }

    /// That of the object that [`Self::operand`] gives.
    pub(super) fn object_handle(&self) -> Option<Handle> {
        self.meant()?.handle
    }

    /// The pointer inside a smart pointer, if the debugger knows it, or else this very value.
    fn meant(&self) -> Option<&Self> {
        if self.is_smart_pointer() { self.member(&POINTER_MEMBERS) } else { Some(self) }
    }

    /// Where the object lies that this is, or points at.
    fn object_address(&self) -> Option<u64> {
        if self.pointer.is_some() {
            self.pointer
        } else if self.class.is_some() {
            self.address
        } else {
            None
        }
    }

    fn smart_pointer(&self) -> Option<SmartPointer> {
        // A plain pointer to a smart pointer has that class too.
        if self.pointer.is_some() {
            return None;
        }
        SmartPointer::of_class(self.class.as_ref()?.name.as_deref()?)
    }

    /// The pointer inside this value that has one of these names.
    fn member(&self, names: &[&str]) -> Option<&Self> {
        let has_name =
            |member: &&Self| member.name.as_deref().is_some_and(|name| names.contains(&name));
        let mut named = self.pointers.iter().filter(has_name);
        // A deleter can be a pointer too, but not one to a class.
        let to_class = named.clone().find(|member| member.class.is_some());
        to_class.or_else(|| named.next_back())
    }

    /// Whether this is a weak pointer whose object has lost its last owner.
    fn is_expired(&self, space: &AddressSpace) -> bool {
        if self.smart_pointer() != Some(SmartPointer::Weak) {
            return false;
        }
        CONTROL_BLOCK_MEMBERS.iter().any(|(name, library)| {
            let control_block = self.member(&[name]).and_then(|member| member.pointer);
            control_block.is_some_and(|block| has_no_owners(space, block, *library))
        })
    }
}
