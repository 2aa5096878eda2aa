//! The last few blocks that a thread has read from a stopped process. Following a list reads
//! neighbouring words, and each would otherwise cost a system call.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};

/// It divides a page, so a block is readable whole or not at all.
const BLOCK: usize = 1024;
const KEPT: usize = 8;

struct Block {
    /// The reader that it belongs to, and its address.
    key: (u64, u64),
    bytes: [u8; BLOCK],
}

thread_local! {
    static BLOCKS: RefCell<[Block; KEPT]> =
        const { RefCell::new([const { Block { key: (0, 0), bytes: [0; BLOCK] } }; KEPT]) };
}

/// One stop of one process. What was read at another is never used.
pub struct Recent(u64);

impl Recent {
    pub fn new() -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        Self(MADE.fetch_add(1, Ordering::Relaxed) + 1)
    }

    /// `fetch` reads from the process, and says whether it could.
    pub fn read(
        &self,
        address: u64,
        buffer: &mut [u8],
        fetch: impl Fn(u64, &mut [u8]) -> bool,
    ) -> bool {
        let (number, offset) = (address / BLOCK as u64, address as usize % BLOCK);
        if offset + buffer.len() > BLOCK {
            return fetch(address, buffer);
        }
        BLOCKS.with_borrow_mut(|blocks| {
            let (block, key) =
                (&mut blocks[number as usize % KEPT], (self.0, number * BLOCK as u64));
            if block.key != key {
                block.key = if fetch(key.1, &mut block.bytes) { key } else { (0, 0) };
            }
            buffer.copy_from_slice(&block.bytes[offset..offset + buffer.len()]);
            block.key == key
        })
    }
}
