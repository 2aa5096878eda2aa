//! The threads' heaps: their records, and the blocks that wait in them.

use std::collections::BTreeSet;
use std::ops::Range;

use super::Mimalloc;
use super::layout::{heap, queue, thread_data};
use super::page::Span;
use crate::heap::Unchecked;
use crate::heap::runs::Found;

impl Mimalloc<'_> {
    /// Whether the main heap's pages are as the known layout has them. Those of other versions
    /// are not, and nor are those of secure and debug builds, which hold keys for their links.
    pub(super) fn has_known_layout(&self) -> bool {
        let main_heap = self.state.main_heap;
        let is_own_page = |descriptor| {
            let page = Span::read(self.space, descriptor).map(|span| span.page);
            self.area_at(descriptor).is_some()
                && matches!(page, Ok(Some(page)) if page.heap == main_heap)
        };
        let mut queues = (heap::QUEUES..heap::DELAYED_FREE).step_by(queue::SIZE as usize);
        queues.all(|offset| {
            let first = self.space.word(main_heap.wrapping_add(offset + queue::FIRST));
            first.is_ok_and(|first| first == 0 || is_own_page(first))
        })
    }

    /// The main heap, and each that has a page.
    fn heaps(&self) -> Found<u64> {
        let mut heaps = BTreeSet::from([self.state.main_heap]);
        let mut gap = self.areas.gap.clone();
        for spans in self.areas.items.iter().filter_map(|area| self.spans_in(area)) {
            heaps.extend(spans.items.iter().filter_map(|span| Some(span.page.as_ref()?.heap)));
            gap = gap.or(spans.gap.clone());
        }
        heaps.remove(&0);
        Found { items: heaps.into_iter().collect(), gap }
    }

    /// The first block that another thread frees in a full page goes to the page's heap.
    pub(super) fn delayed_frees(&self) -> Found<u64> {
        let Found { items: heaps, mut gap } = self.heaps();
        let mut blocks = BTreeSet::new();
        for owner in heaps {
            let mut link = self.space.word(owner.wrapping_add(heap::DELAYED_FREE));
            while link != Ok(0) {
                match link {
                    Ok(block) if self.is_block_of(owner, block) && blocks.insert(block) => {
                        link = self.space.word(block);
                    }
                    _ => {
                        gap = Some(Unchecked::BrokenLists);
                        break;
                    }
                }
            }
        }
        Found { items: blocks.into_iter().collect(), gap }
    }

    fn is_block_of(&self, owner: u64, block: u64) -> bool {
        matches!(self.span_at(block), Ok(Some(Span { page: Some(page), .. }))
            if page.heap == owner && page.has_block_at(block))
    }

    /// The records of heaps and threads. A heap from `mi_heap_new` is a block of another heap.
    pub(super) fn heap_records(&self) -> Vec<Range<u64>> {
        let word = |record: u64, offset| self.space.word(record.wrapping_add(offset));
        let owners = self.heaps().items.into_iter();
        let threads: BTreeSet<u64> =
            owners.flat_map(|owner| word(owner, heap::THREAD_DATA)).collect();

        let mut records = Vec::new();
        let mut seen = BTreeSet::new();
        for thread in threads {
            records.push(thread..thread.saturating_add(thread_data::SIZE));
            let mut link = word(thread, thread_data::HEAPS);
            while let Ok(record) = link
                && word(record, heap::THREAD_DATA) == Ok(thread)
                && seen.insert(record)
            {
                records.push(record..record.saturating_add(heap::SIZE));
                link = word(record, heap::NEXT);
            }
        }
        records
    }
}
