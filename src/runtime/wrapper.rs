//! The layouts of `std::optional` and `std::variant`, as a debugger describes them.
