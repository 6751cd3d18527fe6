//! Sums and maxima over all the labellings of one sequence.

use std::cell::Cell;
use std::ops::Range;

use osculate_numerics::random::uniform;
use osculate_numerics::simd::chain::{
    Grid, add_adjacent_products, add_best_sum, add_row, exponentiate, multiply_into, multiply_row, scale_row,
    subtract_largest, times_matrix,
};
use osculate_numerics::simd::vectorised;

use crate::Result;

/// While transition scores span less than this, whatever underflows in the scaled recursions is negligible: a
/// path that is e^-700 behind can regain only e^(2 x 250).
const SCALED_RANGE: f64 = 250.0;

/// Multiplications between two looks at whether the fit is cancelled: some milliseconds.
const WORK_BETWEEN_CHECKS: usize = 1 << 24;
/// What a token costs beside its transitions, in multiplications.
const TOKEN_WORK: usize = 1 << 10;

/// Cuts the work on a sequence into stretches, and looks between them whether the fit is cancelled. A look for each
/// sequence would not do: one sequence can be the whole corpus, and one token costs the square of the labels.
pub(super) struct Pace<'a> {
    stretch: usize,
    unchecked: Cell<usize>,
    check: &'a dyn Fn() -> Result<()>,
}

impl<'a> Pace<'a> {
    pub fn new(labels: usize, check: &'a dyn Fn() -> Result<()>) -> Self {
        let stretch = (WORK_BETWEEN_CHECKS / (labels * labels + TOKEN_WORK)).max(1);
        Self { stretch, unchecked: Cell::new(stretch), check }
    }

    /// Visits `0..tokens`, a stretch at a time.
    pub fn forwards(&self, tokens: usize, mut visit: impl FnMut(Range<usize>)) -> Result<()> {
        let mut start = 0;
        while start < tokens {
            if self.unchecked.get() >= self.stretch {
                self.unchecked.set(0);
                (self.check)()?;
            }
            let end = tokens.min(start + self.stretch);
            visit(start..end);
            self.unchecked.set(self.unchecked.get() + end - start);
            start = end;
        }
        Ok(())
    }

    /// The same from the end.
    fn backwards(&self, tokens: usize, mut visit: impl FnMut(Range<usize>)) -> Result<()> {
        self.forwards(tokens, |done| visit(tokens - done.end..tokens - done.start))
    }

    fn add_adjacent_products(&self, earlier: &Grid, later: &Grid, sums: &mut Grid) -> Result<()> {
        self.forwards(later.rows(), |rows| {
            if rows.len() == later.rows() {
                return add_adjacent_products(earlier, later, sums);
            }
            let overlapping = rows.start.saturating_sub(1)..rows.end;
            add_adjacent_products(&copy_rows(earlier, overlapping.clone()), &copy_rows(later, overlapping), sums);
        })
    }
}

fn copy_rows(grid: &Grid, rows: Range<usize>) -> Grid {
    let mut copy = Grid::zeros(rows.len(), grid.width);
    copy.all_mut().copy_from_slice(&grid.all()[rows.start * grid.width..rows.end * grid.width]);
    copy
}

/// The scores of moving from one label to the next.
#[derive(Debug)]
pub(super) struct Transitions {
    pub labels: usize,
    /// Less the largest, which changes no probability.
    pub scores: Grid,
    /// Their exponentials, a row for each earlier label.
    pub factors: Grid,
    /// The same, a row for each later label.
    pub reversed: Grid,
    pub range: f64,
}

/// A square grid with `entry(row, column)` in it.
pub(super) fn square(labels: usize, entry: impl Fn(usize, usize) -> f64) -> Grid {
    let mut grid = Grid::zeros(labels, labels);
    for row in 0..labels {
        grid[row][..labels].iter_mut().enumerate().for_each(|(column, value)| *value = entry(row, column));
    }
    grid
}

impl Transitions {
    /// `weights` has a row for each earlier label.
    pub fn new(labels: usize, weights: &[f64]) -> Self {
        let largest = weights.iter().copied().fold(f64::MIN, f64::max);
        let scores = square(labels, |from, to| weights[from * labels + to] - largest);
        let factors = square(labels, |from, to| scores[from][to].exp());
        let reversed = square(labels, |to, from| factors[from][to]);
        let range = largest - weights.iter().copied().fold(f64::MAX, f64::min);
        Self { labels, scores, factors, reversed, range }
    }

    /// Whether the scaled recursions can be trusted.
    pub fn are_moderate(&self) -> bool {
        self.range <= SCALED_RANGE
    }
}

