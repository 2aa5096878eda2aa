//! The values of the symbolic machine: sums of unknowns, each of which stands for its origin.

use super::registers::Register;

/// A number that is not known. The machine that made it has its [`Origin`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Unknown(pub(super) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// What the register held when the function was entered.
    Entry(Register),
    Loaded(Load),
    /// Computed by the instruction `at`, or returned by the function that it calls.
    Computed {
        at: u64,
        register: Register,
    },
    /// A sum in the instruction `at`, or a part of one, that a [`Value`] cannot hold.
    Summed {
        at: u64,
    },
    /// An index into an array, or what is subtracted.
    Scaled {
        value: Value,
        scale: i64,
    },
    /// Differs between the paths that meet at the instruction `at`.
    Joined {
        at: u64,
        cell: Cell,
    },
    /// One of two, by a conditional move.
    Chosen {
        at: u64,
        options: [Value; 2],
    },
}

impl Origin {
    /// Whether it is what is added to a pointer, rather than one itself.
    pub(super) fn is_index(self) -> bool {
        matches!(self, Self::Scaled { .. } | Self::Summed { .. })
    }
}

/// Where a function keeps a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cell {
    Register(Register),
    /// The word this far from the stack pointer on entry.
    Frame(i64),
}

/// A read of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Load {
    /// The instruction that made it.
    pub at: u64,
    pub from: Value,
    pub size: u64,
}

/// The sum of up to two unknowns and a constant. Two are enough for a pointer plus an offset that
/// was read from a vtable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    /// In descending order, so that equal sums compare equal.
    terms: [Option<Unknown>; 2],
    pub offset: i64,
}

impl Value {
    pub(super) const ZERO: Self = Self::constant(0);

    pub(super) const fn constant(offset: i64) -> Self {
        Self { terms: [None; 2], offset }
    }

    pub fn as_constant(self) -> Option<i64> {
        match self.terms {
            [None, _] => Some(self.offset),
            _ => None,
        }
    }

    pub(super) fn terms(self) -> impl Iterator<Item = Unknown> {
        self.terms.into_iter().flatten()
    }

    /// The unknown, if there is exactly one.
    pub(super) fn term(self) -> Option<Unknown> {
        match self.terms {
            [term, None] => term,
            _ => None,
        }
    }

    /// Whether `base` has one unknown, and this sum has it too.
    pub(super) fn derives_from(self, base: Self) -> bool {
        base.term().is_some_and(|term| self.terms.contains(&Some(term)))
    }

    pub fn plus(self, offset: i64) -> Self {
        Self { offset: self.offset.wrapping_add(offset), ..self }
    }

    /// Whether it has two unknowns.
    pub fn is_sum(self) -> bool {
        self.terms[1].is_some()
    }

    pub fn without_offset(self) -> Self {
        Self { offset: 0, ..self }
    }

    /// This sum less one of its terms.
    pub(super) fn without(self, term: Unknown) -> Self {
        let [first, second] = self.terms;
        let other = if first == Some(term) { second } else { first };
        Self { terms: [other, None], ..self }
    }

    /// How far this is past `base`, if that is a constant.
    pub fn past(self, base: Self) -> Option<i64> {
        (self.terms == base.terms).then(|| self.offset.wrapping_sub(base.offset))
    }

    /// `None` if the sum would have more than two unknowns.
    pub(super) fn checked_add(self, other: Self) -> Option<Self> {
        let terms = match (self.terms, other.terms) {
            (terms, [None, _]) | ([None, _], terms) => terms,
            ([left, None], [right, None]) => [left.max(right), left.min(right)],
            _ => return None,
        };
        Some(Self { terms, offset: self.offset.wrapping_add(other.offset) })
    }
}

impl From<Unknown> for Value {
    fn from(unknown: Unknown) -> Self {
        Self { terms: [Some(unknown), None], offset: 0 }
    }
}
