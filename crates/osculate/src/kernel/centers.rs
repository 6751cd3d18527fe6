//! Choosing centres, and the kernel's width.

use std::collections::BTreeMap;

use osculate_engine::design::{Features, Function, Kernel, KernelMap, Precision};
use osculate_engine::objective::RowObjective;
use osculate_engine::precondition::jittered_factor;
use osculate_numerics::linalg::Lower;
use osculate_numerics::random::{generator, mix, uniform};
use osculate_numerics::simd::vector::dot;
use osculate_numerics::work::Work;
use rand::seq::SliceRandom;

use crate::Result;

/// Up to `count` distinct rows, from a sample drawn in proportion to weight. Neither the order of the rows nor copies
/// of them have a say among those.
pub(super) fn uniform_centers(
    work: &Work<'_>,
    rows: &RowObjective<'_>,
    count: usize,
    seed: u64,
) -> Result<Features<'static>> {
    let mut share = (1.2 * count as f64 + 50.0) / rows.sums.rows as f64;
    loop {
        let sample = rows.gather(work, if share > 0.5 { 1.0 } else { share }, seed)?;
        let weighted = (0..sample.len()).filter(|&row| sample.weight(row) > 0.0);
        let distinct: BTreeMap<u64, usize> = weighted.map(|row| (mix(seed, sample.fingerprints(row).0), row)).collect();
        let chosen: Vec<usize> = distinct.into_values().take(count).collect();
        // Repeated rows left too few, so look at more.
        if chosen.len() == count || share > 0.5 || 64.0 * sample.bytes() as f64 > work.memory.free() {
            return Ok(sample.features.take(&chosen));
        }
        share *= 4.0;
    }
}

/// `count` of the candidates, drawn by their ridge leverage against a uniform pilot set (Rudi, Calandriello,
/// Carratino and Rosasco, "On fast leverage score sampling and optimal learning").
pub(super) fn leverage_centers(
    work: &Work<'_>,
    candidates: &KernelMap,
    count: usize,
    seed: u64,
) -> Result<Features<'static>> {
    let rows = &candidates.centers;
    let mut order: Vec<usize> = (0..rows.rows).collect();
    order.shuffle(&mut generator(seed));
    let pilot = candidates.on(rows.take(&order[..count.div_ceil(2).min(rows.rows)]), Precision::Double);
    let mut gram = Lower { size: pilot.len(), values: pilot.matrix(work, &pilot.centers)? };
    let ridge = 0.1 * gram.diagonal().iter().sum::<f64>() / gram.size as f64;
    (0..gram.size).for_each(|index| gram[(index, index)] += ridge);
    let inverse = jittered_factor(work, || gram.clone(), 0.0)?.0.inverse(work)?;
    let mut priorities = Vec::new();
    let mut whitened = Vec::new();
    let metric = pilot.metric();
    for first in (0..rows.rows).step_by(1024) {
        inverse.times_rows(&pilot.matrix(work, &rows.slice(first..rows.rows.min(first + 1024)))?, &mut whitened);
        for (row, explained) in (first..).zip(whitened.chunks_exact(pilot.len())) {
            let leverage = pilot.own_value(rows.row(row).map(|(at, value)| metric[at] * value * value).sum())
                - dot(explained, explained);
            priorities.push(leverage / (1.0 - uniform(mix(seed, 1), row as u64)));
        }
    }
    order.sort_by(|&a, &b| priorities[b].total_cmp(&priorities[a]));
    order.truncate(count);
    order.sort_unstable();
    Ok(rows.take(&order))
}

/// The gamma at which the median pair of distinct rows is one length scale apart.
pub(super) fn gamma_from_data(function: &Function, scales: &[f64], rows: &Features<'_>, seed: u64) -> f64 {
    let scaled = |row: usize| rows.row(row).map(|(column, value)| (column, value / scales.get(column).unwrap_or(&1.0)));
    let pairs = (2_000_000 * rows.rows / rows.entries().max(1)).clamp(200, 2000) as u64;
    let mut sizes: Vec<f64> = (0..pairs)
        .map(|pair| {
            let [left, right] = [2 * pair, 2 * pair + 1].map(|draw| (mix(seed, draw) % rows.rows as u64) as usize);
            let mut gaps: BTreeMap<usize, f64> = scaled(left).collect();
            scaled(right)
                .filter(|_| function.is_stationary())
                .for_each(|(column, value)| *gaps.entry(column).or_default() -= value);
            gaps.values().map(|gap| if function.kernel == Kernel::Laplacian { gap.abs() } else { gap * gap }).sum()
        })
        .filter(|&size| size > 0.0)
        .collect();
    sizes.sort_by(f64::total_cmp);
    let median = sizes.get(sizes.len() / 2).copied().unwrap_or(1.0);
    if matches!(function.kernel, Kernel::Matern12 | Kernel::Matern32 | Kernel::Matern52) {
        median.sqrt().recip()
    } else {
        median.recip()
    }
}
