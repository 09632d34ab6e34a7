//! The check on bytes that a program sends away, which both worlds compute.

/// The hash of [`recording::event::Effect::Sent`], and of the tail of a flow.
pub fn hash(bytes: &[u8]) -> u32 {
    (xxhash_rust::xxh3::xxh3_64(bytes) & 0xffff_ffff) as u32
}
