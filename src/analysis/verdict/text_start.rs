//! Following the text that covers a vptr back to its start, which is where the overrun began.

use super::bad_word::{MAX_TEXT, is_printable};
use super::finding::in_object;
use crate::abi::Program;
use crate::analysis::describe;
use crate::analysis::members::member_at;
use crate::memory::Memory;
use crate::memory::instance::{instance_around, instance_starting_block};
use crate::report::Address;
use crate::report::evidence::{Reading, TextHolder, TextStart};

/// How far a text is followed back.
const MAX_DISTANCE: u64 = 4096;

/// `text` is what can be read from `word` on.
pub(super) fn traced(program: &Program, memory: &Memory, word: u64, text: String) -> Reading {
    let space = &program.space;
    let earlier_bytes = (1..=MAX_DISTANCE.min(word)).map_while(|back| {
        space.unsigned(word - back, 1).ok().map(|byte| byte as u8).filter(is_printable)
    });
    let earlier: Vec<u8> = earlier_bytes.collect();
    let distance = earlier.len() as u64;
    let address = word - distance;

    let may_be_earlier = distance == MAX_DISTANCE;
    let holder = if may_be_earlier { None } else { holder_of(program, memory, address) };
    let is_known = distance > 0 || holder.is_some();
    let start = TextStart { address: Address(address), distance, may_be_earlier, holder };
    let whole = earlier.into_iter().rev().map(char::from).chain(text.chars());
    Reading::Text { text: whole.take(MAX_TEXT).collect(), start: is_known.then_some(start) }
}

fn holder_of(program: &Program, memory: &Memory, address: u64) -> Option<TextHolder> {
    // Without its size, an object may end before the address.
    let object = instance_around(program, address).or_else(|| {
        let first = instance_starting_block(program, memory, address);
        first.filter(|first| program.size(&first.layout).is_some())
    });
    if let Some(object) = object {
        let offset = object.offset_of(address);
        let member = member_at(program, &object.layout, offset as u64).map(|member| member.path);
        return Some(TextHolder::Object { within: in_object(&object, offset), member });
    }
    if describe::sole_name(&program.space, address).is_some() {
        return Some(TextHolder::Global { place: describe::label(&program.space, address) });
    }
    memory
        .heap
        .block_at(address)
        .filter(|block| block.contains(&address))
        .map(TextHolder::HeapBlock)
}
