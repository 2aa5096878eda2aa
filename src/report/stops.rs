//! Breakpoints and watchpoints on one object.
