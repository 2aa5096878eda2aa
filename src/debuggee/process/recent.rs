//! The last few blocks that a thread has read from a stopped process. Following a list reads
//! neighbouring words, and each would otherwise cost a system call.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};

/// It divides a page, so a block is readable whole or not at all.
const BLOCK_SIZE: usize = 1024;
const BLOCKS_KEPT: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
struct BlockId {
    stop: u64,
    address: u64,
}

struct Block {
    /// `None` while it holds nothing.
    id: Option<BlockId>,
    bytes: [u8; BLOCK_SIZE],
}

impl Block {
    const EMPTY: Self = Self { id: None, bytes: [0; BLOCK_SIZE] };
}

thread_local! {
    static BLOCKS: RefCell<[Block; BLOCKS_KEPT]> =
        const { RefCell::new([Block::EMPTY; BLOCKS_KEPT]) };
}

pub(super) struct RecentBlocks {
    /// Stands for one stop of one process. What was read at another is never used.
    stop: u64,
}

impl RecentBlocks {
    pub fn new() -> Self {
        static NEXT_STOP: AtomicU64 = AtomicU64::new(0);
        Self { stop: NEXT_STOP.fetch_add(1, Ordering::Relaxed) }
    }

    /// `fetch` reads from the process.
    pub fn read<Error>(
        &self,
        address: u64,
        buffer: &mut [u8],
        fetch: impl Fn(u64, &mut [u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let offset = address as usize % BLOCK_SIZE;
        let end = offset + buffer.len();
        if end > BLOCK_SIZE {
            return fetch(address, buffer);
        }

        let wanted = BlockId { stop: self.stop, address: address - offset as u64 };
        let slot = (address / BLOCK_SIZE as u64) as usize % BLOCKS_KEPT;
        BLOCKS.with_borrow_mut(|blocks| {
            let block = &mut blocks[slot];
            if block.id != Some(wanted) {
                // A fetch that fails may still have overwritten some of the bytes.
                block.id = None;
                fetch(wanted.address, &mut block.bytes)?;
                block.id = Some(wanted);
            }
            buffer.copy_from_slice(&block.bytes[offset..end]);
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads one byte from a process whose memory is all `contents`, or unreadable.
    fn byte_at(recent: &RecentBlocks, address: u64, contents: Option<u8>) -> Option<u8> {
        let mut byte = [0];
        let outcome = recent.read(address, &mut byte, |_, block| {
            block.fill(contents.unwrap_or(0xff));
            contents.map(drop).ok_or("unreadable")
        });
        if outcome.is_ok() { Some(byte[0]) } else { None }
    }

    #[test]
    fn a_block_is_fetched_once_for_each_stop() {
        let first_stop = RecentBlocks::new();
        assert_eq!(byte_at(&first_stop, 0x1000, Some(1)), Some(1));
        assert_eq!(byte_at(&first_stop, 0x1008, Some(2)), Some(1));
        assert_eq!(byte_at(&RecentBlocks::new(), 0x1008, Some(2)), Some(2));
    }

    #[test]
    fn a_failed_fetch_leaves_no_wrong_bytes_behind() {
        let recent = RecentBlocks::new();
        let in_same_slot = (BLOCK_SIZE * BLOCKS_KEPT) as u64;
        assert_eq!(byte_at(&recent, 0, Some(1)), Some(1));
        assert_eq!(byte_at(&recent, in_same_slot, None), None);
        assert_eq!(byte_at(&recent, 0, Some(1)), Some(1));
    }
}
