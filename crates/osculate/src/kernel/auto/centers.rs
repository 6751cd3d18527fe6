//! Draws centres where they are needed. The exact solution is a sum of kernels at all the rows, each times its row's
//! slope, so a row with a steep slope under a rough fit is the more likely to be drawn.

use std::collections::HashSet;

use osculate_engine::design::{Features, Rows};
use osculate_engine::loss::{Derivatives, Family};
use osculate_numerics::random::uniform;
use osculate_numerics::simd::vector::sum;

/// Every row's chance has this share of the mean, so that no region is left without centres.
const EVEN: f64 = 0.4;
/// The shares of the usual number of centres for no gain, and for a large one.
const SHARES: (f64, f64) = (0.3, 1.15);
const LARGE_GAIN: f64 = 0.25;

/// The size of each row's weighted slope, at some output-major scores.
pub(super) fn slopes(family: Family, rows: &Rows<'_>, scores: &[f64]) -> Vec<f64> {
    let mut terms = Derivatives::default();
    family.terms(&rows.targets, scores, &mut terms);
    let size = |row: usize| terms.slope[row..].iter().step_by(rows.len()).map(|slope| slope.abs()).sum::<f64>();
    (0..rows.len()).map(|row| rows.weight(row) * size(row)).collect()
}

/// The features of up to `most` distinct rows, in the order in which they are drawn.
pub(super) fn drawn(rows: &Rows<'_>, slopes: &[f64], most: usize, seed: u64) -> Features<'static> {
    let even = (EVEN * sum(slopes) / slopes.len() as f64).max(f64::MIN_POSITIVE);

    let delays: Vec<f64> = (0..rows.len()).map(|row| uniform(seed, row as u64) / (slopes[row] + even)).collect();
    let mut order: Vec<usize> = (0..rows.len()).collect();
    order.sort_by(|&a, &b| delays[a].total_cmp(&delays[b]));
    let mut seen = HashSet::new();
    let distinct: Vec<usize> =
        order.into_iter().filter(|&row| seen.insert(rows.fingerprints(row).0)).take(most).collect();
    rows.features.take(&distinct)
}

/// Of the usual number of centres, for a kernel that saves this share of the additive model's loss. One that finds
/// little is smooth, and needs few.
pub(super) fn share(gain: f64) -> f64 {
    let (least, most) = SHARES;
    (least + (most - least) * gain / LARGE_GAIN).max(least).min(most)
}
