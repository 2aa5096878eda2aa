//! Following a value back to where it came from, through joins, callers, tail calls and accessors.

use std::rc::Rc;

use super::activation::{Activation, Standing};
use super::numbers::Lost;
use super::route::Certainty;
use super::value::{Load, Origin, Value};

/// A value of one run of a function.
#[derive(Clone)]
pub struct Traced<'a> {
    pub activation: Rc<Activation<'a>>,
    pub value: Value,
    /// The functions that it was handed down to may have run other code since.
    has_calls_below: bool,
}

/// One step back. Where there are several, the numbers must tell which was taken.
pub enum Source<'a> {
    /// The same number under another name, in a caller or in an accessor.
    Copied(Traced<'a>),
    /// What it is if a certain path was taken.
    Perhaps(Traced<'a>),
    Loaded(Loaded<'a>),
    /// The function that starts here returned it, less `added`.
    Returned {
        function: u64,
        added: i64,
    },
}

/// A read of memory that gave a value, less `added`.
#[derive(Clone)]
pub struct Loaded<'a> {
    pub place: Traced<'a>,
    /// The instruction that made it, in the function of `place`.
    pub at: u64,
    pub size: u64,
    pub added: i64,
}

impl<'a> Traced<'a> {
    pub(super) fn new(activation: Rc<Activation<'a>>, value: Value) -> Self {
        Self { activation, value, has_calls_below: false }
    }

    pub fn number(&self) -> Result<u64, Lost> {
        self.activation.evaluate(self.value)
    }

    /// Another value of the same run.
    pub fn beside(&self, value: Value) -> Self {
        Self { value, ..self.clone() }
    }

    /// Whether it is an address in the function's own frame.
    pub fn is_in_frame(&self) -> bool {
        self.value.derives_from(self.activation.function.machine.frame)
    }

    /// For an element of an array, the first element.
    pub fn without_index(&self) -> Self {
        let machine = &self.activation.function.machine;
        let mut terms = self.value.terms();
        match terms.find(|term| machine.origin(*term).is_index()) {
            Some(index) => self.beside(self.value.without(index)),
            None => self.clone(),
        }
    }

    /// The unknowns of a sum that is `total`, with their numbers. An index is left out, and so is a
    /// term whose number is lost.
    pub fn terms(&self, total: u64) -> Vec<(Self, u64)> {
        let arch = self.activation.space().arch();
        let mut terms = Vec::new();
        for term in self.value.terms() {
            if self.activation.function.machine.origin(term).is_index() {
                continue;
            }
            let traced = self.beside(term.into());
            let rest = self.beside(self.value.without(term)).number();
            let number = rest.map(|rest| arch.offset(total.wrapping_sub(rest), 0));
            if let Ok(number) = number.or_else(|_| traced.number()) {
                terms.push((traced, number));
            }
        }
        terms
    }

    /// Empty where the value was computed, or its caller is not known.
    pub fn sources(&self) -> Vec<Source<'a>> {
        let Self { activation, value, .. } = self;
        let function = &activation.function;
        let Some(origin) = function.origin_of(*value) else { return Vec::new() };
        let perhaps = |value| Source::Perhaps(self.beside(value));

        let mut sources = Vec::new();
        match origin {
            Origin::Joined { .. } | Origin::Chosen { .. } => {
                let possible = function.possibilities(*value).into_iter();
                sources.extend(possible.filter(|possible| possible != value).map(perhaps));
            }
            Origin::Entry(_) => sources.extend(self.in_caller(origin)),
            Origin::Loaded(load) => {
                sources.extend(self.stored_for(load).map(perhaps));
                sources.extend(self.in_caller(origin));
                let Load { at, from, size } = load;
                let place = self.beside(from);
                sources.push(Source::Loaded(Loaded { place, at, size, added: value.offset }));
            }
            Origin::Computed { at, register } => {
                let maker = &function.code.instructions[&at];
                if maker.is_call()
                    && register == function.convention().result
                    && let Some(callee) = maker.destination()
                {
                    let function = activation.functions.behind_stub(callee);
                    sources.push(Source::Returned { function, added: value.offset });
                }
                for (accessor, result) in activation.results_as(origin) {
                    let value = result.plus(value.offset);
                    sources.push(Source::Copied(Self {
                        activation: accessor,
                        value,
                        ..self.clone()
                    }));
                }
            }
            Origin::Scaled { .. } | Origin::Summed { .. } => {}
        }
        sources
    }

    /// What the function has put in a word of its frame. The machine forgets that at each call once
    /// the word's address is taken, but it is mostly still there.
    fn stored_for(&self, load: Load) -> impl Iterator<Item = Value> {
        let function = &self.activation.function;
        let is_in_frame = function.machine.frame_offset(load.from).is_some();
        let stores = function.stores().filter(move |store| is_in_frame && store.place == load.from);
        stores.map(|store| store.content.plus(self.value.offset))
    }

    fn in_caller(&self, origin: Origin) -> Option<Source<'a>> {
        let (caller, passed) = self.activation.passed_as(origin)?;
        let is_accessor = matches!(self.activation.standing, Standing::Returned { .. });
        let has_called = !is_accessor && self.activation.may_have_called_since(None);
        let copy = Self {
            activation: Rc::clone(caller),
            value: passed.plus(self.value.offset),
            has_calls_below: self.has_calls_below || has_called,
        };
        let arrival = self.activation.arrival();
        let is_guess = arrival.is_some_and(|route| route.certainty == Certainty::Possible);
        Some(if is_guess { Source::Perhaps(copy) } else { Source::Copied(copy) })
    }
}

impl Loaded<'_> {
    /// Whether no code has run since but what was traced, so that nothing can have been freed.
    pub fn is_fresh(&self) -> bool {
        !self.place.has_calls_below && !self.place.activation.may_have_called_since(Some(self.at))
    }
}
