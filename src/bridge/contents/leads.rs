//! Which types are worth looking into.

use anyhow::Result;

use super::Reader;
use super::form::Form;
use crate::bridge::value::{Kind, Type};
use crate::runtime::library::is_standard_class;
use crate::runtime::smart_pointer::is_library_internal;
use crate::runtime::wrapper::Wrapper;
use crate::runtime::wrapper::container::Container;

/// Damaged debug info may make a class stand for itself.
const MAX_HANDLES: usize = 16;

impl Reader<'_> {
    /// Whether a value of this type may lead to a polymorphic object. `may_follow` allows one step
    /// through a pointer to a class that has no vptr.
    pub(super) fn leads(&self, of_type: &Type, may_follow: bool) -> Result<bool> {
        let key = (of_type.handle, may_follow);
        if let Some(known) = self.leading.borrow().get(&key) {
            return Ok(*known);
        }
        // A class may hold a container of itself. Then only its values can tell.
        self.leading.borrow_mut().insert(key, true);
        let leads = self.find_whether_leads(of_type, may_follow)?;
        self.leading.borrow_mut().insert(key, leads);
        Ok(leads)
    }

    /// Whether one of its first two template arguments may lead to a polymorphic object.
    pub(super) fn is_template_of_objects(&self, class: &Type, may_follow: bool) -> Result<bool> {
        for position in 0..2 {
            match self.types.argument(class, position)? {
                Some(argument) if argument.name().contains("allocator<") => {}
                Some(argument) if self.leads(&argument, may_follow)? => return Ok(true),
                _ => {}
            }
        }
        Ok(false)
    }

    /// Whether a pretty-printer may know more of a class than its members tell.
    pub(super) fn is_for_printer(&self, class: &Type) -> Result<bool> {
        if is_standard_class(class.name()) || class.kind != Kind::Class {
            return Ok(false);
        }
        let inner = self.without_handles(class)?;
        Ok(match &*self.form(&inner)? {
            Form::Struct(_) | Form::Plain => true,
            Form::Pointer => inner.pointee().is_some_and(|to| to.has_vptr == Some(false)),
            _ => false,
        })
    }

    /// The type that a class stands for in the end, or else that class.
    pub(super) fn without_handles(&self, class: &Type) -> Result<Type> {
        let mut inner = class.clone();
        for _ in 0..MAX_HANDLES {
            let Form::Handle(member) = &*self.form(&inner)? else { break };
            inner = member.of_type.clone();
        }
        Ok(inner)
    }

    fn find_whether_leads(&self, of_type: &Type, may_follow: bool) -> Result<bool> {
        let leads = |inner: &Type| self.leads(inner, may_follow);
        let by_arguments = || self.is_template_of_objects(of_type, may_follow);
        // This spares the questions about the layout of each container of numbers.
        if Container::of_class(of_type.name()).is_some()
            && self.types.argument(of_type, 0)?.is_some()
        {
            return by_arguments();
        }
        Ok(match &*self.form(of_type)? {
            Form::Plain => false,
            Form::Object | Form::Exception | Form::Standard(Wrapper::Variant) => true,
            Form::Pointer => match of_type.pointee() {
                Some(class) if class.kind != Kind::Class || is_library_internal(class.name()) => {
                    false
                }
                Some(class) if class.has_vptr != Some(false) => leads(class)?,
                Some(class) => may_follow && self.leads(class, false)?,
                None => false,
            },
            Form::Array => of_type.target.as_deref().map_or(Ok(false), leads)?,
            Form::Container(layout) => leads(&layout.value.of_type)?,
            Form::Opaque | Form::Standard(Wrapper::Optional) => by_arguments()?,
            Form::Iterator { element, .. } => leads(element)?,
            Form::Flagged { value: member, .. } | Form::Counted { pointer: member, .. } => {
                leads(&member.of_type)?
            }
            Form::Handle(member) => leads(&member.of_type)? || by_arguments()?,
            Form::Struct(members) => {
                for member in members {
                    if self.leads(&member.of_type, false)? {
                        return Ok(true);
                    }
                }
                // A pretty-printer may know where they are.
                !is_standard_class(of_type.name()) && by_arguments()?
            }
        })
    }
}
