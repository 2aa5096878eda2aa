//! How a type may lead to polymorphic objects. Nothing here reads the program's memory.

use std::rc::Rc;

use anyhow::Result;

use super::Reader;
use crate::bridge::value::{Field, Kind, Type};
use crate::runtime::library::{Library, is_standard_class};
use crate::runtime::smart_pointer::{OwnerCount, POINTER_MEMBERS, Special};
use crate::runtime::wrapper::Wrapper;
use crate::runtime::wrapper::container::{Container, Structure, string_size};
use crate::runtime::wrapper::iterator::{POSITION_MEMBERS, is_node, is_shell, iterated};

// Parts of the names that people give to such members.
const SIGNS_OF_FLAG: [&str; 2] = ["initialized", "engaged"];
const SIGNS_OF_OWNER_COUNT: [&str; 4] = ["strong", "use_count", "owners", "shared"];
const SIGNS_OF_WEAK_COUNT: [&str; 1] = ["weak"];

pub(super) enum Form {
    /// It leads nowhere, or nowhere that can be told.
    Plain,
    /// A class that has a vptr, or that is only declared.
    Object,
    Pointer,
    Exception,
    Array,
    Container(Box<Layout>),
    /// A container or an iterator that debug info describes too poorly, or of an unknown layout.
    Opaque,
    Iterator {
        position: Field,
        element: Type,
        structure: Structure,
        library: Library,
    },
    Standard(Wrapper),
    /// Any other `optional`: storage for a value, and a flag that says whether it is there.
    Flagged {
        flag: Field,
        value: Field,
    },
    /// It stands for this member.
    Handle(Field),
    /// A pointer, beside one to the block that counts its owners.
    Counted {
        pointer: Field,
        block: Field,
        owners: OwnerCount,
    },
    Struct(Vec<Field>),
}

pub(super) struct Layout {
    pub container: Container,
    pub anchor: Field,
    pub count: Option<Field>,
    /// A map's key, which starts each element.
    pub key: Option<Type>,
    /// Within an element.
    pub value: Field,
    pub element_size: u64,
    pub element_alignment: u64,
}

