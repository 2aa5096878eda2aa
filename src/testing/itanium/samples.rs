//! Ready-made hierarchies, with the offsets and tables that Itanium ABI 2.4 to 2.6 give them.

use super::{Class, ItaniumBuilder, PURE, Table, Vtable};

/// ```text
/// struct Shape { virtual void area() = 0; virtual void draw(); };
/// struct Circle : Shape { void area(); };
/// struct Square : Shape { void area(); void draw(); };
/// ```
pub struct Shapes {
    pub shape: Class,
    pub circle: Class,

    pub shape_vtable: Vtable,
    pub circle_vtable: Vtable,
    pub square_vtable: Vtable,
}

impl Shapes {
    pub fn add_to(cxx: &mut ItaniumBuilder) -> Self {
        let shape = cxx.class("Shape", &[]);
        let circle = cxx.class("Circle", &[shape.at(0)]);
        let square = cxx.class("Square", &[shape.at(0)]);

        let draw = cxx.method(&shape, "draw");
        let circle_slots = [cxx.method(&circle, "area"), draw];
        let square_slots = [cxx.method(&square, "area"), cxx.method(&square, "draw")];
        Self {
            shape_vtable: cxx.vtable(&shape, &[Table::primary(&[PURE, draw])]),
            circle_vtable: cxx.vtable(&circle, &[Table::primary(&circle_slots)]),
            square_vtable: cxx.vtable(&square, &[Table::primary(&square_slots)]),
            shape,
            circle,
        }
    }
}

/// ```text
/// struct Reader { virtual void read(); long in; };     // at word 0 of a Pipe
/// struct Writer { virtual void write(); long out; };   // at word 2
/// struct Pipe : Reader, Writer { void write(); };
/// ```
pub struct Pipe {
    pub reader: Class,
    pub writer: Class,
    pub class: Class,

    pub writer_vtable: Vtable,
    pub vtable: Vtable,
    /// `Pipe::write`, and the thunk to it in the `Writer`'s table.
    pub write: u64,
    pub write_thunk: u64,
}

impl Pipe {
    pub fn add_to(cxx: &mut ItaniumBuilder) -> Self {
        let writer_offset = 2 * cxx.word();
        let reader = cxx.class("Reader", &[]);
        let writer = cxx.class("Writer", &[]);
        let class = cxx.class("Pipe", &[reader.at(0), writer.at(writer_offset)]);

        let read = cxx.method(&reader, "read");
        let base_write = cxx.method(&writer, "write");
        let write = cxx.method(&class, "write");
        let write_thunk = cxx.thunk(-writer_offset, &class, "write");
        let tables =
            [Table::primary(&[read, write]), Table::secondary(writer_offset, &[write_thunk])];
        cxx.vtable(&reader, &[Table::primary(&[read])]);
        Self {
            writer_vtable: cxx.vtable(&writer, &[Table::primary(&[base_write])]),
            vtable: cxx.vtable(&class, &tables),
            reader,
            writer,
            class,
            write,
            write_thunk,
        }
    }
}

/// ```text
/// struct Node { virtual void visit(); long id; };                 // at word 5 of a Join
/// struct Left : virtual Node { virtual void left(); long l; };    // at word 0
/// struct Right : virtual Node { virtual void right(); long r; };  // at word 2
/// struct Join : Left, Right { void visit(); long j; };
/// ```
///
/// Only `Left` and `Join` have groups of their own.
pub struct Diamond {
    pub left: Class,

    pub join: Class,
    pub left_vtable: Vtable,
    pub join_vtable: Vtable,
    pub left_in_join: Vtable,
    pub right_in_join: Vtable,
    /// What the VTT of `Join` holds.
    pub join_vtt: Vec<u64>,
}

impl Diamond {
    pub fn add_to(cxx: &mut ItaniumBuilder) -> Self {
        let word = cxx.word();
        let nearest_offset = -3 * word;
        let node = cxx.class("Node", &[]);
        let left = cxx.class("Left", &[node.virtually(nearest_offset)]);
        let right = cxx.class("Right", &[node.virtually(nearest_offset)]);
        let join = cxx.class("Join", &[left.at(0), right.at(2 * word)]);

        let node_visit = cxx.method(&node, "visit");
        let go_left = cxx.method(&left, "left");
        let go_right = cxx.method(&right, "right");
        let join_visit = cxx.method(&join, "visit");
        let visit_thunk = cxx.virtual_thunk(nearest_offset, &join, "visit");

        // A `Left` or a `Right` whose `Node` is so many words after its start.
        let side = |method: u64, words_to_node: i64| {
            [
                Table::primary(&[method]).with_offsets(&[words_to_node * word]),
                Table::secondary(words_to_node * word, &[node_visit]).with_offsets(&[0]),
            ]
        };
        let join_tables = [
            Table::primary(&[go_left, join_visit]).with_offsets(&[5 * word]),
            Table::secondary(2 * word, &[go_right]).with_offsets(&[3 * word]),
            Table::secondary(5 * word, &[visit_thunk]).with_offsets(&[-5 * word]),
        ];
        let mut diamond = Self {
            left_vtable: cxx.vtable(&left, &side(go_left, 2)),
            join_vtable: cxx.vtable(&join, &join_tables),
            left_in_join: cxx.construction_vtable(&left, &join, 0, &side(go_left, 5)),
            right_in_join: cxx.construction_vtable(&right, &join, 2 * word, &side(go_right, 3)),
            join_vtt: Vec::new(),
            left,
            join,
        };
        diamond.add_vtts(cxx);
        diamond
    }

    /// The primary vptr, the bases' sub-VTTs, and the secondary vptrs in inheritance graph order.
    fn add_vtts(&mut self, cxx: &mut ItaniumBuilder) {
        let vptrs = |vtable: &Vtable| Vec::from_iter(vtable.points.iter().map(|point| point.vptr));
        let own = vptrs(&self.join_vtable);
        self.join_vtt = [
            vec![own[0]],
            vptrs(&self.left_in_join),
            vptrs(&self.right_in_join),
            vec![own[2], own[1]],
        ]
        .concat();
        cxx.vtt(&self.join, &self.join_vtt);
        cxx.vtt(&self.left, &vptrs(&self.left_vtable));
    }
}
