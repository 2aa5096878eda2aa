//! `vtbl diff`
