//! Type units (3.1.4), which `-fdebug-types-section` makes. Each defines one type, and other units
//! refer to it by a signature instead of an offset.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use gimli::{DebugTypeSignature, UnitHeader, UnitOffset, UnitType};

use super::split::SplitSections;
use super::unit::{Home, Origin, Unit};
use super::{Referent, Units, headers};
use crate::debuginfo::dwarf::memo::Memo;
use crate::debuginfo::dwarf::sections::Reader;

#[derive(Default)]
pub(super) struct TypeUnits {
    listings: Memo<Home, Option<Arc<Listing>>>,
    /// Each split file has its own copy of a type. To share one would make it matter which of them
    /// was asked first.
    types: Memo<(Home, DebugTypeSignature), Option<Referent>>,
}

/// The type units of one file.
struct Listing {
    origin: Origin,
    /// By signature, which gives them a fixed order.
    headers: BTreeMap<u64, UnitHeader<Reader>>,
}

/// What a type unit's header says of its type (7.5.1.3).
struct DefinedType {
    signature: DebugTypeSignature,
    offset: UnitOffset,
}

fn defined_type(header: &UnitHeader<Reader>) -> Option<DefinedType> {
    match header.type_() {
        UnitType::Type { type_signature, type_offset }
        | UnitType::SplitType { type_signature, type_offset } => {
            Some(DefinedType { signature: type_signature, offset: type_offset })
        }
        _ => None,
    }
}

pub(super) fn is_type_unit(header: &UnitHeader<Reader>) -> bool {
    defined_type(header).is_some()
}

/// The file that has the type units to which a unit refers.
fn home_of_types(unit: &Unit) -> Home {
    match unit.origin.home {
        Home::Main | Home::Supplement => Home::Main,
        split @ Home::Split(_) => split,
    }
}

impl Units {
    /// The type that a unit refers to by its signature.
    pub(super) fn type_with_signature(
        &self,
        from: &Unit,
        signature: DebugTypeSignature,
    ) -> Option<Referent> {
        let key = (home_of_types(from), signature);
        self.type_units.types.get_or_make(key, || self.find_type(from, signature))
    }

    fn find_type(&self, from: &Unit, signature: DebugTypeSignature) -> Option<Referent> {
        if matches!(from.origin.home, Home::Split(_))
            && let Some(SplitSections { view, damage, .. }) =
                self.packaged_type_unit(from, signature)
        {
            let header = headers(&view, &damage).next()?;
            return self.load_type(Origin { view, damage, ..from.origin.clone() }, header);
        }

        let listing = self.listing_for(from)?;
        let Some(header) = listing.headers.get(&signature.0) else {
            from.damage().record("an entry refers to a type unit that is not there");
            return None;
        };
        self.load_type(listing.origin.clone(), header.clone())
    }

    fn load_type(&self, origin: Origin, header: UnitHeader<Reader>) -> Option<Referent> {
        let defined = defined_type(&header).ok_or("a signature leads to a unit that is no type's");
        let offset = origin.damage.checked(defined)?.offset;
        let parsed = origin.damage.checked(origin.view.unit(header))?;
        Some(Referent { unit: self.add(origin, parsed), offset })
    }

    fn listing_for(&self, unit: &Unit) -> Option<Arc<Listing>> {
        let home = home_of_types(unit);
        self.type_units.listings.get_or_make(home, || {
            let origin = if home == Home::Main {
                // A unit's own view ends with that unit.
                let view = Arc::new(self.whole_view()?);
                Origin { home, view, lists: None, damage: self.damage().clone(), skeleton: None }
            } else {
                unit.origin.clone()
            };
            let headers = headers(&origin.view, &origin.damage)
                .filter_map(|header| Some((defined_type(&header)?.signature.0, header)))
                .collect();
            Some(Arc::new(Listing { origin, headers }))
        })
    }

    /// The type units in the files of these units. Of several with one signature, the first.
    pub(super) fn type_units_beside(&self, units: &[Arc<Unit>]) -> Vec<Arc<Unit>> {
        let mut type_units = Vec::new();
        let mut seen_homes = HashSet::new();
        let mut seen_signatures = HashSet::new();
        for unit in units {
            if !seen_homes.insert(unit.origin.home) {
                continue;
            }
            let Some(listing) = self.listing_for(unit) else { continue };
            for &signature in listing.headers.keys() {
                if !seen_signatures.contains(&signature)
                    && let Some(found) =
                        self.type_with_signature(unit, DebugTypeSignature(signature))
                {
                    seen_signatures.insert(signature);
                    type_units.push(found.unit);
                }
            }
        }
        type_units
    }
}
