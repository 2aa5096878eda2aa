//! Options that cut a long list short.

#[derive(clap::Args)]
pub struct Limit {
    /// List at most N, or all for 0
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: usize,
}

impl Limit {
    pub fn count(&self) -> usize {
        all_for_zero(self.limit)
    }
}

pub fn all_for_zero(count: usize) -> usize {
    if count == 0 { usize::MAX } else { count }
}
