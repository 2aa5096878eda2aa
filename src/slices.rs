//! Taking parts of untrusted bytes.

/// The part of `data` that a header describes, or `None` if it lies outside.
pub fn slice(data: &[u8], offset: u64, size: u64) -> Option<&[u8]> {
    let offset = usize::try_from(offset).ok()?;
    let size = usize::try_from(size).ok()?;
    data.get(offset..)?.get(..size)
}

/// The bytes before the first NUL.
pub fn until_nul(data: &[u8]) -> &[u8] {
    &data[..memchr::memchr(0, data).unwrap_or(data.len())]
}
