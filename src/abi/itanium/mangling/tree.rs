//! A mangled name, taken apart. A substitution is the node that it refers to, so nodes are shared.

/// Why a name stays mangled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    /// The grammar, as far as we know it, does not allow what stands at this position.
    Unexpected {
        position: usize,
    },
    /// It refers to a template argument that it does not have.
    UnboundParameter,
    /// It means one thing if g++ made it, and another if clang did.
    Ambiguous,
    TooDeep,
    TooLong,
}

pub(super) type Result<T> = std::result::Result<T, Refusal>;

/// Parsing and printing recurse. This keeps both well within the 2 MB of a thread's stack.
pub(super) const MAX_DEPTH: usize = 400;

/// A node's place in its tree.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Id(u32);

/// A stretch of a tree's list items.
#[derive(Clone, Copy, Default)]
pub(super) struct List {
    start: u32,
    end: u32,
}

#[derive(Clone, Copy)]
pub(super) enum Node<'a> {
    /// A keyword or a sign.
    Text(&'a str),
    Number(usize),
    /// Fixed text, with a [`HOLE`] for each of the parts. Most expressions need no more than that.
    Phrase {
        format: &'static str,
        parts: List,
    },
    /// Items with commas between them.
    Items(List),

    Identifier(&'a str),
    Nested {
        scope: Id,
        name: Id,
    },
    Local {
        function: Id,
        entity: Id,
    },
    Template {
        name: Id,
        arguments: List,
    },
    Tagged {
        name: Id,
        tag: &'a str,
    },
    /// A C++20 module, which a substitution can refer to.
    Module {
        parent: Option<Id>,
        name: &'a str,
        is_partition: bool,
    },
    Constructor {
        class: &'a str,
    },
    Destructor {
        class: &'a str,
        is_deleting: bool,
    },
    /// `operator T`
    Conversion(Id),
    Closure {
        head: List,
        parameters: List,
        number: usize,
    },
    /// Declares a template's parameter. It has a name only in a closure's head.
    Declaration {
        kind: ParameterKind,
        text: Id,
    },

    Function {
        name: Id,
        signature: Signature,
    },
    /// The part that the compiler split off or specialised, as `.cold` or `.isra.0` tells.
    Clone {
        original: Id,
        suffix: &'a str,
    },

    Qualified {
        inner: Id,
        qualifiers: Qualifiers,
    },
    /// A type and what is written after it, such as `*` or ` _Complex`.
    Modified {
        inner: Id,
        modifier: Modifier,
    },
    Array {
        element: Id,
        bound: Option<Id>,
    },
    FunctionType(Signature),

    /// Which template's parameter it is depends on where it is printed.
    TemplateParameter(usize),
    /// A parameter of another level than the nearest. Only constraints have use for these.
    OuterParameter,
    Pack(List),
    Expansion(Id),
    /// `sizeof...` of these template arguments.
    PackSize(List),
    /// An expression in which a pack stands for all its elements.
    Fold(Id),

    /// An expression that gets parentheses unless it is a name or a [`Node::Primary`].
    Operand(Id),
    /// An expression that never needs parentheses.
    Primary(Id),
}

pub(super) const HOLE: char = '%';

#[derive(Clone, Copy)]
pub(super) enum ParameterKind {
    Type,
    Value,
    Template,
}

#[derive(Clone, Copy)]
pub(super) enum Modifier {
    Pointer,
    Reference(Reference),
    /// A pointer to a member of this class.
    MemberOf(Id),
    /// `_Complex`, `__vector(4)` or a vendor's qualifier.
    Word(Id),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reference {
    Lvalue,
    Rvalue,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Qualifiers {
    pub is_const: bool,
    pub is_volatile: bool,
    pub is_restrict: bool,
}

/// What a member function says of `this`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Receiver {
    pub qualifiers: Qualifiers,
    pub reference: Option<Reference>,
    /// C++23's `this` before the first parameter.
    pub is_explicit: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Signature {
    pub result: Option<Id>,
    pub parameters: List,
    pub receiver: Receiver,
    /// Such as ` noexcept`.
    pub specifiers: Option<Id>,
}

pub(super) struct Tree<'a> {
    nodes: Vec<Node<'a>>,
    items: Vec<Id>,
}

impl<'a> Tree<'a> {
    /// What an element of an empty pack is printed as.
    pub const NOTHING: Id = Id(0);

    pub fn with_capacity(capacity: usize) -> Self {
        let mut nodes = Vec::with_capacity(capacity);
        nodes.push(Node::Text(""));
        Self { nodes, items: Vec::with_capacity(capacity) }
    }

    /// The limit on a symbol's length keeps the counts far below `u32::MAX`.
    pub fn add(&mut self, node: Node<'a>) -> Id {
        self.nodes.push(node);
        Id(self.nodes.len() as u32 - 1)
    }

    pub fn add_list(&mut self, items: &[Id]) -> List {
        let start = self.items.len() as u32;
        self.items.extend_from_slice(items);
        List { start, end: self.items.len() as u32 }
    }

    pub fn node(&self, id: Id) -> Node<'a> {
        self.nodes[id.0 as usize]
    }

    pub fn items(&self, list: List) -> &[Id] {
        &self.items[list.start as usize..list.end as usize]
    }

    /// The last component of a name, without its template arguments and ABI tags.
    pub fn last_component(&self, mut id: Id) -> Node<'a> {
        loop {
            id = match self.node(id) {
                Node::Nested { name, .. }
                | Node::Template { name, .. }
                | Node::Tagged { name, .. } => name,
                Node::Local { entity, .. } => entity,
                last => return last,
            };
        }
    }

    /// The template arguments that a name ends in.
    pub fn own_arguments(&self, mut id: Id) -> Option<List> {
        loop {
            id = match self.node(id) {
                Node::Local { entity, .. } => entity,
                Node::Template { arguments, .. } => return Some(arguments),
                _ => return None,
            };
        }
    }
}
