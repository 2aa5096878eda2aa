//! `SizeMap`: the size classes, which depend on the version and on the environment.

use super::fields::{WORD, int, word};
use super::span::PAGE_SIZE;

/// `kClassSizesMax`, the length of every array that has an entry for each class.
pub const MAX_CLASSES: u64 = 128;
/// `kMaxSize`
const LARGEST_SIZE: u64 = 256 << 10;
/// A span counts its blocks in 16 bits.
const MAX_BLOCKS: u64 = 1 << 16;

const INT: u64 = 4;
/// How `class_to_size_` starts. Class 0 stands for no class.
const FIRST_SIZES: [u32; 4] = [0, 8, 16, 32];

/// From `num_objects_to_move_` to `class_to_size_`, and past padding to `class_to_pages_`.
const SIZES: u64 = MAX_CLASSES * INT;
const PAGES: u64 = 2 * SIZES + INT;
const TABLES_SIZE: u64 = PAGES + MAX_CLASSES * WORD;

pub struct Class {
    pub number: u64,
    pub size: u64,
    pub span_size: u64,
    /// So many blocks move between a thread and the central list at once.
    pub batch_length: u64,
}

pub struct Classes(Vec<Class>);

impl Classes {
    /// Looks for the tables in some of a module's variables.
    pub fn find(variables: &[u8]) -> Option<Self> {
        let first_sizes = FIRST_SIZES.map(u32::to_le_bytes);
        memchr::memmem::find_iter(variables, first_sizes.as_flattened()).find_map(|sizes| {
            let start = sizes.checked_sub(SIZES as usize)?;
            Self::read(variables[start..].get(..TABLES_SIZE as usize)?)
        })
    }

    fn read(tables: &[u8]) -> Option<Self> {
        let all = (1..MAX_CLASSES).map(|number| Class {
            number,
            size: int(tables, SIZES + number * INT),
            span_size: word(tables, PAGES + number * WORD).saturating_mul(PAGE_SIZE),
            batch_length: int(tables, number * INT),
        });
        let classes: Vec<_> = all.take_while(|class| class.size != 0).collect();
        let is_sound = |class: &Class| {
            (1..MAX_BLOCKS).contains(&(class.span_size / class.size)) && class.batch_length != 0
        };
        let is_valid = classes.last()?.size == LARGEST_SIZE
            && classes.is_sorted_by(|smaller, larger| smaller.size < larger.size)
            && classes.iter().all(is_sound);
        is_valid.then_some(Self(classes))
    }

    pub fn get(&self, number: u64) -> Option<&Class> {
        self.0.get(number.checked_sub(1)? as usize)
    }

    pub fn all(&self) -> &[Class] {
        &self.0
    }
}
