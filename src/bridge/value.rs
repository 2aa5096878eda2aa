//! From the debugger's account of a value to the object that the user means.

use anyhow::{Result, bail};
use serde::Deserialize;

use crate::analysis::operand::{Operand, StaticClass};
use crate::image::AddressSpace;
use crate::runtime::smart_pointer::{
    CONTROL_BLOCK_MEMBERS, POINTER_MEMBERS, SmartPointer, has_no_owners,
};

#[derive(Deserialize)]
pub struct Value {
    /// Of a member.
    name: Option<String>,
    #[serde(rename = "type")]
    written_type: Option<String>,
    /// What a pointer or a number holds.
    pointer: Option<u64>,
    /// Where anything else lies.
    address: Option<u64>,
    /// Its class, or that of what it points at.
    class: Option<Class>,
    /// Every pointer inside a class of the standard library.
    #[serde(default)]
    pointers: Vec<Value>,
}

#[derive(Clone, Deserialize)]
struct Class {
    name: Option<String>,
    has_vptr: Option<bool>,
}

impl Value {
    fn member(&self, names: &[&str]) -> Option<&Self> {
        let named = || {
            self.pointers
                .iter()
                .filter(|it| it.name.as_deref().is_some_and(|name| names.contains(&name)))
        };
        // A deleter can be a pointer too, but not one to a class.
        named().find(|it| it.class.is_some()).or(named().next_back())
    }

    fn smart_pointer(&self) -> Option<SmartPointer> {
        if self.pointer.is_some() {
            return None;
        }
        SmartPointer::of_class(self.class.as_ref()?.name.as_deref()?)
    }

    pub fn is_smart_pointer(&self) -> bool {
        self.smart_pointer().is_some()
    }

    fn is_expired(&self, space: &AddressSpace) -> bool {
        self.smart_pointer() == Some(SmartPointer::Weak)
            && CONTROL_BLOCK_MEMBERS.iter().any(|(name, library)| {
                let block = self.member(&[name]).and_then(|member| member.pointer);
                block.is_some_and(|block| has_no_owners(space, block, *library))
            })
    }

    pub fn operand(&self, space: &AddressSpace, text: &str) -> Result<Operand> {
        let meant = match self.member(&POINTER_MEMBERS) {
            _ if !self.is_smart_pointer() => self,
            Some(held) => held,
            None => bail!(
                "the debugger does not know what is inside `{text}`; try `vtbl *(void **)&{text}`"
            ),
        };
        let Some(address) = meant.pointer.or(meant.address.filter(|_| meant.class.is_some()))
        else {
            bail!("`{text}` is neither an object in memory nor a pointer");
        };
        Ok(Operand {
            text: Some(text.to_owned()).filter(|text| text.parse::<u64>().is_err()),
            address,
            written_type: self.written_type.clone(),
            is_pointer: meant.pointer.is_some(),
            class: meant
                .class
                .clone()
                .map(|Class { name, has_vptr }| StaticClass { name, has_vptr }),
            is_expired: self.is_expired(space),
        })
    }
}
