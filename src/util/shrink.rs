//! Keeping small maps small.

use litemap::LiteMap;

/// A map starts with room for four entries, and doubles it. Every pod and election has maps that would be half empty.
pub trait Shrink {
    fn shrink_to_fit(&mut self);
}

impl<K, V> Shrink for LiteMap<K, V> {
    fn shrink_to_fit(&mut self) {
        let mut entries = std::mem::take(self).into_tuple_vec();
        entries.shrink_to_fit();
        *self = Self::from_sorted_store_unchecked(entries);
    }
}
