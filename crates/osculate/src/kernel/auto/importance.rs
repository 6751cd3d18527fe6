//! How much each column matters: the mean square by which scores move when it is taken from another row.

use std::sync::Arc;

use osculate_engine::design::{Design, Embedding, Features, KernelMap, Places, Rows, Source, View};
use osculate_engine::pass::Scores;
use osculate_numerics::simd::vector::{add_scaled, scale, sum};
use osculate_numerics::work::Work;

use crate::Result;
use crate::encode::Encoding;

/// The rows that are scored, for all the columns together.
const SCORED_ROWS: usize = 20_000;
pub(super) const ROWS: std::ops::RangeInclusive<usize> = 50..=1000;

/// A share for each input of the encoding. `sample` is in a random order, and `coefficients` are those of the centres.
pub(in crate::kernel) fn importances(
    work: &Work<'_>,
    (encoding, embedding): (&Encoding, &Embedding),
    kernel: Arc<KernelMap>,
    coefficients: &[f64],
    sample: &Features<'_>,
) -> Result<Vec<f64>> {
    let Embedding { grid, dimensions, outputs, .. } = embedding;
    let rows = (SCORED_ROWS / grid.lookups.len().max(1)).clamp(*ROWS.start(), *ROWS.end()).min(sample.rows);
    let stride = embedding.stride();
    let mut places = Places::default();
    grid.locate(&sample.slice(0..rows), &mut places);
    let view = View::of(Design::Kernel(kernel));
    let score = |sums: &[f64]| -> Result<Vec<f64>> {
        let points: Vec<f64> = sums.chunks_exact(stride).flat_map(|row| &row[..*dimensions]).copied().collect();
        let source =
            Source::Memory(Rows { features: Features::new(rows, points.into(), *dimensions, None), ..Rows::default() });
        let mut scores = source.sweep(work, &view, &Scores { coefficients, outputs: *outputs })?.0.0;
        let additive = sums.chunks_exact(stride).flat_map(|row| &row[*dimensions..]);
        scores.iter_mut().zip(additive).for_each(|(score, more)| *score += more);
        Ok(scores)
    };
    let mut whole = vec![0.0; rows * stride];
    grid.lookups.iter().for_each(|lookup| embedding.add_lookup(lookup, &places, &mut whole));
    let before = score(&whole)?;
    let mut shares = vec![0.0; encoding.inputs.len()];
    for lookup in &grid.lookups {
        let mut part = vec![0.0; rows * stride];
        let mut swapped = whole.clone();
        embedding.add_lookup(lookup, &places, &mut part);
        add_scaled(&mut swapped, -1.0, &part);
        part.rotate_left(stride);
        add_scaled(&mut swapped, 1.0, &part);
        let squares = score(&swapped)?.into_iter().zip(&before).map(|(after, before)| (after - before).powi(2));
        if let Some(input) = encoding.input_on(grid, lookup.inner) {
            shares[input] = squares.sum();
        }
    }
    let total = sum(&shares);
    scale(&mut shares, if total.is_normal() { total.recip() } else { 0.0 });
    Ok(shares)
}
