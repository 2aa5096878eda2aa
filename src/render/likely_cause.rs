//! The words for what probably happened to an object.

use std::fmt;

use crate::report::evidence::{Fill, FillWriter, FilledMemory, LikelyCause};

/// Follows "Likely:", with no full stop.
impl fmt::Display for LikelyCause {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let words = match self {
            Self::OffsetFromNull(offset) => {
                &format!("a base or member at +{offset} was reached through a null pointer")
            }
            Self::PointerIsFill(fill) => &format!("the pointer itself is a fill pattern: {fill}"),
            Self::PointerIsText(text) => {
                &format!("a string overran the pointer itself, which reads {text:?}")
            }
            Self::NumberAsPointer => "a number was taken for a pointer",
            Self::FreedOrPastEnd => {
                "use after free, or a pointer that has run past the end of its array or block"
            }
            Self::GarbagePointer => {
                "the pointer is garbage, or its memory was returned to the system"
            }
            Self::MisalignedPointer => {
                "the pointer is damaged or uninitialised, or was computed with a wrong offset"
            }
            Self::IncompleteDump => {
                "the dump is cut short, or coredump_filter or MADV_DONTDUMP left this memory out"
            }
            Self::UseAfterFree => {
                "use after free: the object was deleted while this pointer was kept"
            }
            Self::PointerToLocal => "a pointer or reference to a local outlived its function",
            Self::OutlivedThread => "a pointer to a local or a thread_local outlived its thread",
            Self::CopiedOrLeftOver => {
                "memcpy or placement new put it in too small a block, or the vptr is left over \
                 from a freed object"
            }
            Self::SavedOrShared => {
                "another run wrote it: the object was read from a file or lies in shared memory"
            }
            Self::ConstructorOrDestructor(class) => &format!(
                "a constructor or destructor of {class} is running, or the object is already \
                 destroyed"
            ),
            Self::StorageReused => "the storage was reused for another object",
            Self::CastSkippedOffset => {
                "a cast through void*, a C-style cast of an incomplete type or a reinterpret_cast \
                 skipped the offset"
            }
            Self::WrongDowncast => {
                "a wrong downcast, storage that was freed and reused, or a derived class whose \
                 constructor or destructor is not in charge"
            }
            Self::StrayZero => "a stray write hit it, or it was never a vptr",
            Self::ClearedObject => {
                "memset or calloc cleared the object, or its constructor has not run"
            }
            Self::StrippedWithoutRtti => {
                "the program is stripped and built with -fno-rtti; its debug file would tell"
            }
            Self::LowBytesChanged => {
                "a stray write changed the vptr's low bytes, or code set it by hand"
            }
            Self::DamagedDumpOrFile => "the dump or the file is damaged",
            Self::CStructOrHook => {
                "this is a C struct with a table of functions, or a hook replaced the vptr"
            }
            Self::HookWithOwnTable => {
                "a hook or a mock replaced the vptr with its own copy of the table"
            }
            Self::AddressOfPointer => "this is the address of a pointer, not of its object",
            Self::NoObjectOrReused => {
                "there is no polymorphic object here, or its storage was reused"
            }
            Self::LibraryUnloaded => "the library with this object's class was unloaded by dlclose",
            Self::Filled(fill) => &fill.to_string(),
            Self::StringOverrun => {
                "a string overran the buffer before it, or the storage was reused"
            }
            Self::Memset => "memset filled it, or malloc did under MALLOC_PERTURB_",
            Self::NoObjectOrOverwritten => {
                "there is no polymorphic object here, it is not constructed yet, or it was \
                 overwritten"
            }
        };
        out.write_str(words)
    }
}

/// "jemalloc writes it over freed memory"
impl fmt::Display for Fill {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let writer = match self.writer {
            FillWriter::Jemalloc => "jemalloc writes",
            FillWriter::Mozjemalloc => "mozjemalloc writes",
            FillWriter::Mimalloc => "mimalloc writes",
            FillWriter::AddressSanitizer => "AddressSanitizer writes",
            FillWriter::DebugAllocators => "debug allocators write",
            FillWriter::ClangAutoInit => "clang's -ftrivial-auto-var-init writes",
            FillWriter::GccAutoInit => "g++'s -ftrivial-auto-var-init writes",
            FillWriter::Programs => "programs write",
        };
        let memory = match self.memory {
            FilledMemory::Freed => "over freed memory",
            FilledMemory::Uninitialised => "into memory that is not initialised yet",
            FilledMemory::FreedOrUninitialised => "into freed or uninitialised memory",
            FilledMemory::GuardOrUninitialised => "into guard or uninitialised memory",
            FilledMemory::UninitialisedVariables => "into uninitialised variables",
        };
        write!(out, "{writer} it {memory}")
    }
}