impl Reader<'_> {
    pub(super) fn form(&self, of_type: &Type) -> Result<Rc<Form>> {
        if let Some(known) = self.forms.borrow().get(&of_type.handle) {
            return Ok(known.clone());
        }
        // Damaged debug info may make a class its own member.
        self.forms.borrow_mut().insert(of_type.handle, Rc::new(Form::Plain));
        let form = Rc::new(match of_type.kind {
            Kind::Pointer | Kind::Reference => Form::Pointer,
            Kind::Array => Form::Array,
            Kind::Class => self.form_of_class(of_type)?,
            // Nothing says which member of a union is alive.
            Kind::Union | Kind::Integer | Kind::Other => Form::Plain,
        });
        self.forms.borrow_mut().insert(of_type.handle, form.clone());
        Ok(form)
    }

    fn form_of_class(&self, class: &Type) -> Result<Form> {
        let name = class.name();
        let special = Special::of_class(name);
        if class.has_vptr == Some(true) {
            return Ok(Form::Object);
        }
        if let Some(container) = Container::of_class(name) {
            return Ok(self.layout(class, container)?.map_or(Form::Opaque, Form::Container));
        }
        if let Some((structure, library)) = iterated(name) {
            return Ok(self.iterator(class, structure, library)?.unwrap_or(Form::Opaque));
        }
        if let Some(wrapper) = Wrapper::of_class(name) {
            return Ok(Form::Standard(wrapper));
        }
        match special {
            Some(Special::Text) => return Ok(Form::Plain),
            Some(Special::ReverseIterator) => return Ok(Form::Opaque),
            Some(Special::ExceptionPointer) => return Ok(Form::Exception),
            Some(Special::UniquePointer) => return self.unique_pointer(class),
            Some(Special::Atomic) => {
                if let Some(held) =
                    self.types.argument(class, 0)?.filter(|held| held.kind != Kind::Class)
                {
                    return Ok(Form::Handle(Field { name: None, offset: 0, of_type: held }));
                }
            }
            Some(Special::Tuple) | None => {}
        }
        if class.has_vptr.is_none() {
            return Ok(Form::Object);
        }

        let mut members = self.types.members(class)?;
        members.sort_by_key(|member| member.offset);
        if special == Some(Special::Tuple) {
            return Ok(Form::Struct(members));
        }
        if let [first, second] = &members[..] {
            for (one, other) in [(first, second), (second, first)] {
                if let Some(form) = self.guarded(class, one, other)? {
                    return Ok(form);
                }
            }
        }
        // The members of the user's own classes have names that the user knows.
        if members.len() == 1 && name.ends_with('>') {
            return Ok(Form::Handle(members.remove(0)));
        }
        if is_standard_class(name) {
            let mut leading = Vec::new();
            for member in members {
                leading.extend(self.leads(&member.of_type, false)?.then_some(member));
            }
            members = leading;
            if members.len() == 1 {
                return Ok(Form::Handle(members.remove(0)));
            }
        }
        Ok(Form::Struct(members))
    }

    /// The form of a class of two members, if `guard` says whether `held` may be used.
    fn guarded(&self, class: &Type, guard: &Field, held: &Field) -> Result<Option<Form>> {
        if guard.of_type.name() == "bool" && guard.has_in_name(&SIGNS_OF_FLAG) {
            // The storage is often plain bytes.
            let argument = self.types.argument(class, 0)?;
            let fitting = argument.filter(|argument| argument.size == held.of_type.size);
            let of_type = fitting.unwrap_or_else(|| held.of_type.clone());
            let value = Field { of_type, ..held.clone() };
            return Ok(Some(Form::Flagged { flag: guard.clone(), value }));
        }
        let Some(pointer) = self.only_pointer(held)? else { return Ok(None) };
        let Some(block) = self.only_pointer(guard)? else { return Ok(None) };
        let Some(block_class) = block.of_type.pointee() else { return Ok(None) };
        Ok(self.owner_count(block_class)?.map(|owners| Form::Counted { pointer, block, owners }))
    }

    /// The pointer that a member is, or consists of.
    fn only_pointer(&self, member: &Field) -> Result<Option<Field>> {
        let is_pointer = |field: &Field| field.of_type.kind == Kind::Pointer;
        if is_pointer(member) || member.of_type.size != self.word() {
            return Ok(is_pointer(member).then(|| member.clone()));
        }
        let inner = self.types.find(&member.of_type, is_pointer)?;
        Ok(inner.map(|inner| Field { offset: member.offset, ..inner }))
    }

    /// Where a class counts owners, if it is a control block: one that counts weak pointers too.
    fn owner_count(&self, block: &Type) -> Result<Option<OwnerCount>> {
        if let Some(known) = OwnerCount::of_class(block.name(), self.word()) {
            return Ok(Some(known));
        }
        let mut counts = self.types.members(block)?;
        counts.retain(|member| {
            let count = &member.of_type;
            count.kind == Kind::Integer || (count.name().contains("atomic<") && count.size <= 8)
        });
        let (weak, others): (Vec<_>, Vec<_>) =
            counts.iter().partition(|count| count.has_in_name(&SIGNS_OF_WEAK_COUNT));
        let owners = others.iter().find(|count| count.has_in_name(&SIGNS_OF_OWNER_COUNT));
        Ok(owners.filter(|_| !weak.is_empty()).map(|owners| OwnerCount {
            offset: owners.offset,
            size: owners.of_type.size.clamp(1, 8),
            when_dead: 0,
        }))
    }

    fn unique_pointer(&self, class: &Type) -> Result<Form> {
        // A deleter can be a pointer too, but only to a function.
        let pointer = self.types.find(class, |field| {
            let is_to_data =
                |pointee: &Type| pointee.kind != Kind::Other || pointee.name() == "void";
            field.is_named(&POINTER_MEMBERS)
                && field.of_type.kind == Kind::Pointer
                && field.of_type.pointee().is_some_and(is_to_data)
        })?;
        Ok(pointer.map_or(Form::Opaque, Form::Handle))
    }

    fn layout(&self, class: &Type, container: Container) -> Result<Option<Box<Layout>>> {
        let named = |names: &[&str]| match names {
            [] => Ok(None),
            _ => self.types.find(class, |field| field.is_named(names)),
        };
        let Some(anchor) = named(container.anchor)? else { return Ok(None) };
        let count = named(container.count)?;
        let is_span = container.structure == Structure::Span;
        if is_span && count.is_none() && container.extent.is_none() {
            return Ok(None);
        }
        let first = match container.structure {
            Structure::Vector | Structure::Span => anchor.of_type.pointee().cloned(),
            _ => self.types.argument(class, 0)?,
        };
        let (key, value) = match container.is_map {
            true => (Some(first), self.types.argument(class, 1)?),
            false => (None, first),
        };
        let Some(value) = value else { return Ok(None) };

        let mut alignment = value.alignment_or(self.word());
        let mut offset = 0;
        if let Some(key) = &key {
            let Some(key) = key.as_ref().filter(|key| self.size_of(key) > 0) else {
                return Ok(None);
            };
            offset = self.size_of(key).next_multiple_of(alignment);
            alignment = alignment.max(key.alignment_or(self.word()));
        }
        if self.size_of(&value) == 0 {
            return Ok(None);
        }
        Ok(Some(Box::new(Layout {
            container,
            anchor,
            count,
            key: key.flatten(),
            element_size: offset + self.size_of(&value),
            element_alignment: alignment,
            value: Field { name: None, offset, of_type: value },
        })))
    }

    fn size_of(&self, of_type: &Type) -> u64 {
        if of_type.size == 0 && Special::of_class(of_type.name()) == Some(Special::Text) {
            return string_size(of_type.name(), self.word());
        }
        of_type.size.min(u32::MAX.into())
    }

    fn iterator(
        &self,
        class: &Type,
        structure: Structure,
        library: Library,
    ) -> Result<Option<Form>> {
        let position = self.types.find(class, |field| field.is_named(&POSITION_MEMBERS))?;
        let Some(position) = position else { return Ok(None) };
        let mut element = match structure {
            Structure::Vector | Structure::Deque => position.of_type.pointee().cloned(),
            _ => match self.types.argument(class, 0)? {
                None => self.types.sole_argument_by_name(class)?,
                known => known,
            },
        };
        if let Some(node) =
            element.as_ref().and_then(Type::pointee).filter(|node| is_node(node.name()))
        {
            element = self.types.argument(node, 0)?;
        }
        if let Some(shell) = element.as_ref().filter(|element| is_shell(element.name())) {
            element = self.types.members(shell)?.pop().map(|pair| pair.of_type);
        }
        Ok(element.map(|element| Form::Iterator { position, element, structure, library }))
    }
}
