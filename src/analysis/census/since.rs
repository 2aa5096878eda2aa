//! What has changed between two censuses.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::report::census::{Census, ClassCount};
use crate::report::notes::Note;

/// Keeps the classes whose count has changed since `old`, those that grew most first.
pub fn since(old: Census, mut new: Census) -> Census {
    // Classes of one name in several anonymous namespaces cannot be told apart across dumps.
    let mut changes: HashMap<String, Change> = HashMap::new();
    for count in &new.classes {
        changes.entry(count.class.clone()).or_insert_with(|| Change::new(count)).add_new(count);
    }
    for count in &old.classes {
        changes.entry(count.class.clone()).or_insert_with(|| Change::new(count)).add_old(count);
    }

    let changed = changes.into_values().filter(|change| change.live != 0);
    new.classes = changed.map(Change::into_count).collect();
    new.classes.sort_by(|left, right| rank(left).cmp(&rank(right)));

    new.partial |= old.partial;
    let old_notes = old.limits.notes.into_iter().map(|note| Note::InOlderDump(Box::new(note)));
    new.limits.notes.extend(old_notes);
    new.limits.missing_files.extend(old.limits.missing_files);
    new
}

fn rank(count: &ClassCount) -> impl Ord {
    (Reverse(count.bytes_change), &count.class)
}

/// All classes of one name.
struct Change {
    /// Their sum in the new census.
    now: ClassCount,
    /// How many live objects were added.
    live: i64,
    /// From the first of them that has live objects.
    object_size: u64,
}

impl Change {
    fn new(first: &ClassCount) -> Self {
        let now = ClassCount {
            class: first.class.clone(),
            bytes_estimated: first.bytes_estimated,
            ..ClassCount::default()
        };
        Self { now, live: 0, object_size: 0 }
    }

    fn add_new(&mut self, count: &ClassCount) {
        self.live += count.live as i64;
        self.learn_size(count);

        let now = &mut self.now;
        now.live += count.live;
        now.freed += count.freed;
        now.stack += count.stack;
        now.bytes = now.bytes.saturating_add(count.bytes);
        now.bytes_estimated = count.bytes_estimated;
        now.may_include_stale = count.may_include_stale;
    }

    fn add_old(&mut self, count: &ClassCount) {
        self.live -= count.live as i64;
        self.learn_size(count);
    }

    fn learn_size(&mut self, count: &ClassCount) {
        if self.object_size == 0 {
            self.object_size = count.bytes / count.live.max(1);
        }
    }

    fn into_count(self) -> ClassCount {
        ClassCount {
            live_change: Some(self.live),
            bytes_change: Some(self.live.saturating_mul(self.object_size as i64)),
            ..self.now
        }
    }
}
