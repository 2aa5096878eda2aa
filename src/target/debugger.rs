//! A program that a debugger holds, read through the debugger.
