//! What the allocator knows about an address.
