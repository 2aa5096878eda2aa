//! `vtbl findings`
