//! Finds where the bases may have some bytes, in bounded memory.
//!
//! A rolling hash of the last 32 bytes picks *anchors*: places that depend on the content alone, so
//! that the same bytes have the same anchors wherever they lie. The larger the bases, the rarer the
//! anchors, and the longer a match has to be for one to fall in it.

/// The most anchors that are remembered, at 8 bytes each and with as much room again.
const MAX_ANCHORS: u64 = 2 << 20;
const LEAST_SPACING: u64 = 32;
/// The low bits of a slot hold a position, and the others a part of the hash.
const POSITION: u64 = (1 << 44) - 1;
/// How many slots a hash may be in.
const PROBES: usize = 4;

/// A random word for each byte, from SplitMix64.
const GEAR: [u64; 256] = {
    let (mut gear, mut index) = ([0; 256], 0);
    while index < gear.len() {
        gear[index] = mix((index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        index += 1;
    }
    gear
};

const fn mix(mut word: u64) -> u64 {
    word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}

pub struct Anchors {
    /// A hash below this makes an anchor.
    threshold: u64,
    slots: Vec<u64>,
}

impl Anchors {
    /// For bases of this many bytes.
    pub fn new(length: u64) -> Self {
        let spacing = length.div_ceil(MAX_ANCHORS).max(LEAST_SPACING);
        let slots = usize::try_from(2 * length / spacing).expect("they are few") + 64;
        Self { threshold: u64::MAX / spacing, slots: vec![0; slots + PROBES] }
    }

    /// Tells `visit` of each anchor: the place of its last byte, its first slot, and its tag.
    fn scan(threshold: u64, slots: usize, bytes: &[u8], mut visit: impl FnMut(usize, usize, u64)) {
        let (mut hash, mut last) = (0u64, 0);
        for (place, &byte) in bytes.iter().enumerate() {
            hash = (hash << 2).wrapping_add(GEAR[usize::from(byte)]);
            // Bytes that repeat would make the same anchor over and over.
            if hash < threshold && hash != last {
                last = hash;
                let mixed = mix(hash);
                let slot = usize::try_from(mixed % (slots - PROBES) as u64).expect("it is a slot");
                visit(place, slot, (mixed | 1 << 63) & !POSITION);
            }
        }
    }

    /// Remembers the anchors of `bytes`, which lie at `start` among all that the bases have. Of two
    /// that are the same, the first stays.
    pub fn add(&mut self, bytes: &[u8], start: u64) {
        Self::scan(self.threshold, self.slots.len(), bytes, |place, slot, tag| {
            let slots = &mut self.slots[slot..slot + PROBES];
            if let Some(free @ 0) = slots.iter_mut().find(|it| **it == 0 || **it & !POSITION == tag)
            {
                *free = tag | ((start + place as u64) & POSITION);
            }
        });
    }

    /// The places in `bytes` that look like one in the bases, each after that one's position.
    pub fn find(&self, bytes: &[u8]) -> Vec<(u64, usize)> {
        let mut found = Vec::new();
        Self::scan(self.threshold, self.slots.len(), bytes, |place, slot, tag| {
            let known = self.slots[slot..slot + PROBES].iter().find(|&it| it & !POSITION == tag);
            found.extend(known.map(|known| (known & POSITION, place)));
        });
        found
    }
}
