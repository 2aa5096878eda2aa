//! Several objects, one to a line.
