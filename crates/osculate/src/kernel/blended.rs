//! Centres that are not rows. Each lies among a row and its nearest neighbours, where it does about as well as the row.

use std::collections::BTreeMap;

use osculate_engine::design::{Features, Function, Kernel, KernelMap, Precision};
use osculate_numerics::matrix::Csr;
use osculate_numerics::random::{mix, uniform};
use osculate_numerics::simd::vector::{scale, sum};
use osculate_numerics::work::Work;

use super::centers::gamma_from_data;
use crate::Result;
use crate::encode::Mixture;

/// Neighbours are sought among so many rows for each centre. Among fewer, they would mostly be other centres, and the
/// mixtures would crowd together.
pub(super) const ROWS_A_CENTER: usize = 4;
const NEIGHBOURS: usize = 2;
/// Each row's weight is this much and a random number below 1, before the weights are made to sum to 1.
const LEAST_WEIGHT: f64 = 0.3;
/// The centre's own row has this much more.
const OWN_WEIGHT: f64 = 1.0;
const BLOCK_ROWS: usize = 64;

/// A centre for each of the first `count` of some distinct rows. Distances are taken after dividing by the `scales`.
pub(super) fn blended_centers(
    work: &Work<'_>,
    pool: Features<'static>,
    scales: &[f64],
    count: usize,
    seed: u64,
) -> Result<Features<'static>> {
    let mut function = Function { kernel: Kernel::Rbf, gamma: 1.0, degree: 1, coef0: 0.0, smoothness: [0.0; 2] };
    function.gamma = gamma_from_data(&function, scales, &pool, seed);
    let nearness = KernelMap::new(function, scales.to_vec(), pool, Precision::Single);
    let pool = &nearness.centers;
    let count = count.min(pool.rows);
    let mut mixtures = Vec::new();
    for first in (0..count).step_by(BLOCK_ROWS) {
        let values = nearness.matrix::<f32>(work, &pool.slice(first..count.min(first + BLOCK_ROWS)))?;
        mixtures.extend((first..).zip(values.chunks_exact(pool.rows)).map(|(row, values)| mixture(row, values, seed)));
    }
    Ok(mixed(pool, &mixtures))
}

fn mixture(row: usize, nearness: &[f32], seed: u64) -> Mixture {
    let mut nearest: Vec<(usize, f32)> = Vec::new();
    for (other, &value) in nearness.iter().enumerate() {
        if nearest.get(NEIGHBOURS - 1).is_none_or(|last| value > last.1) && other != row {
            nearest.insert(nearest.partition_point(|known| known.1 >= value), (other, value));
            nearest.truncate(NEIGHBOURS);
        }
    }
    let draw = |place: usize| LEAST_WEIGHT + uniform(mix(seed, place as u64), row as u64);
    let mut weights: Vec<f64> = (0..=nearest.len()).map(draw).collect();
    weights[0] += OWN_WEIGHT;
    let total = sum(&weights);
    scale(&mut weights, total.recip());
    [row].into_iter().chain(nearest.iter().map(|near| near.0)).zip(weights).collect()
}

fn mixed(pool: &Features<'_>, mixtures: &[Mixture]) -> Features<'static> {
    let width = pool.dense_width;
    // From the first row, so that a column on which all agree keeps its value exactly.
    let cell = |mixture: &Mixture, column: usize| {
        let value = |row: usize| pool.dense.get(row * width + column);
        let own = value(mixture[0].0);
        own + mixture.iter().map(|&(row, weight)| weight * (value(row) - own)).sum::<f64>()
    };
    let dense: Vec<f64> =
        mixtures.iter().flat_map(|mixture| (0..width).map(move |column| cell(mixture, column))).collect();
    let sparse = pool.sparse.as_ref().map(|matrix| {
        Csr::from_rows(mixtures.len(), matrix.width, |center, entries| {
            let mut sums = BTreeMap::<usize, f64>::new();
            for &(row, weight) in &mixtures[center] {
                matrix.row(row).for_each(|(column, value)| *sums.entry(column).or_default() += weight * value);
            }
            entries.extend(sums);
        })
    });
    Features::new(mixtures.len(), dense.into(), width, sparse)
}
