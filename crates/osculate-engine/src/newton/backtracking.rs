//! Armijo's rule: the first of some falling step lengths that achieves a share of the decrease that it promises.

use crate::Result;

/// The share of the promised decrease that a step must achieve.
pub(super) const SUFFICIENT: f64 = 1e-4;
const MOST_TRIALS: usize = 60;
/// A step that fails is cut by the first factor, and after so many trials by the second.
const CUT: f64 = 0.3;
const DEEP_CUT: f64 = 0.1;
const PATIENT_TRIALS: usize = 3;
/// A decrease of less than this many times the rounding cannot be confirmed, so it is enough that nothing rose.
const UNSEEN: f64 = 10.0;

/// What a step of some length did.
pub struct Trial<T> {
    pub reached: T,
    /// Of the objective. It is NaN or infinite where that is not defined.
    pub rise: f64,
    /// The decrease to first order.
    pub promised: f64,
}

/// Returns what the accepted step reached, and its length. `noise` is the rounding of the objective.
pub fn backtrack<T>(
    mut length: f64,
    noise: f64,
    mut attempt: impl FnMut(f64) -> Result<Trial<T>>,
) -> Result<Option<(T, f64)>> {
    for trial in 0..MOST_TRIALS {
        let Trial { reached, rise, promised } = attempt(length)?;
        if rise <= -SUFFICIENT * promised.max(0.0) || (promised < UNSEEN * noise && rise <= noise) {
            return Ok(Some((reached, length)));
        }
        if !(promised.abs() >= noise) {
            break;
        }
        length *= if trial < PATIENT_TRIALS { CUT } else { DEEP_CUT };
    }
    Ok(None)
}
