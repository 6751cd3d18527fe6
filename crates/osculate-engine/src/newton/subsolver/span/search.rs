//! Minimises F over the combinations of the directions, by Newton's method on their few coefficients.

use osculate_numerics::linalg::{Lower, cholesky_skipping};
use osculate_numerics::simd::vector::{add_scaled, dot};
use osculate_numerics::work::Work;

use super::Span;
use super::block::{Block, Vectors};
use crate::Result;
use crate::design::Merge;
use crate::newton::{Trial, backtrack};

/// It ends once a further step promises this share of the gain so far, or after so many.
const SMALL_GAIN: f64 = 0.025;
const MOST_STEPS: usize = 4;

/// A direction that newer ones reproduce to within this share is left out.
const DEPENDENT: f64 = 1e-11;

pub(super) struct SubspaceMinimum {
    pub value: f64,
    pub gain: f64,
    /// Along the newest direction, at the start.
    pub slope: f64,
}

/// F near a combination.
struct Quadratic {
    value: f64,
    gradient: Vec<f64>,
    hessian: Lower,
}

impl Span<'_> {
    /// Moves to the best combination, which then takes the newest direction's place.
    pub(super) fn search(&mut self, work: &Work<'_>, ridge: f64) -> Result<SubspaceMinimum> {
        let count = self.moves.len();
        let penalty = self.penalty_products(work, ridge)?;
        let mut amounts = vec![0.0; count];
        let mut here = self.quadratic(work, &penalty, None)?;
        let start = here.value;
        let slope = here.gradient[0];
        for _ in 0..MOST_STEPS {
            let step = newton_step(work, &here)?;
            let promised = -dot(&step, &here.gradient);
            if !(promised > 2.0 * SMALL_GAIN * (start - here.value)) {
                break;
            }
            let taken = backtrack(1.0, f64::EPSILON * here.value.abs(), |length| {
                let moved: Vec<f64> = amounts.iter().zip(&step).map(|(amount, by)| amount + length * by).collect();
                let there = self.quadratic(work, &penalty, Some(&moved))?;
                Ok(Trial { rise: there.value - here.value, promised: length * promised, reached: (moved, there) })
            })?;
            let Some((reached, _)) = taken else {
                here = self.quadratic(work, &penalty, Some(&amounts))?;
                break;
            };
            (amounts, here) = reached;
        }
        // A direction that was of no use on its own stays, as it may be in company.
        let replaces = amounts[0] != 0.0;
        Self::sweep(work, &mut self.blocks, |blocks| {
            let mut step = Vectors::default();
            for Block { at, moves, .. } in blocks {
                step.parts().into_iter().for_each(|part| *part = vec![0.0; at.dual.len()]);
                moves.iter().zip(&amounts).for_each(|(direction, &amount)| step.add(amount, direction));
                at.add(1.0, &step);
                if replaces {
                    std::mem::swap(&mut moves[0], &mut step);
                }
            }
        })?;
        let mut step = vec![0.0; self.coefficients.len()];
        self.moves.iter().zip(&amounts).for_each(|(direction, &amount)| add_scaled(&mut step, amount, direction));
        add_scaled(&mut self.coefficients, 1.0, &step);
        if replaces {
            self.moves[0] = step;
        }
        Ok(SubspaceMinimum { value: here.value, gain: start - here.value, slope })
    }

    /// The penalty's inner products of the directions and, last, the point.
    fn penalty_products(&mut self, work: &Work<'_>, ridge: f64) -> Result<Lower> {
        let size = self.moves.len() + 1;
        let pairs = || (0..size).flat_map(|column| (column..size).map(move |row| (row, column)));
        let parts = Self::sweep(work, &mut self.blocks, |blocks| {
            let mut sums = Lower::zeros(size);
            for Block { at, moves, .. } in blocks {
                let of = |index: usize| moves.get(index).unwrap_or(at);
                pairs().for_each(|(row, column)| sums[(row, column)] += dot(&of(row).dual, &of(column).image));
            }
            sums
        })?;
        let mut products = Lower::zeros(size);
        let outputs = self.layout.outputs;
        let of = |index: usize| self.moves.get(index).unwrap_or(&self.coefficients).chunks_exact(outputs);
        for (row, column) in pairs() {
            let each = of(row).zip(of(column)).zip(&self.frequent_metric);
            let frequent = each.map(|((a, b), metric)| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>() / metric);
            products[(row, column)] = ridge * frequent.chain(parts.iter().map(|part| part[(row, column)])).sum::<f64>();
        }
        Ok(products)
    }

    /// At these amounts of the directions, where it leaves the blocks' terms. `None` says that they are at the point.
    fn quadratic(&mut self, work: &Work<'_>, penalty: &Lower, amounts: Option<&[f64]>) -> Result<Quadratic> {
        let count = self.moves.len();
        let family = self.family;
        let data = &self.rows;
        let parts = Self::sweep(work, &mut self.blocks, |blocks| {
            let mut value = 0.0;
            let mut gradient = vec![0.0; count];
            let mut hessian = Lower::zeros(count);
            let mut scratch = Vec::new();
            for Block { rows, at, moves, terms, .. } in blocks {
                let block = data.slice(rows.clone());
                if let Some(amounts) = amounts {
                    scratch.clone_from(&at.scores);
                    moves.iter().zip(amounts).for_each(|(by, &amount)| add_scaled(&mut scratch, amount, &by.scores));
                    family.terms(&block.targets, &scratch, terms);
                }
                value += dot(&terms.value, &block.weights);
                scratch.clone_from(&terms.slope);
                block.weigh(&mut scratch);
                gradient.iter_mut().zip(&*moves).for_each(|(sum, by)| *sum += dot(&scratch, &by.scores));
                for (column, direction) in moves.iter().enumerate() {
                    scratch.copy_from_slice(&direction.scores);
                    terms.centre(&mut scratch);
                    scratch.iter_mut().zip(terms.stiffness()).for_each(|(change, stiffness)| *change *= stiffness);
                    block.weigh(&mut scratch);
                    let entries = hessian.below_mut(column).iter_mut().zip(&moves[column..]);
                    entries.for_each(|(sum, other)| *sum += dot(&scratch, &other.scores));
                }
            }
            ((value, gradient), hessian)
        })?;
        let place: Vec<f64> = (0..count).map(|at| amounts.map_or(0.0, |amounts| amounts[at])).chain([1.0]).collect();
        let pull = |row: usize| place.iter().enumerate().map(|(at, by)| by * penalty.mirrored(row, at)).sum::<f64>();
        let mut pulls: Vec<f64> = (0..=count).map(pull).collect();
        let value = 0.5 * dot(&pulls, &place);
        pulls.pop();
        let mut total = ((value, pulls), penalty.reordered(&(0..count).collect::<Vec<_>>()));
        parts.into_iter().for_each(|part| total.merge(part));
        let ((value, gradient), hessian) = total;
        Ok(Quadratic { value, gradient, hessian })
    }
}

fn newton_step(work: &Work<'_>, at: &Quadratic) -> Result<Vec<f64>> {
    let mut factor = at.hessian.clone();
    let floors: Vec<f64> = factor.diagonal().iter().map(|entry| DEPENDENT * entry.abs()).collect();
    let skipped = cholesky_skipping(work, &mut factor, &floors)?;
    let mut step: Vec<f64> = at.gradient.iter().map(|slope| -slope).collect();
    factor.solve(&mut step);
    skipped.into_iter().for_each(|index| step[index] = 0.0);
    factor.solve_transposed(&mut step);
    Ok(step)
}