/// The buffers of the scaled forward-backward algorithm (Rabiner, 1989), a row for each token.
pub(super) struct Lattice {
    /// The caller puts each label's score here. `forward` leaves exponentials, divided by the token's scale.
    pub states: Grid,
    /// Forward messages, which sum to 1.
    alphas: Grid,
    /// Backward messages times `states`.
    arrivals: Grid,
    pub marginals: Grid,
}

impl Lattice {
    pub fn new(labels: usize) -> Self {
        let empty = || Grid::zeros(0, labels);
        Self { states: empty(), alphas: empty(), arrivals: empty(), marginals: empty() }
    }

    pub fn reshape(&mut self, tokens: usize) {
        for grid in [&mut self.states, &mut self.alphas, &mut self.arrivals, &mut self.marginals] {
            grid.reshape(tokens);
        }
    }

    /// Makes each token's best score 0, so that later sums do not cancel. Returns the total size of what it took off.
    pub fn level_states(&mut self, labels: usize) -> f64 {
        let states = &mut self.states;
        let mut size = 0.0;
        vectorised!(simd => for token in 0..states.rows() {
            size += subtract_largest(simd, &mut states[token], labels).abs();
        });
        size
    }

    /// The score of one labelling, on the scale of `forward`. Only for use before it.
    pub fn score(&self, transitions: &Transitions, path: &[u32]) -> f64 {
        let states = path.iter().enumerate().map(|(token, &label)| self.states[token][label as usize]);
        states.chain(path.windows(2).map(|pair| transitions.scores[pair[0] as usize][pair[1] as usize])).sum()
    }

    /// The log partition function of the levelled scores.
    pub fn forward(&mut self, transitions: &Transitions) -> f64 {
        self.forward_over(0..self.states.rows(), transitions)
    }

    /// Fills in the marginals, after `forward`.
    pub fn backward(&mut self, transitions: &Transitions) {
        self.backward_over(0..self.states.rows(), transitions);
    }

    /// Both of those, in a way that can be cancelled. It adds the expected count of each transition, divided by its
    /// factor, to `counts`, and returns the log partition function.
    pub fn forward_backward(&mut self, pace: &Pace<'_>, transitions: &Transitions, counts: &mut Grid) -> Result<f64> {
        let log_partition = self.forward_at(pace, transitions)?;
        pace.backwards(self.states.rows(), |tokens| self.backward_over(tokens, transitions))?;
        pace.add_adjacent_products(&self.alphas, &self.arrivals, counts)?;
        Ok(log_partition)
    }

    /// As `forward`, in a way that can be cancelled.
    pub fn forward_at(&mut self, pace: &Pace<'_>, transitions: &Transitions) -> Result<f64> {
        let mut log_partition = 0.0;
        pace.forwards(self.states.rows(), |tokens| log_partition += self.forward_over(tokens, transitions))?;
        Ok(log_partition)
    }

    fn forward_over(&mut self, tokens: Range<usize>, transitions: &Transitions) -> f64 {
        let Self { states, alphas, .. } = self;
        // Scales are multiplied up while that is safe, to save logarithms.
        let mut log_partition = 0.0;
        let mut product = 1.0f64;
        vectorised!(simd => {
            let width = states.width;
            exponentiate(simd, &mut states.all_mut()[tokens.start * width..tokens.end * width]);
            for token in tokens.clone() {
                if token == 0 {
                    alphas[0].fill(1.0);
                } else {
                    let (before, here) = alphas.step_to(token);
                    times_matrix(simd, before, &transitions.factors, here, false);
                }
                let scale = multiply_row(simd, &mut alphas[token], 1.0, &states[token]);
                scale_row(simd, &mut alphas[token], scale.recip());
                scale_row(simd, &mut states[token], scale.recip());
                product *= scale;
                if !(1e-100..1e100).contains(&product) {
                    log_partition += std::mem::replace(&mut product, 1.0).ln();
                }
            }
        });
        log_partition + product.ln()
    }

    fn backward_over(&mut self, tokens: Range<usize>, transitions: &Transitions) {
        let Self { states, alphas, arrivals, marginals } = self;
        vectorised!(simd => for token in tokens.clone().rev() {
            let beta = &mut marginals[token];
            if token + 1 == states.rows() {
                beta.fill(1.0);
            } else {
                times_matrix(simd, &arrivals[token + 1], &transitions.reversed, beta, false);
            }
            multiply_into(simd, &mut arrivals[token], beta, &states[token]);
            multiply_row(simd, beta, 1.0, &alphas[token]);
        })
    }

