//! `vtbl census`
