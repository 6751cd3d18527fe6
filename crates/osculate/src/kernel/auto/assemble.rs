//! From what the members learned to an embedding.

use osculate_engine::design::{Axis, Embedding, Features, Grid, LookupTable, Rows, Surfaces};
use osculate_numerics::linalg::{Lower, cholesky_skipping};
use osculate_numerics::simd::vector::{add_scaled, dot, orthonormalise, scale, sum};
use osculate_numerics::work::Work;

use super::blend::Blend;
use super::mean::centred;
use super::member::Member;
use crate::Result;
use crate::additive::{Paired, Pilot};

/// A coordinate is dropped if the others leave less than this share of the variance of the points in it.
const REPRODUCED: f64 = 2e-4;

/// The members' points side by side, so that a squared distance is the mean of theirs, and their mean share of each
/// shape. `fit` is one of the pilots' fits, and `shapes` are its centred values. It has the pilot's lookup tables at
/// the `used` positions.
pub(super) fn embedding(
    work: &Work<'_>,
    members: &[Member],
    fit: usize,
    shapes: &[f64],
    used: &[usize],
) -> Result<Embedding> {
    let pilot = &members[0].pilot;
    let count = members.len() as f64;
    let dimensions = members.iter().map(|member| member.metric.len()).sum::<usize>().max(1);
    let outputs = pilot.family.outputs();
    let stride = dimensions + outputs;
    let mut axes = vec![Axis::Constant];
    let mut lookups = Vec::new();
    let mut values = Vec::new();
    for &at in used {
        let shape = shape(pilot, shapes, at);
        let length = shape.len() / outputs * stride;
        drop(work.memory.reserve(24.0 * (values.len() + length) as f64, || "the learned coordinates".into())?);
        let mut nodes = vec![0.0; length];
        let mut first = 0;
        for Member { metric, .. } in members {
            metric.add_to_nodes(at, fit, stride, &mut nodes[first..]);
            first += metric.len();
        }
        scale(&mut nodes, count.sqrt().recip());
        let share = members.iter().map(|member| member.mean.share(at)).sum::<f64>() / count;
        for (node, shape) in nodes.chunks_exact_mut(stride).zip(shape.chunks_exact(outputs)) {
            add_scaled(&mut node[dimensions..], share, shape);
        }
        lookups.push(LookupTable { outer: None, inner: axes.len(), start: values.len() / stride });
        axes.push(pilot.grid.axes[pilot.grid.lookups[at].inner].clone());
        values.extend(nodes);
    }
    Ok(Embedding { grid: Grid::new(axes, lookups), values, dimensions, outputs, surfaces: Surfaces::default() })
}

/// The part of some values at a pilot's nodes that belongs to one lookup table.
fn shape<'v>(pilot: &Pilot, values: &'v [f64], lookup: usize) -> &'v [f64] {
    let span = pilot.grid.span(&pilot.grid.lookups[lookup]);
    &values[span.start * pilot.family.outputs()..span.end * pilot.family.outputs()]
}

/// The lookup tables that some member's metric reads, or in which one of the `fits` has a shape.
pub(super) fn used(members: &[Member], fits: &[&[f64]]) -> Vec<usize> {
    let pilot = &members[0].pilot;
    let has_shape = |at: usize| fits.iter().any(|fit| shape(pilot, fit, at).iter().any(|&value| value != 0.0));
    (1..pilot.grid.lookups.len())
        .filter(|&at| has_shape(at) || members.iter().any(|member| member.metric.reads(at)))
        .collect()
}

/// What all the members have learned, with the additive models of the whole sample.
pub(super) struct Joined {
    /// What the last kernel machine is fitted on.
    pub embedding: Embedding,
    /// The same with the scores of the blend, and what the simpler models add to its intercepts.
    pub blended: Embedding,
    pub intercepts: Vec<f64>,
}

/// `sample` has some typical rows.
pub(super) fn joined(
    work: &Work<'_>,
    (whole, paired): (&Pilot, Paired),
    members: &[Member],
    blend: Blend,
    sample: &Features<'_>,
) -> Result<Joined> {
    let shapes = centred(whole, &whole.fits[Pilot::WHOLE]).0;
    let paired_shapes = centred(whole, &paired.shapes).0;
    let used = used(members, &[&shapes, &paired_shapes]);
    let embedding = embedding(work, members, Pilot::WHOLE, &shapes, &used)?;
    let embedding = if members.len() > 1 { compressed(work, embedding, sample)? } else { embedding };

    let Embedding { dimensions, outputs, .. } = embedding;
    let mut blended = Embedding { surfaces: paired.surfaces, ..embedding.clone() };
    scale(&mut blended.surfaces.values, blend.additive);
    let of_nodes = used.iter().flat_map(|&at| shape(whole, &paired_shapes, at).chunks_exact(outputs));
    for (node, shape) in blended.values.chunks_exact_mut(dimensions + outputs).zip(of_nodes) {
        scale(&mut node[dimensions..], blend.kernel);
        add_scaled(&mut node[dimensions..], blend.additive, shape);
    }
    let mut intercepts = vec![0.0; outputs];
    add_scaled(&mut intercepts, blend.additive, shape(whole, &paired_shapes, 0));
    add_scaled(&mut intercepts, blend.constant(), &whole.null);
    Ok(Joined { embedding, blended, intercepts })
}

/// Members learn much the same coordinates, so their points lie near a space of fewer dimensions.
fn compressed(work: &Work<'_>, embedding: Embedding, sample: &Features<'_>) -> Result<Embedding> {
    let Embedding { dimensions, outputs, .. } = embedding;
    let _memory = work
        .memory
        .reserve(8.0 * (dimensions * (3 * dimensions + sample.rows)) as f64, || "the learned coordinates".into())?;
    let points = embedding.apply(Rows { features: sample.slice(0..sample.rows), ..Rows::default() }).features;
    let origin: Vec<f64> = (0..dimensions).map(|at| points.dense.get(at)).collect();
    let moves: Vec<f64> = (0..points.dense.len()).map(|at| points.dense.get(at) - origin[at % dimensions]).collect();
    let mut scatter = Lower::zeros(dimensions);
    scatter.add_outer_products(&moves);
    let floors = vec![REPRODUCED * sum(&scatter.diagonal()); dimensions];
    let skipped = cholesky_skipping(work, &mut scatter.clone(), &floors)?;
    let mut axes = Vec::new();
    for kept in (0..dimensions).filter(|at| !skipped.contains(at)) {
        orthonormalise((0..dimensions).map(|at| scatter.mirrored(at, kept)).collect(), &mut axes);
    }
    if axes.is_empty() {
        return Ok(embedding);
    }
    let mut values = Vec::new();
    for node in embedding.values.chunks_exact(dimensions + outputs) {
        values.extend(axes.iter().map(|axis| dot(axis, &node[..dimensions])));
        values.extend(&node[dimensions..]);
    }
    Ok(Embedding { values, dimensions: axes.len(), ..embedding })
}
