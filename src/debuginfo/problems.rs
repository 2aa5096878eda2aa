//! Collecting what goes wrong in reading debug info, so that the user hears of it.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::mem::discriminant;
use std::path::Path;
use std::sync::{Arc, Mutex};

use tracing::debug;

use super::Problem;
use crate::locked;

/// A program can lack thousands of split units. A few say enough, and the log has them all.
const MAX_OF_EACH_KIND: usize = 3;

/// The problems of one image's debug info. Clones share them.
#[derive(Clone, Default)]
pub(super) struct Problems(Arc<Mutex<BTreeSet<Problem>>>);

impl Problems {
    /// Of each kind, those that sort first are kept. So the outcome is the same in whatever order
    /// threads meet them, and one kind cannot crowd out another.
    pub fn record(&self, problem: Problem) {
        let kind = discriminant(&problem);
        let mut problems = locked(&self.0);
        if problems.contains(&problem) {
            return;
        }
        debug!(?problem, "some debug info cannot be used");
        problems.insert(problem);

        let mut of_kind = problems.iter().filter(|known| discriminant(*known) == kind);
        if let Some(surplus) = of_kind.nth(MAX_OF_EACH_KIND).cloned() {
            problems.remove(&surplus);
        }
    }

    pub fn sorted(&self) -> Vec<Problem> {
        locked(&self.0).iter().cloned().collect()
    }

    /// Where to record the damage of one of the files that hold this debug info.
    pub fn damage_in(&self, file: &Path) -> DamageLog {
        DamageLog { file: file.into(), problems: self.clone() }
    }
}

/// Records parse errors against the file that has them.
#[derive(Clone)]
pub(super) struct DamageLog {
    file: Arc<Path>,
    problems: Problems,
}

impl DamageLog {
    pub fn record(&self, error: impl Display) {
        let file = self.file.to_path_buf();
        self.problems.record(Problem::Damaged { file, error: format!("{error:#}") });
    }

    /// The value, or `None` once the error is recorded. Use this where `.ok()` would lose it.
    pub fn checked<T>(&self, result: Result<T, impl Display>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(error) => {
                self.record(error);
                None
            }
        }
    }

    /// The items of a parser's list, up to its end or its first error, which is recorded.
    pub fn until_damage<T, E: Display>(
        &self,
        mut next: impl FnMut() -> Result<Option<T>, E>,
    ) -> impl Iterator<Item = T> {
        std::iter::from_fn(move || self.checked(next())?).fuse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn missing(name: &str) -> Problem {
        Problem::SplitUnitMissing { file: name.into() }
    }

    #[test]
    fn the_same_problems_are_kept_in_whatever_order_they_are_met() {
        for order in [["a", "b", "c", "d", "e"], ["e", "d", "a", "c", "b"]] {
            let problems = Problems::default();
            for name in order {
                problems.record(missing(name));
            }
            assert_eq!(problems.sorted(), ["a", "b", "c"].map(missing), "met as {order:?}");
        }
    }

    #[test]
    fn damage_does_not_crowd_out_a_missing_file() {
        let problems = Problems::default();
        for error in 0..10 {
            problems.damage_in(Path::new("program")).record(error);
        }
        problems.record(missing("a"));
        assert!(problems.sorted().contains(&missing("a")), "{:?}", problems.sorted());
    }

    #[test]
    fn a_list_ends_at_its_first_error_which_is_recorded() {
        let problems = Problems::default();
        let damage = problems.damage_in(Path::new("program"));
        let mut parser = [Ok(1), Err("bad byte"), Ok(3)].into_iter();

        let items: Vec<_> = damage.until_damage(|| parser.next().transpose()).collect();

        assert_eq!(items, [1]);
        let expected = Problem::Damaged { file: "program".into(), error: "bad byte".into() };
        assert_eq!(problems.sorted(), [expected]);
    }
}
