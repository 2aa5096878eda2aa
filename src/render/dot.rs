//! Graphviz
