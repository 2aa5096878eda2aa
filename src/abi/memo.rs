//! Remembering what has been read.

use std::hash::Hash;
use std::sync::Mutex;

use rustc_hash::FxHashMap;

use crate::locked;

/// The results of one function. The key must hold all that a result depends on, or else an answer
/// would depend on who asked first.
pub(super) struct Memo<Key, Value>(Mutex<FxHashMap<Key, Value>>);

impl<Key, Value> Default for Memo<Key, Value> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<Key: Hash + Eq, Value: Clone> Memo<Key, Value> {
    pub(super) fn get(&self, key: &Key) -> Option<Value> {
        locked(&self.0).get(key).cloned()
    }

    /// Returns the value that is kept. If two threads race, both get the first one's.
    pub(super) fn keep(&self, key: Key, value: Value) -> Value {
        locked(&self.0).entry(key).or_insert(value).clone()
    }

    /// `make` runs unlocked, so it may ask for other keys.
    pub(super) fn get_or_make(&self, key: Key, make: impl FnOnce() -> Value) -> Value {
        match self.get(&key) {
            Some(known) => known,
            None => self.keep(key, make()),
        }
    }
}
