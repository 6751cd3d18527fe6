//! logsumexp(t) - t_y, with the class number as the target.

use osculate_numerics::simd::math::{exp, ln_1p};
use osculate_numerics::simd::*;

use super::*;

/// A class so far behind has no chance, as products of its probability would be subnormal, and slow.
const HOPELESS: f64 = -300.0;

pub(super) struct Softmax {
    pub classes: usize,
}

#[inline(always)]
fn fill_with<S: Simd>(simd: S, targets: &[f64], scores: &[f64], terms: &mut Derivatives) {
    let rows = targets.len();
    let zero = S::f64s::splat(simd, 0.0);
    for start in (0..rows).step_by(S::f64s::LEN) {
        let target = load_padded(simd, &targets[start..], 0.0);
        let classes = (0..scores.len() / rows).map(|class| (class as f64, class * rows + start..(class + 1) * rows));
        let mut top = zero - f64::INFINITY;
        let mut winner = zero;
        let mut own = zero;
        for (class, span) in classes.clone() {
            let score = load_padded(simd, &scores[span], 0.0);
            winner = score.simd_gt(top).select(zero + class, winner);
            top = top.max(score);
            own = target.simd_eq(class).select(score, own);
        }
        // The winner's 1 is kept out of the sum, so that 1 - p keeps its digits.
        let mut rest = zero;
        for (class, span) in classes.clone() {
            let behind = load_padded(simd, &scores[span.clone()], 0.0) - top;
            let grown = behind.simd_lt(HOPELESS).select(zero, exp::<S>(behind.max(HOPELESS))) + behind * 0.0;
            rest += winner.simd_eq(class).select(zero, grown);
            store::<S>(grown, &mut terms.coupling[span]);
        }
        let share = (rest + 1.0).recip();
        store::<S>(top - own + ln_1p::<S>(rest, share) + rest * 0.0, &mut terms.value[start..]);
        for (class, span) in classes {
            let probability = load_padded(simd, &terms.coupling[span.clone()], 0.0) * share;
            let others = winner.simd_eq(class).select(rest * share, -probability + 1.0);
            store::<S>(probability, &mut terms.coupling[span.clone()]);
            store::<S>(probability * others, &mut terms.curvature[span.clone()]);
            store::<S>(target.simd_eq(class).select(-others, probability), &mut terms.slope[span]);
        }
    }
}

impl RowLoss for Softmax {
    fn fill(&self, targets: &[f64], scores: &[f64], terms: &mut Derivatives) {
        vectorised!(simd => fill_with(simd, targets, scores, terms));
    }

    fn concordance(&self) -> Option<f64> {
        Some(2.0)
    }

    fn mean_function(&self) -> MeanFunction {
        MeanFunction::Softmax
    }

    fn dispersion(&self) -> Dispersion {
        Dispersion::Known
    }

    fn classes(&self) -> Option<usize> {
        Some(self.classes)
    }

    fn saturated_likelihood(&self, _: f64, _: f64, _: bool) -> Option<f64> {
        Some(0.0)
    }

    fn curvature_bound(&self) -> Option<f64> {
        Some(0.5)
    }

    fn differentiate(&self, target: f64, scores: &mut [f64], _: &mut Derivatives) -> f64 {
        let top = scores.iter().copied().fold(f64::MIN, f64::max);
        scores.iter_mut().for_each(|score| *score = (*score - top).exp());
        let share = scores.iter().sum::<f64>().recip();
        scores.iter_mut().for_each(|score| *score *= share);
        scores[target as usize] -= 1.0;
        0.0
    }

    /// Moves probability to the true class of rows that give it next to none.
    fn damp(&self, targets: &[f64], damping: f64, terms: &mut Derivatives) {
        let rows = targets.len();
        for (row, &target) in targets.iter().enumerate() {
            let own = target as usize * rows + row;
            let floor = damping / (2.0 * terms.value[row]).max(4.0);
            if terms.coupling[own] < floor {
                let shrink = (1.0 - floor) / (1.0 - terms.coupling[own]);
                for index in (row..terms.coupling.len()).step_by(rows) {
                    let probability = if index == own { floor } else { terms.coupling[index] * shrink };
                    terms.coupling[index] = probability;
                    terms.curvature[index] = probability * (1.0 - probability);
                }
            }
        }
    }
}
