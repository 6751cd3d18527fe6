//! Strings numbered in the order in which they were first seen.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// All the text is in one buffer, so that a new string allocates nothing of its own.
#[derive(Clone, Debug, Default)]
pub(super) struct Vocabulary {
    text: String,
    ends: Vec<usize>,
    numbers: HashTable<u32>,
    hasher: RandomState,
}

#[inline]
fn hash(state: &RandomState, name: &[u8]) -> u64 {
    let mut hasher = state.build_hasher();
    hasher.write(name);
    hasher.finish()
}

#[inline]
pub(super) fn span(ends: &[usize], index: usize) -> std::ops::Range<usize> {
    index.checked_sub(1).map_or(0, |before| ends[before])..ends[index]
}

impl Vocabulary {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// What it takes while it grows, and as it is copied into a model and from there into a file.
    pub fn bytes(&self) -> usize {
        5 * self.text.len() + 64 * self.len()
    }

    pub fn name(&self, number: usize) -> &str {
        &self.text[span(&self.ends, number)]
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|number| self.name(number))
    }

    #[inline]
    pub fn find(&self, name: &str) -> Option<u32> {
        let is_it = |&number: &u32| &self.text.as_bytes()[span(&self.ends, number as usize)] == name.as_bytes();
        self.numbers.find(hash(&self.hasher, name.as_bytes()), is_it).copied()
    }

    #[inline]
    pub fn intern(&mut self, name: &str) -> u32 {
        self.find(name).unwrap_or_else(|| self.add(name))
    }

    fn add(&mut self, name: &str) -> u32 {
        let number = self.len() as u32;
        self.text.push_str(name);
        self.ends.push(self.text.len());
        let rehash = |&number: &u32| hash(&self.hasher, &self.text.as_bytes()[span(&self.ends, number as usize)]);
        self.numbers.insert_unique(rehash(&number), number, rehash);
        number
    }
}