    /// Draws a labelling by its probability, after `forward`. It is quickest where it agrees with `likely`.
    pub fn draw(&self, transitions: &Transitions, seed: u64, likely: &[u32], path: &mut Vec<u32>) {
        let labels = transitions.labels;
        let tokens = self.alphas.rows();
        path.resize(tokens, 0);
        for token in (0..tokens).rev() {
            let alphas = &self.alphas[token][..labels];
            let next = path.get(token + 1);
            let factors = next.map(|&next| &transitions.reversed[next as usize][..labels]);
            let chance = |label: usize| alphas[label] * factors.map_or(1.0, |factors| factors[label]);
            // The total is what the forward recursion found on its way to the next label.
            let total =
                next.map_or(1.0, |&next| self.alphas[token + 1][next as usize] / self.states[token + 1][next as usize]);
            let mut left = total * uniform(seed, token as u64);
            let is_drawn = |&label: &usize| {
                left -= chance(label);
                left < 0.0
            };
            let likeliest = || (0..labels).max_by(|&a, &b| chance(a).total_cmp(&chance(b)));
            let first = likely[token] as usize;
            let mut order = std::iter::once(first).chain((0..labels).filter(|&label| label != first));
            path[token] = order.find(is_drawn).or_else(likeliest).unwrap_or(0) as u32;
        }
    }

    /// The marginals by recursions on logarithms: slow, but right for any transitions.
    pub fn marginals_by_logarithms(&mut self, transitions: &Transitions) {
        let Self { states, alphas, arrivals, marginals } = self;
        let labels = transitions.labels;
        let tokens = states.rows();
        let scores = &transitions.scores;
        let log_sum = |term: &dyn Fn(usize) -> f64| {
            let largest = (0..labels).map(term).fold(f64::MIN, f64::max);
            largest + (0..labels).map(|label| (term(label) - largest).exp()).sum::<f64>().ln()
        };
        let level = |row: &mut [f64]| vectorised!(simd => subtract_largest(simd, row, labels));
        for token in 0..tokens {
            for to in 0..labels {
                let reach = if token == 0 { 0.0 } else { log_sum(&|from| alphas[token - 1][from] + scores[from][to]) };
                alphas[token][to] = reach + states[token][to];
            }
            level(&mut alphas[token]);
        }
        for token in (0..tokens).rev() {
            for from in 0..labels {
                let is_last = token + 1 == tokens;
                let beta = if is_last { 0.0 } else { log_sum(&|to| scores[from][to] + arrivals[token + 1][to]) };
                arrivals[token][from] = beta + states[token][from];
                marginals[token][from] = beta + alphas[token][from];
            }
            level(&mut arrivals[token]);
            let row = &mut marginals[token];
            level(row);
            row.iter_mut().for_each(|value| *value = value.exp());
            let total: f64 = row.iter().sum();
            row.iter_mut().for_each(|value| *value /= total);
        }
    }

    /// The best labelling (Viterbi), in place of `forward`. Ties go to the earlier label.
    pub fn best_path(&mut self, transitions: &Transitions) -> Vec<usize> {
        let best = &mut self.states;
        let labels = transitions.labels;
        vectorised!(simd => for token in 1..best.rows() {
            let (before, here) = best.step_to(token);
            add_best_sum(simd, before, &transitions.scores, here);
            subtract_largest(simd, here, labels);
        });
        // Finding one predecessor again is cheaper than recording them all.
        let mut path = vec![0; best.rows()];
        for token in (0..path.len()).rev() {
            let next = path.get(token + 1).copied();
            let mut highest = f64::NEG_INFINITY;
            for (label, score) in best[token][..labels].iter().enumerate() {
                let score = score + next.map_or(0.0, |next| transitions.scores[label][next]);
                if score > highest {
                    path[token] = label;
                    highest = score;
                }
            }
        }
        path
    }
}

/// The derivatives of a lattice along a direction, from which the Hessian product follows.
pub(super) struct Tangent {
    /// The caller puts the change of each label's score in its `states`. Its `marginals` come out as the changes of
    /// the marginals.
    pub changes: Lattice,
    /// The changes of the transitions' factors, and their transpose.
    factors: Grid,
    reversed: Grid,
}

impl Tangent {
    /// `direction` is laid out like the weights of `transitions`.
    pub fn new(transitions: &Transitions, direction: &[f64]) -> Self {
        let labels = transitions.labels;
        let factors = square(labels, |from, to| transitions.factors[from][to] * direction[from * labels + to]);
        Self { changes: Lattice::new(labels), reversed: square(labels, |to, from| factors[from][to]), factors }
    }

