//! The Itanium C++ ABI, which g++ and clang follow everywhere but on Windows.

pub mod mangling;
