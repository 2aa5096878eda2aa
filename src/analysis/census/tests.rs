use super::{Filter, census};
use crate::heap::List;
use crate::memory::Memory;
use crate::report::census::Census;
use crate::testing::itanium::{ItaniumBuilder, Pipe};
use crate::testing::{GlibcBuilder, X86_64};

const PIPE_SIZE: u64 = 32;
const SECOND_VPTR: u64 = 16;

/// The census of a heap with two `Pipe`s, after something has happened to the last one.
fn census_of_pipes(happen: impl Fn(&mut ItaniumBuilder, &mut GlibcBuilder, u64)) -> Census {
    let mut cxx = ItaniumBuilder::new(X86_64);
    let pipe = Pipe::add_to(&mut cxx);
    let mut malloc = GlibcBuilder::new(X86_64);
    let objects = [malloc.allocate(PIPE_SIZE), malloc.allocate(PIPE_SIZE)];
    for object in objects {
        cxx.write_instance(object, &pipe.vtable);
    }
    happen(&mut cxx, &mut malloc, objects[1]);
    malloc.add_to(&mut cxx.memory);

    let program = cxx.build();
    let filter = Filter { name: Some("Pipe".into()), base: None };
    census(&program, &Memory::new(&program.space), &filter).expect("no base is asked for")
}

#[test]
fn a_freed_object_is_counted_once_by_its_second_vptr() {
    let census = census_of_pipes(|_, malloc, object| {
        malloc.free(object, List::Tcache);
    });
    let pipes = &census.classes[0];
    assert_eq!((pipes.live, pipes.freed, pipes.may_include_stale), (1, 1, false), "{census:?}");
}

#[test]
fn an_object_whose_second_vptr_is_overwritten_is_a_leftover() {
    let census = census_of_pipes(|cxx, _, object| {
        cxx.memory.write_word(object + SECOND_VPTR, 0);
    });
    let pipes = &census.classes[0];
    assert_eq!((pipes.live, pipes.freed), (1, 1), "{census:?}");
}

#[test]
fn an_object_whose_second_vptr_is_not_dumped_is_doubted_but_not_called_freed() {
    let census = census_of_pipes(|cxx, _, object| {
        cxx.memory.leave_out_of_dump(object + SECOND_VPTR..object + PIPE_SIZE);
    });
    let pipes = &census.classes[0];
    assert_eq!((pipes.live, pipes.freed, pipes.may_include_stale), (2, 0, true), "{census:?}");
    assert!(census.partial, "some of the heap is missing");
}
