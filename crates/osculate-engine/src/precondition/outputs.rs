//! What every preconditioner does about several scores and about the penalty.

use osculate_numerics::linalg::Lower;
use osculate_numerics::simd::vector::sum;

use crate::penalty::Penalty;

/// The curvature given to a softmax's redundant direction is at least this share of its classes' total.
pub(super) const LEAST_GAUGE: f64 = 1e-6;

/// Applies each output's factor to its part of `vector`.
pub(super) fn each_output<F>(factors: &[F], outputs: usize, vector: &mut [f64], apply: impl Fn(&F, &mut [f64])) {
    for (output, factor) in factors.iter().cycle().take(outputs).enumerate() {
        let mut part: Vec<f64> = vector[output..].iter().step_by(outputs).copied().collect();
        apply(factor, &mut part);
        vector[output..].iter_mut().step_by(outputs).zip(part).for_each(|(out, value)| *out = value);
    }
}

pub fn balance_row(row: &mut [f64], balanced: bool) {
    if balanced {
        let mean = sum(row) / row.len() as f64;
        row.iter_mut().for_each(|value| *value -= mean);
    }
}

/// Gives `add` the row, column and value of each entry that the penalty adds to the lower triangle of a Gram matrix.
///
/// Adding a constant to every class's coefficient changes nothing. Curvature along that direction, for the features
/// where the optimum has no such part, leaves the step as it is and makes the matrix definite.
pub(super) fn add_penalty(diagonal: &[f64], penalty: &Penalty, mut add: impl FnMut(usize, usize, f64)) {
    let layout = penalty.layout();
    let outputs = (diagonal.len() / layout.columns().max(1)).max(1);
    for index in 0..layout.features * outputs {
        add(index, index, penalty.weights_of(index / outputs).0);
    }
    for (feature, entries) in diagonal.chunks_exact(outputs).enumerate() {
        if outputs > 1 && (feature == layout.features || penalty.is_balanced()) {
            // The least entry would do; a large one would swamp a rare class.
            let gauge = entries.iter().copied().fold(f64::MAX, f64::min).max(LEAST_GAUGE * sum(entries));
            let classes = feature * outputs..(feature + 1) * outputs;
            classes.clone().for_each(|column| (column..classes.end).for_each(|row| add(row, column, gauge)));
        }
    }
}

pub fn penalised(mut matrix: Lower, penalty: &Penalty) -> Lower {
    add_penalty(&matrix.diagonal(), penalty, |row, column, entry| matrix[(row, column)] += entry);
    matrix
}