    /// Differentiates both recursions of `lattice`, and adds the derivative of its transition counts to `sums`.
    pub fn follow(
        &mut self,
        pace: &Pace<'_>,
        lattice: &Lattice,
        transitions: &Transitions,
        sums: &mut Grid,
    ) -> Result<()> {
        let Lattice { states, alphas, arrivals, marginals } = &mut self.changes;
        let tokens = states.rows();
        let mut beta = vec![0.0; states.width];
        pace.forwards(tokens, |stretch| {
            vectorised!(simd => {
                for token in stretch.clone() {
                    if token == 0 {
                        alphas[0].fill(0.0);
                    } else {
                        let (before, here) = alphas.step_to(token);
                        times_matrix(simd, before, &transitions.factors, here, false);
                        times_matrix(simd, &lattice.alphas[token - 1], &self.factors, here, true);
                    }
                    let alpha = &lattice.alphas[token];
                    let change = &mut alphas[token];
                    multiply_row(simd, change, 1.0, &lattice.states[token]);
                    add_products(change, alpha, &states[token]);
                    // The token's scale changes too, which keeps the message summing to 1.
                    let drift: f64 = change.iter().sum();
                    add_row(simd, change, -drift, alpha);
                    states[token].iter_mut().for_each(|score| *score -= drift);
                }
            })
        })?;
        pace.backwards(tokens, |stretch| {
            vectorised!(simd => {
                for token in stretch.clone().rev() {
                    let change = &mut marginals[token];
                    if token + 1 == tokens {
                        beta.fill(1.0);
                        change.fill(0.0);
                    } else {
                        times_matrix(simd, &lattice.arrivals[token + 1], &transitions.reversed, &mut beta, false);
                        times_matrix(simd, &arrivals[token + 1], &transitions.reversed, change, false);
                        times_matrix(simd, &lattice.arrivals[token + 1], &self.reversed, change, true);
                    }
                    multiply_into(simd, &mut arrivals[token], change, &lattice.states[token]);
                    add_products(&mut arrivals[token], &lattice.arrivals[token], &states[token]);
                    multiply_row(simd, change, 1.0, &lattice.alphas[token]);
                    add_products(change, &alphas[token], &beta);
                }
            })
        })?;
        pace.add_adjacent_products(alphas, &lattice.arrivals, sums)?;
        pace.add_adjacent_products(&lattice.alphas, arrivals, sums)
    }
}

#[inline(always)]
fn add_products(sums: &mut [f64], left: &[f64], right: &[f64]) {
    sums.iter_mut().zip(left).zip(right).for_each(|((sum, left), right)| *sum += left * right);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    const LABELS: usize = 5;
    const TOKENS: usize = 23;

    /// Every number that a Hessian product takes from one sequence.
    fn sweep(stretch: usize, check: &dyn Fn() -> Result<()>) -> Result<Vec<f64>> {
        let pace = Pace { stretch, unchecked: Cell::new(0), check };
        let wavy = |count: usize, speed: f64| (0..count).map(|at| (speed * at as f64).sin()).collect::<Vec<_>>();
        let transitions = Transitions::new(LABELS, &wavy(LABELS * LABELS, 1.0));
        let mut lattice = Lattice::new(LABELS);
        let mut tangent = Tangent::new(&transitions, &wavy(LABELS * LABELS, 2.0));
        for (lattice, speed) in [(&mut lattice, 3.0), (&mut tangent.changes, 4.0)] {
            lattice.reshape(TOKENS);
            for (token, scores) in wavy(TOKENS * LABELS, speed).chunks(LABELS).enumerate() {
                lattice.states[token][..LABELS].copy_from_slice(scores);
            }
        }
        lattice.level_states(LABELS);
        let mut counts = Grid::zeros(LABELS, LABELS);
        let mut changes = Grid::zeros(LABELS, LABELS);
        let log_partition = lattice.forward_backward(&pace, &transitions, &mut counts)?;
        tangent.follow(&pace, &lattice, &transitions, &mut changes)?;
        Ok([&[log_partition], counts.all(), changes.all(), lattice.marginals.all(), tangent.changes.marginals.all()]
            .concat())
    }

    #[test]
    fn stretches_give_the_sums_of_the_whole_sequence() {
        let whole = sweep(TOKENS, &|| Ok(())).unwrap();
        for stretch in [1, 2, 7, TOKENS - 1] {
            for (cut, whole) in sweep(stretch, &|| Ok(())).unwrap().iter().zip(&whole) {
                assert!((cut - whole).abs() < 1e-12, "{stretch}: {cut} is not {whole}");
            }
        }
    }

    #[test]
    fn one_sequence_can_be_cancelled_at_any_token_of_any_sweep() {
        const SWEEPS: usize = 7;
        for last in 1..SWEEPS * TOKENS {
            let looks = Cell::new(0);
            let check = || if looks.replace(looks.get() + 1) + 1 < last { Ok(()) } else { Err(Error::Cancelled) };
            assert!(matches!(sweep(1, &check), Err(Error::Cancelled)));
            assert_eq!(looks.get(), last);
        }
        assert_eq!(Pace::new(super::super::features::MOST_LABELS, &|| Ok(())).stretch, 1);
    }
}
