//! Seeded randomness that does not depend on how rows are split between threads or machines.

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

pub type Generator = Xoshiro256PlusPlus;

pub fn generator(seed: u64) -> Generator {
    Generator::seed_from_u64(seed)
}

/// The SplitMix64 output for `index` in the stream `seed`.
#[inline]
pub fn mix(seed: u64, index: u64) -> u64 {
    let mut bits = seed.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// A uniform number in [0, 1) that belongs to `index`.
#[inline]
pub fn uniform(seed: u64, index: u64) -> f64 {
    (mix(seed, index) >> 11) as i64 as f64 / (1u64 << 53) as f64
}

/// Plus or minus one.
#[inline]
pub fn sign(seed: u64, index: u64) -> f64 {
    if mix(seed, index) >> 63 == 0 { 1.0 } else { -1.0 }
}
