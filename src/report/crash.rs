//! `vtbl crash`
