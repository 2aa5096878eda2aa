//! `vtbl call`
