//! `vtbl check`
