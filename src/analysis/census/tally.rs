//! Counting objects by class, from the vptrs that a scan meets.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::scan::Piece;
use crate::abi::Shape;
use crate::analysis::Inspector;
use crate::analysis::instance::Instance;
use crate::image::Space;
use crate::names::is_internal;

#[derive(Default)]
pub struct Counts {
    pub live: u64,
    pub freed: u64,
    pub stack: u64,
    /// Live ones in the heap that do not start a block.
    pub embedded: u64,
    /// The smallest block that one starts, and the shortest way from one to any next object.
    block: Option<u64>,
    gap: Option<u64>,
    /// The first live ones.
    pub addresses: Vec<u64>,
}

pub struct Row {
    pub shape: Arc<Shape>,
    pub size: Option<u64>,
    pub counts: Counts,
    keep: usize,
}

fn least(known: Option<u64>, other: Option<u64>) -> Option<u64> {
    known.zip(other).map(|(a, b)| a.min(b)).or(known).or(other)
}

impl Row {
    pub fn estimated_size(&self, space: &Space) -> u64 {
        let reach = self.shape.least_size(space);
        self.counts.block.or(self.counts.gap.filter(|gap| *gap < 4096)).unwrap_or(0).max(reach)
    }

    /// Whether its class is one of these, or derives from one.
    pub fn is_one_of(&self, names: &[String]) -> bool {
        self.shape
            .subobjects
            .iter()
            .any(|it| it.class.name.as_ref().is_some_and(|name| names.contains(name)))
    }

    fn add(&mut self, other: Counts) {
        let own = &mut self.counts;
        (own.live, own.freed, own.stack) =
            (own.live + other.live, own.freed + other.freed, own.stack + other.stack);
        (own.embedded, own.block, own.gap) = (
            own.embedded + other.embedded,
            least(own.block, other.block),
            least(own.gap, other.gap),
        );
        own.addresses.extend(other.addresses);
    }
}

/// What a word's value means, where it is a vptr worth counting.
#[derive(Clone, Copy)]
struct Meaning {
    row: u32,
    offset: i32,
}

/// One thread's counts.
#[derive(Default)]
struct Tally {
    meanings: FxHashMap<u64, Option<Meaning>>,
    /// By the first vptr of their class.
    places: FxHashMap<u64, u32>,
    rows: Vec<Row>,
}

struct Counter<'a> {
    inspector: &'a Inspector<'a>,
    /// Where vtables can be: sorted, and as two ranges that cover them all.
    modules: Vec<Range<u64>>,
    outline: [Range<u64>; 2],
    keep: usize,
    is_wanted: &'a (dyn Fn(&Shape) -> bool + Sync),
}

impl Inspector<'_> {
    /// A row for each class that was met, with up to `keep` addresses for those that are wanted;
    /// and how many bytes could not be read.
    pub(super) fn tally(
        &self,
        keep: usize,
        is_wanted: &(dyn Fn(&Shape) -> bool + Sync),
    ) -> (Vec<Row>, u64) {
        let modules: Vec<_> = self
            .space
            .modules()
            .iter()
            .map(|it| it.base()..it.range().end.saturating_add(1))
            .collect();
        let widest = (1..modules.len())
            .max_by_key(|at| modules[*at].start.saturating_sub(modules[at - 1].end))
            .unwrap_or(0);
        let cover = |part: &[Range<u64>]| {
            part.first().zip(part.last()).map_or(0..0, |(first, last)| first.start..last.end)
        };
        let outline = [cover(&modules[..widest]), cover(&modules[widest..])];
        let counter = Counter { inspector: self, modules, outline, keep, is_wanted };
        self.heap.free_blocks();
        let (tallies, unread) =
            self.scan(Tally::default, |tally, piece| counter.count(tally, piece));

        // Modules can each have a copy of one class's vtable.
        let mut merged: HashMap<(String, u64), Row> = HashMap::new();
        for mut row in tallies.into_iter().flat_map(|tally| tally.rows) {
            let counts = &mut row.counts;
            if counts.live > 0
                && (row.shape.construction.is_some() || self.program.is_abstract(&row.shape))
            {
                *counts = Counts {
                    freed: counts.freed + counts.live,
                    stack: counts.stack,
                    ..Counts::default()
                };
            }
            let name = row.shape.class().label();
            let identity = if is_internal(&name) || row.shape.class().name.is_none() {
                row.shape.head.vptr
            } else {
                0
            };
            let counts = std::mem::take(counts);
            let size = row.size;
            let sum = merged.entry((name, identity)).or_insert(row);
            sum.size = sum.size.or(size);
            sum.add(counts);
        }
        (
            merged
                .into_values()
                .filter(|it| it.counts.live + it.counts.freed + it.counts.stack > 0)
                .collect(),
            unread,
        )
    }
}

