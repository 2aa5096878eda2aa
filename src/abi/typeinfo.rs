//! Reading `std::type_info` objects of classes.

use std::sync::Arc;

use super::{Base, Class, MAX_SUBOBJECTS, Program};
use crate::debuginfo::Placement;
use crate::image::without_clone_suffix;

const MAX_DEPTH: usize = 256;
const MAX_NAME: usize = 1 << 16;
const VIRTUAL: i64 = 1;
const PUBLIC: i64 = 2;

/// `__class_type_info`, `__si_class_type_info` and `__vmi_class_type_info`.
#[derive(Clone, Copy)]
enum Kind {
    NoBases,
    OneBase,
    General,
}

impl Program {
    /// The class whose typeinfo is at this address.
    pub fn class_at(&self, typeinfo: u64) -> Option<Arc<Class>> {
        self.class_within(typeinfo, &mut Vec::new())
    }

    fn class_within(&self, typeinfo: u64, derived: &mut Vec<u64>) -> Option<Arc<Class>> {
        if derived.len() > MAX_DEPTH || derived.contains(&typeinfo) {
            return None;
        }
        self.classes.get(typeinfo, || {
            derived.push(typeinfo);
            let class = match self.kind_of(typeinfo) {
                Some(kind) => self.read_class(typeinfo, kind, derived),
                None => self.class_by_symbol(typeinfo),
            };
            derived.pop();
            class.map(|class| Arc::new(Class { typeinfo: Some(typeinfo), ..class }))
        })
    }

    /// A typeinfo whose bytes are in a file that is not at hand.
    fn class_by_symbol(&self, typeinfo: u64) -> Option<Class> {
        self.space.word(typeinfo).err()?;
        let symbols = self.space.symbols_at(typeinfo);
        symbols
            .iter()
            .find_map(|it| without_clone_suffix(it.name).strip_prefix("_ZTI"))
            .map(Class::named)
    }

    fn read_class(&self, typeinfo: u64, kind: Kind, derived: &mut Vec<u64>) -> Option<Class> {
        let (space, word) = (&self.space, self.space.arch().word);
        let field = |index: u64| typeinfo.wrapping_add(index * word);
        let mut base = |at: u64, flags: i64| {
            let address = space.pointer(at).ok()?;
            let class = self.class_within(address, derived).or_else(|| {
                // A base that cannot be read is unknown. One that reads as no class is damage.
                let is_absent = space.word(address).is_err() && space.module_at(address).is_some();
                is_absent.then(|| Arc::new(Class { typeinfo: Some(address), ..Class::default() }))
            })?;
            let placement = match flags & VIRTUAL {
                0 => Placement::Fixed { offset: flags >> 8 },
                _ => Placement::Virtual { stored_at: flags >> 8 },
            };
            Some(Base { class, placement })
        };
        let bases = match kind {
            Kind::NoBases => Vec::new(),
            Kind::OneBase => vec![base(field(2), PUBLIC)?],
            Kind::General => {
                let count = space.unsigned(field(2).wrapping_add(4), 4).ok();
                let count = count.filter(|count| *count <= MAX_SUBOBJECTS as u64)?;
                let records = (0..count).map(|index| field(2 + 2 * index).wrapping_add(8));
                records
                    .map(|at| base(at, space.signed(at.wrapping_add(word), word).ok()?))
                    .collect::<Option<_>>()?
            }
        };
        let name = space.c_string(space.pointer(field(1)).ok()?, MAX_NAME);
        // g++ starts the name of an internal class with `*`.
        let class =
            name.map(|name| Class::named(String::from_utf8_lossy(&name).trim_start_matches('*')));
        Some(Class { bases: Some(bases), ..class.unwrap_or_default() })
    }

    fn kind_of(&self, typeinfo: u64) -> Option<Kind> {
        let module = self.space.module_at(typeinfo);
        let vptr = self.space.pointer(typeinfo).ok()?;
        module?;
        self.kind_by_shape(typeinfo).or_else(|| {
            let around = self.space.symbols_containing(vptr);
            let vtable = around.first().filter(|it| it.address < vptr).map(|it| it.name);
            let is_absent = self.space.word(vptr).is_err();
            match vtable.or_else(|| module?.import_at(typeinfo).filter(|_| is_absent))? {
                "_ZTVN10__cxxabiv117__class_type_infoE" => Some(Kind::NoBases),
                "_ZTVN10__cxxabiv120__si_class_type_infoE" => Some(Kind::OneBase),
                "_ZTVN10__cxxabiv121__vmi_class_type_infoE" => Some(Kind::General),
                _ => None,
            }
        })
    }

    /// Needs no name and no file. Typeinfo classes have RTTI too, and `__si_class_type_info` is
    /// the one whose typeinfo is an instance of itself. The other two are its base and its sibling.
    fn kind_by_shape(&self, typeinfo: u64) -> Option<Kind> {
        let (space, word) = (&self.space, self.space.arch().word);
        let type_of =
            |object: u64| space.pointer(space.pointer(object).ok()?.wrapping_sub(word)).ok();
        let base_of = |class: u64| space.pointer(class.wrapping_add(2 * word)).ok();
        let own = type_of(typeinfo)?;
        let one_base = type_of(type_of(own)?).filter(|class| type_of(*class) == Some(*class))?;
        let no_bases = base_of(one_base)?;
        // libstdc++ derives from these, privately, for `std::ios_base::failure`.
        let first_base = |class: &u64| {
            base_of(if type_of(*class)? == one_base { *class } else { class.wrapping_add(8) })
        };
        std::iter::successors(Some(own), first_base).take(2).find_map(|class| match class {
            _ if class == no_bases => Some(Kind::NoBases),
            _ if class == one_base => Some(Kind::OneBase),
            _ => (base_of(class) == Some(no_bases)).then_some(Kind::General),
        })
    }
}
