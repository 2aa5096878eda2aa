//! The addresses in a file's constant data that its code and data point at. Without symbols, they
//! are what tells where one constant ends and the next begins.

/// An instruction that forms an address, or a word that holds one.
#[derive(Clone, Copy)]
pub struct Reference {
    pub from: u64,
    pub to: u64,
}

/// Both lists are sorted by what is pointed at.
pub struct References {
    by_code: Vec<Reference>,
    by_data: Vec<Reference>,
}

impl References {
    pub(super) fn sorted(mut by_code: Vec<Reference>, mut by_data: Vec<Reference>) -> Self {
        by_code.sort_unstable_by_key(|reference| reference.to);
        by_data.sort_unstable_by_key(|reference| reference.to);
        Self { by_code, by_data }
    }

    /// For a made-up file, in which it does not matter where these addresses are used.
    #[cfg(test)]
    pub fn new(by_code: Vec<u64>, by_data: Vec<u64>) -> Self {
        let anywhere = |to| Reference { from: 0, to };
        Self::sorted(
            by_code.into_iter().map(anywhere).collect(),
            by_data.into_iter().map(anywhere).collect(),
        )
    }

    pub(super) fn by_code(&self, address: u64) -> &[Reference] {
        pointing_at(&self.by_code, address)
    }

    pub(super) fn by_data(&self, address: u64) -> &[Reference] {
        pointing_at(&self.by_data, address)
    }

    /// The lowest address above this one that anything points at.
    pub(super) fn next_after(&self, address: u64) -> Option<u64> {
        let next_in = |sorted: &Vec<Reference>| {
            let position = sorted.partition_point(|reference| reference.to <= address);
            Some(sorted.get(position)?.to)
        };
        [&self.by_code, &self.by_data].into_iter().filter_map(next_in).min()
    }
}

fn pointing_at(sorted: &[Reference], address: u64) -> &[Reference] {
    let start = sorted.partition_point(|reference| reference.to < address);
    let end = sorted.partition_point(|reference| reference.to <= address);
    &sorted[start..end]
}
