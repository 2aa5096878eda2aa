//! A verdict with its reasons, built up sentence by sentence.

use crate::memory::instance::Instance;
use crate::report::show::{CodePointer, Explanation, NextCommand, Transition, Verdict};

pub struct Finding {
    pub verdict: Verdict,
    pub instance: Option<Instance>,
    pub explanation: Option<Explanation>,
    pub transition: Option<Transition>,
    pub table: Vec<CodePointer>,
}

impl Finding {
    pub(super) fn valid(instance: Instance) -> Self {
        Self { explanation: None, ..Self::new(Verdict::Valid, String::new()).about(instance) }
    }

    pub(super) fn new(verdict: Verdict, evidence: String) -> Self {
        let explanation = Some(Explanation { evidence, likely_cause: None, next_command: None });
        Self { verdict, instance: None, explanation, transition: None, table: Vec::new() }
    }

    fn edit(mut self, change: impl FnOnce(&mut Explanation)) -> Self {
        self.explanation.as_mut().map(change);
        self
    }

    pub(super) fn likely(self, cause: &str) -> Self {
        self.edit(|it| it.likely_cause = Some(cause.into()))
    }

    /// Suggests a command, unless one is suggested already.
    pub(super) fn next(self, command: NextCommand) -> Self {
        self.edit(|it| _ = it.next_command.get_or_insert(command))
    }

    pub(super) fn and(self, sentence: String) -> Self {
        self.edit(|it| it.evidence = format!("{} {sentence}", it.evidence))
    }

    pub(super) fn about(self, instance: Instance) -> Self {
        Self { instance: Some(instance), ..self }
    }

    pub(super) fn with_table(self, table: Vec<CodePointer>) -> Self {
        Self { table, ..self }
    }
}
