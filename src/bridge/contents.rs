//! The objects that a value holds or leads to.
