//! Helpers that the tests of every crate share.

use crate::random::uniform;

/// Numbers between -1 and 1 that single precision holds exactly.
pub fn noise(seed: u64, count: usize) -> Vec<f64> {
    (0..count as u64).map(|index| f64::from((2.0 * uniform(seed, index) - 1.0) as f32)).collect()
}

#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!((found - expected).abs() <= tolerance * (1.0 + expected.abs()), "{index}: {found} against {expected}");
    }
}
