//! What preconditions a CRF: the variance of each feature, and the covariances of those that vary most.

use std::ops::Range;

use osculate_engine::objective::{Diagonal, Matrices, Objective, Point, Request};
use osculate_numerics::simd::vector::sum;
use osculate_numerics::work::Work;

use super::block::Block;
use super::{ChainObjective, LEAST_WEIGHT, Sums};
use crate::Result;
use crate::crf::lattice::{Lattice, Pace};

/// Attributes that fire together have far less curvature jointly than their diagonal entries suggest, and count by
/// these powers: alone, and beside a block that has the most frequent.
const TEMPERING: [f64; 2] = [0.25, 0.5];
/// A rough ratio of the variance of a transition's count to its mean.
const TRANSITION_VARIANCE: f64 = 0.1;
/// While two labellings would differ at more than this share of the tokens, a block is dear and soon out of date.
const MOST_DISAGREEMENT: f64 = 0.3;
/// A block has the root of this share of a pass's cycles as its side, which makes a solve a tenth of a pass.
const BLOCK_SHARE: f64 = 1.0 / 64.0;
const LEAST_BLOCK_SIZE: usize = 16;
const MOST_BLOCK_SIZE: usize = 3000;
/// Differing tokens that are drawn for each feature of the block, and the most pairs of labellings of a sequence.
const DRAWS_A_FEATURE: f64 = 24.0;
const MOST_PAIRS: f64 = 12.0;
/// The rare features of the same tokens can undo most of what a step does to the frequent ones. About this share of
/// the block's curvature is left once they are eliminated.
const LEFT_BY_RARE: f64 = 0.1;
/// A feature that the draws missed keeps the first share of its variance, and any feature has the second added.
const LEAST_DRAWN: f64 = 0.25;
const SHRINKAGE: f64 = 1e-4;

impl ChainObjective<'_> {
    pub(super) fn curvature(&self, work: &Work<'_>, at: &Point) -> Result<Diagonal> {
        // As if tokens were independent.
        let add_variances = |pace: &Pace<'_>, tokens: Range<usize>, lattice: &mut Lattice, sums: &mut Sums| {
            lattice.marginals.all_mut().iter_mut().for_each(|marginal| *marginal *= 1.0 - *marginal);
            sums.expected_disagreements += sum(lattice.marginals.all());
            self.states.add_slopes(pace, tokens, &lattice.marginals, (sums.weight, true), &mut sums.states)
        };
        let totals = self.pass(work, &at.coefficients, &self.transitions(&at.coefficients), || add_variances)?;
        let mut entries = totals.weights;
        let mut units = vec![1.0; self.features.len()];
        let transitions = entries[self.features.state_labels.len()..].iter_mut().zip(totals.counts);
        transitions.for_each(|(entry, count)| *entry = TRANSITION_VARIANCE * count);
        for (attribute, [sizes, squares]) in self.moments.iter().enumerate().filter(|entry| entry.1[1] > 0.0) {
            units[self.features.of(attribute)].fill((squares / sizes).powi(2));
        }
        let block = self.block(work, at, (&entries, &units), totals.expected_disagreements)?;
        let is_beside_block = block.is_some();
        work.map_stretches(&mut entries, 1, |stretch, entries| {
            let pairs = entries.iter_mut().zip(&units[stretch]);
            pairs.for_each(|(entry, &unit)| *entry = self.tempered(*entry, unit, is_beside_block));
        });
        Ok(Diagonal { entries, center: Vec::new(), block })
    }

    /// Attributes overlap: a pair of words implies each word. Moving weight between them meets only the penalty,
    /// and the plain diagonal, which is huge for a frequent attribute, would all but freeze such moves. So
    /// curvature above the ridge's counts by a power below 1. `unit` is the attribute's typical squared value, which
    /// counts in full.
    fn tempered(&self, curvature: f64, unit: f64, is_beside_block: bool) -> f64 {
        let knee = self.ridge.max(unit * self.ridge.max(1e-2));
        knee * ((1.0 + curvature.max(0.0) / knee).powf(TEMPERING[usize::from(is_beside_block)]) - 1.0) + 1e-9 * unit
    }

    /// `expected_disagreements` is the number of tokens at which two labellings are expected to differ.
    fn block(
        &self,
        work: &Work<'_>,
        at: &Point,
        (variances, units): (&[f64], &[f64]),
        expected_disagreements: f64,
    ) -> Result<Option<Matrices>> {
        let shape = self.shape();
        let parts = self.parts(work);
        // Each token drawn costs the square of its attributes.
        let affordable = shape.pass_cycles / shape.entries.max(1.0).powi(2) / DRAWS_A_FEATURE;
        let room = (0.5 * work.memory.free() / (8 * (parts + 3)) as f64).sqrt();
        // Under an L1 term, only the coefficients in use move together.
        let moves = |&feature: &usize| variances[feature] > 0.0 && (!self.has_l1 || at.coefficients[feature] != 0.0);
        let mut ranked: Vec<(f64, u32)> = (0..variances.len())
            .filter(moves)
            .map(|feature| (variances[feature] / units[feature], feature as u32))
            .collect();
        let size = ((BLOCK_SHARE * shape.pass_cycles).sqrt().min(affordable).min(room) as usize).min(ranked.len());
        if size < LEAST_BLOCK_SIZE || !(expected_disagreements < MOST_DISAGREEMENT * shape.rows as f64) {
            return Ok(None);
        }
        let size = size.min(MOST_BLOCK_SIZE);
        ranked.select_nth_unstable_by(size - 1, |a, b| b.0.total_cmp(&a.0));
        let mut columns: Vec<u32> = ranked[..size].iter().map(|feature| feature.1).collect();
        columns.sort_unstable();

        let block = Block::new(self.data, self.features, columns);
        let rate = (DRAWS_A_FEATURE * size as f64 / expected_disagreements).min(MOST_PAIRS);
        let labels = self.features.labels();
        let transitions = self.transitions(&at.coefficients);
        let weights = self.states.spread(&at.coefficients);
        let mut sums = work.split(parts, |part| {
            let mut lattice = Lattice::new(labels);
            let mut sampler = block.sampler();
            let check = || part.check();
            let pace = Pace::new(labels, &check);
            for sequence in self.data.share(part.index, part.count) {
                let tokens = self.data.tokens_of(sequence);
                let weight = self.data.weight(sequence);
                if weight >= LEAST_WEIGHT {
                    lattice.reshape(tokens.len());
                    self.states.score(&pace, tokens.clone(), &weights, &mut lattice.states)?;
                    lattice.level_states(labels);
                    lattice.forward_at(&pace, &transitions)?;
                    sampler.add(&pace, (&lattice, &transitions), tokens, LEFT_BY_RARE * weight, rate)?;
                }
            }
            Ok(sampler.sum)
        })?;
        work.add_passes(1.0);
        let mut total = sums.remove(0);
        sums.iter().for_each(|more| total.add(more));
        for (place, &feature) in block.columns.iter().enumerate() {
            let entry = &mut total[(place, place)];
            let variance = LEFT_BY_RARE * variances[feature as usize];
            *entry = entry.max(LEAST_DRAWN * variance) + SHRINKAGE * variance;
        }
        let request = Request { columns: Some(block.columns), ..Request::exact() };
        Ok(Some(Matrices { request, ..Matrices::plain(total) }))
    }
}
