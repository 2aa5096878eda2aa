//! What an examination finds, and the log of the explanations that it tries on the way.

use std::fmt;

use tracing::debug;

use super::conclusion;
use crate::memory::instance::Instance;
use crate::report::Address;
use crate::report::evidence::{Evidence, InObject};
use crate::report::notes::Doubt;
use crate::report::show::Verdict;

pub struct Finding {
    /// The object; or, for a broken one, what a surviving vptr says that it was.
    pub instance: Option<Instance>,
    /// `None` for a sound object.
    pub evidence: Option<Evidence>,
    /// The checks that could have changed the verdict, and that could not be settled.
    pub doubts: Vec<Doubt>,
}

impl Finding {
    pub(super) fn new(instance: Option<Instance>, evidence: Option<Evidence>) -> Self {
        Self { instance, evidence, doubts: Vec::new() }
    }

    pub(super) fn sound(instance: Instance) -> Self {
        Self::new(Some(instance), None)
    }

    pub(super) fn about(instance: Instance, evidence: Evidence) -> Self {
        Self::new(Some(instance), Some(evidence))
    }

    pub(super) fn without_object(evidence: Evidence) -> Self {
        Self::new(None, Some(evidence))
    }

    pub fn verdict(&self) -> Verdict {
        self.evidence.as_ref().map_or(Verdict::Valid, conclusion::verdict)
    }
}

impl fmt::Debug for Finding {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Finding")
            .field("class", &self.instance.as_ref().map(Instance::label))
            .field("evidence", &self.evidence)
            .finish()
    }
}

/// A position in an object, as evidence records it.
pub(super) fn in_object(instance: &Instance, offset: i64) -> InObject {
    InObject { class: instance.label(), top: Address(instance.top), offset }
}

/// Why a candidate explanation does not fit. Only the log reads it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Refused(pub &'static str);

/// Logs how a candidate explanation fared, and passes it on if it fits.
pub(super) fn consider<T: fmt::Debug>(candidate: &str, outcome: Result<T, Refused>) -> Option<T> {
    match outcome {
        Ok(found) => {
            debug!(?found, "accepted {candidate}");
            Some(found)
        }
        Err(Refused(reason)) => {
            debug!("refused {candidate}: {reason}");
            None
        }
    }
}
