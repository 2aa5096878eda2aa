//! `vtbl class`
