//! The iterators of the standard containers.

use super::container::Structure::{self, Deque, ForwardList, Hash, List, Tree, Vector};
use crate::image::AddressSpace;
use crate::names::stem;
use crate::runtime::library::Library::{self, Libcxx, Libstdcxx};
use crate::runtime::library::is_runtime_class;

/// The members that point at the node, or at the element itself.
pub const POSITION_MEMBERS: [&str; 6] =
    ["_M_current", "_M_cur", "_M_node", "__i_", "__ptr_", "__node_"];

/// Of what container a class is the iterator.
pub fn iterated(class: &str) -> Option<(Structure, Library)> {
    if !is_runtime_class(class) {
        return None;
    }
    Some(match stem(class).replace("_const_", "_").as_str() {
        "__normal_iterator" => (Vector, Libstdcxx),
        "_Deque_iterator" => (Deque, Libstdcxx),
        "_List_iterator" => (List, Libstdcxx),
        "_Fwd_list_iterator" => (ForwardList, Libstdcxx),
        "_Rb_tree_iterator" => (Tree, Libstdcxx),
        "_Node_iterator" => (Hash, Libstdcxx),
        "__wrap_iter" => (Vector, Libcxx),
        "__deque_iterator" => (Deque, Libcxx),
        "__list_iterator" => (List, Libcxx),
        "__forward_list_iterator" => (ForwardList, Libcxx),
        "__tree_iterator" => (Tree, Libcxx),
        "__hash_iterator" => (Hash, Libcxx),
        _ => return None,
    })
}

/// Whether libc++ names this class, or a pointer to it, where its first template argument is meant.
pub fn is_node(class: &str) -> bool {
    is_runtime_class(class) && ["__hash_node", "__forward_list_node"].contains(&stem(class))
}

/// Whether this is libc++'s shell around a map's pair, or around a map's iterator.
pub fn is_shell(class: &str) -> bool {
    let shells = ["__value_type", "__hash_value_type", "__map_iterator", "__hash_map_iterator"];
    is_runtime_class(class) && shells.contains(&stem(class).replace("_const_", "_").as_str())
}

/// Whether an iterator is seen to be `end()`. That of a vector, deque or list looks like any other.
pub fn is_end(space: &AddressSpace, structure: Structure, library: Library, node: u64) -> bool {
    let field = |node: u64, index: u64| space.word(node.wrapping_add(index * space.arch().word));
    match (structure, library) {
        _ if node == 0 => true,
        // The header is red, and the parent of the root, which is its own parent.
        (Tree, Libstdcxx) => {
            let is_red = space.unsigned(node, 4) == Ok(0);
            is_red && field(node, 1).is_ok_and(|root| root == 0 || field(root, 1) == Ok(node))
        }
        // Every other node is a child of its parent.
        (Tree, Libcxx) => !field(node, 2)
            .is_ok_and(|parent| field(parent, 0) == Ok(node) || field(parent, 1) == Ok(node)),
        _ => false,
    }
}
