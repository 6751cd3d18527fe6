//! Coordinates that tell the levels of a category apart.

use osculate_numerics::random::{mix, uniform};
use osculate_numerics::simd::vector::sum;

/// A level gets an indicator if it has this share of the weight, and that of so many rows.
const FREQUENT: f64 = 0.004;
const FEWEST_ROWS: f64 = 4.0;
const MOST_INDICATORS: usize = 45;
/// If the other levels that recur have this share of the weight, every such level gets so many random signs. Any two
/// are then about as far apart as two indicators, so the kernel can see pairs of levels of any number.
const LONG_TAIL: f64 = 0.2;
const SIGNS: u64 = 12;
/// A level recurs if it has the weight of more than so many rows. The others stay where a new level will be.
const ONE_ROW: f64 = 1.5;

pub(super) fn indicator(nodes: usize, level: usize) -> Vec<f64> {
    (0..nodes).map(|node| f64::from(node == level)).collect()
}

/// Their values at each node. The levels are the nodes from `first` on, and the weights are those of so many `rows`.
pub(super) fn level_codes(node_weights: &[f64], first: usize, rows: usize, seed: u64) -> Vec<Vec<f64>> {
    let nodes = node_weights.len();
    let total = sum(node_weights);
    let mut levels: Vec<usize> = (first..nodes).collect();
    levels.sort_by(|&a, &b| node_weights[b].total_cmp(&node_weights[a]));
    let least = FREQUENT.max(FEWEST_ROWS / rows as f64) * total;
    // One indicator tells two levels apart.
    let most = if first == 0 && nodes <= 2 { nodes.saturating_sub(1) } else { MOST_INDICATORS };
    let frequent = levels.iter().take(most).take_while(|&&level| node_weights[level] >= least).count();
    let mut codes: Vec<Vec<f64>> = levels[..frequent].iter().map(|&level| indicator(nodes, level)).collect();

    let recurs = |level: usize| node_weights[level] > ONE_ROW * total / rows as f64;
    let tail: Vec<f64> =
        levels[frequent..].iter().filter(|&&level| recurs(level)).map(|&level| node_weights[level]).collect();
    if tail.len() > SIGNS as usize && sum(&tail) > LONG_TAIL * total {
        let size = (2.0 * SIGNS as f64).sqrt().recip();
        let sign = |code: u64, level: usize| size.copysign(uniform(mix(seed, code), level as u64) - 0.5);
        codes.extend(
            (0..SIGNS)
                .map(|code| (0..nodes).map(|level| if recurs(level) { sign(code, level) } else { 0.0 }).collect()),
        );
    }
    codes
}
