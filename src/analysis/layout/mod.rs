//! `vtbl layout`
