//! The addresses in a file's constant data that its code and data point at. Without symbols, they
//! are what tells where one constant ends and the next begins.

/// Both lists are sorted.
pub struct References {
    by_code: Vec<u64>,
    by_data: Vec<u64>,
}

impl References {
    pub fn new(mut by_code: Vec<u64>, mut by_data: Vec<u64>) -> Self {
        by_code.sort_unstable();
        by_data.sort_unstable();
        Self { by_code, by_data }
    }

    pub(super) fn is_used_by_code(&self, address: u64) -> bool {
        self.by_code.binary_search(&address).is_ok()
    }

    /// The lowest address above this one that anything points at.
    pub(super) fn next_after(&self, address: u64) -> Option<u64> {
        let next_in = |sorted: &Vec<u64>| {
            let position = sorted.partition_point(|target| *target <= address);
            sorted.get(position).copied()
        };
        [&self.by_code, &self.by_data].into_iter().filter_map(next_in).min()
    }
}