impl Counter<'_> {
    #[cold]
    fn learn(&self, tally: &mut Tally, value: u64) -> Option<Meaning> {
        let (program, space) = (self.inspector.program, self.inspector.space);
        let after = self.modules.partition_point(|range| range.start <= value);
        self.modules[..after].last().filter(|range| range.contains(&value) && value % 4 == 0)?;
        let mut read = || {
            let head =
                program.head(Some(value).filter(|it| self.inspector.may_be_vptr(*it))?).ok()?;
            let shape = program.shape(&head, None).ok().filter(|it| !it.is_type_info())?;
            let offset = shape.points.iter().find(|point| point.vptr == value)?.offset;
            let row = *tally.places.entry(shape.head.vptr).or_insert_with(|| {
                let keep = if (self.is_wanted)(&shape) { self.keep } else { 0 };
                tally.rows.push(Row {
                    size: program.size(&shape),
                    shape,
                    counts: Counts::default(),
                    keep,
                });
                tally.rows.len() as u32 - 1
            });
            Some(Meaning { row, offset: offset.try_into().ok()? })
        };
        let meaning = read().filter(|_| space.module_at(value - 1).is_some());
        *tally.meanings.entry(value).or_insert(meaning)
    }

    fn count(&self, tally: &mut Tally, piece: &Piece) {
        let Inspector { heap, space, .. } = self.inspector;
        let (word, end) = (space.arch().word, piece.start + piece.bytes.len() as u64);
        let mut free = heap.free_blocks().from(piece.start);
        let stacks: Vec<_> = self
            .inspector
            .stacks()
            .iter()
            .filter(|it| it.range.start < end && piece.start < it.range.end)
            .collect();
        let is_global = space.module_at(piece.start).is_some();
        let is_in_heap = heap.manages(end - 1) || heap.manages(piece.start);
        let mut last: Option<(u32, u64)> = None;
        piece.each_pointer(&self.outline, |address, value| {
            let known = tally.meanings.get(&value).copied();
            let Some(meaning) = known.unwrap_or_else(|| self.learn(tally, value)) else { return };
            while free.first().is_some_and(|block| block.end <= address) {
                free = &free[1..];
            }
            let is_free = free.first().is_some_and(|block| block.start <= address);
            let row = &mut tally.rows[meaning.row as usize];
            if meaning.offset != 0 {
                // free() overwrites the first vptr, and the second then stands for the object.
                let top = address.wrapping_sub(meaning.offset as u64);
                let stands_in = is_free
                    && row.shape.points[1].vptr == value
                    && piece.word(top) != row.shape.head.vptr;
                row.counts.freed += u64::from(stands_in);
                return;
            }
            if !is_free && stacks.iter().any(|stack| stack.range.contains(&address)) {
                row.counts.stack += 1;
                return;
            }
            if is_global && !self.is_global_object(address) {
                return;
            }
            let header = [
                piece.word(address.wrapping_sub(2 * word)),
                piece.word(address.wrapping_sub(word)),
            ];
            if is_free
                || !self.is_intact(piece, row, address)
                || (is_in_heap && self.is_leftover(piece, row, address, header))
            {
                row.counts.freed += 1;
                return;
            }
            let counts = &mut row.counts;
            counts.live += 1;
            match heap.claimed_size(address, header[1]).filter(|_| is_in_heap) {
                Some(size) => {
                    counts.block = Some(counts.block.map_or(size, |known| known.min(size)))
                }
                None => counts.embedded += u64::from(!is_global),
            }
            if counts.addresses.len() < row.keep {
                counts.addresses.push(address);
            }
            if let Some((earlier, at)) = last.replace((meaning.row, address)) {
                let gap = &mut tally.rows[earlier as usize].counts.gap;
                *gap = least(*gap, Some(address - at));
            }
        });
    }

    #[inline]
    fn is_intact(&self, piece: &Piece, row: &Row, top: u64) -> bool {
        row.shape.points[1..]
            .iter()
            .all(|point| piece.word(top.wrapping_add_signed(point.offset)) == point.vptr)
            || self.inspector.disagreement(&Instance { top, shape: row.shape.clone() }).is_none()
    }

    /// A vptr can outlast its object in a block that malloc has since handed out again.
    #[inline]
    fn is_leftover(&self, piece: &Piece, row: &Row, top: u64, header: [u64; 2]) -> bool {
        let (heap, word) = (&self.inspector.heap, piece.space.arch().word);
        let size = row.size.unwrap_or(word);
        let inside = (0..(size / word).min(4)).map(|index| piece.word(top + index * word));
        heap.is_in_former_block(top, header) || heap.overruns(top..top.saturating_add(size), inside)
    }

    /// Among constants, VTTs and the compiler's own literals hold vptrs too. Only a name tells.
    #[cold]
    fn is_global_object(&self, address: u64) -> bool {
        let Some(module) = self.inspector.space.module_at(address) else { return true };
        match module.symbols_containing(address).first() {
            Some(symbol) => !symbol.name.starts_with("_ZT"),
            None => !module.is_constant(address),
        }
    }
}
