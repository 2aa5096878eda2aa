//! Telling the runtime's own code and classes from the program's.

/// Parts of the names that C++ code links even if none is mangled: the runtime's file, and the
/// function with which even a hidden copy of the runtime registers its destructors.
pub const SIGNS_OF_RUNTIME: [&str; 3] = ["c++", "__cxa_pure_virtual", "__cxa_atexit"];

/// The starts of the file names of the libraries in which an abort or a throw ends.
const RUNTIME_FILES: [&str; 4] = ["libc.so", "libstdc++", "libc++", "libgcc_s"];
const RUNTIME_NAMESPACES: [&str; 3] = ["std::", "__gnu_cxx::", "__cxxabiv1::"];

/// The inline namespace of libc++'s classes.
const LIBCXX_NAMESPACE: &str = "std::__1::";

/// Both libraries keep their headers in a directory of this name.
const HEADER_DIRECTORY: &str = "/c++/";

pub const ABORT: &str = "abort";
/// The function that a `dynamic_cast` to a class calls (Itanium ABI 2.9.7).
pub const DYNAMIC_CAST: &str = "__dynamic_cast";

/// A function that the runtime puts in the slots which no call may reach.
pub struct Handler {
    pub symbol: &'static str,
    /// What it prints in libstdc++ and in libc++abi. That tells a copy which has no symbol.
    pub messages: [&'static str; 2],
}

pub const PURE_CALL_HANDLER: Handler = Handler {
    symbol: "__cxa_pure_virtual",
    messages: ["pure virtual method called\n", "Pure virtual function called!"],
};

pub const DELETED_CALL_HANDLER: Handler = Handler {
    symbol: "__cxa_deleted_virtual",
    messages: ["deleted virtual method called\n", "Deleted virtual function called!"],
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    Libstdcxx,
    Libcxx,
}

impl Library {
    /// The library that a file of this name is part of.
    pub fn of_file(file_name: &str) -> Option<Self> {
        if file_name.starts_with("libc++") {
            Some(Self::Libcxx)
        } else if file_name.starts_with("libstdc++") {
            Some(Self::Libstdcxx)
        } else {
            None
        }
    }
}

/// Whether a library of this file name is the C or C++ runtime.
pub fn is_runtime_file(file_name: &str) -> bool {
    RUNTIME_FILES.iter().any(|start| file_name.starts_with(start))
}

/// Whether a source file is one of the standard library's headers.
pub fn is_standard_header(path: &str) -> bool {
    path.contains(HEADER_DIRECTORY)
}

/// Whether a class belongs to the standard library, or to its implementation.
pub fn is_runtime_class(class: &str) -> bool {
    RUNTIME_NAMESPACES.iter().any(|namespace| class.starts_with(namespace))
}

/// Whether a class is one that the standard names.
pub fn is_standard_class(class: &str) -> bool {
    class.starts_with("std::")
}

/// Whether a name is one of those that C++ reserves for its implementation.
pub fn is_reserved_name(name: &str) -> bool {
    name.starts_with("__")
}

/// Whether a name has a standard class anywhere in it, as in a template argument.
pub fn mentions_standard_class(name: &str) -> bool {
    name.contains("std::")
}

/// Whether a name belongs to the newer of libstdc++'s two ABIs, by its namespace or its tag.
pub fn has_cxx11_abi(name: &str) -> bool {
    name.contains("cxx11")
}

/// Whether a class is libc++'s. That tells the library where it is linked statically.
pub fn is_libcxx_class(class: &str) -> bool {
    class.starts_with(LIBCXX_NAMESPACE)
}

/// Whether a class is `std::type_info`, or one of the runtime's kinds of it.
pub fn is_type_info_class(class: &str) -> bool {
    class == "std::type_info" || class.starts_with("__cxxabiv1::")
}

/// A vector of bits has another layout, and so has one of libstdc++'s debug mode.
pub fn is_vector(class: &str) -> bool {
    let name = class.strip_prefix(LIBCXX_NAMESPACE).or_else(|| class.strip_prefix("std::"));
    name.is_some_and(|name| name.starts_with("vector<") && !name.starts_with("vector<bool,"))
}
