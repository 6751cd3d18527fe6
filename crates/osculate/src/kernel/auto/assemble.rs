//! From what the members learned to an embedding.

use osculate_engine::design::{Axis, Embedding, Features, Grid, LookupTable, Rows};
use osculate_numerics::linalg::{Lower, cholesky_skipping};
use osculate_numerics::simd::vector::{add_scaled, dot, orthonormalise, scale, sum};
use osculate_numerics::work::Work;

use super::mean::centred;
use super::member::Member;
use crate::Result;
use crate::additive::Pilot;

/// A coordinate is dropped if the others leave less than this share of the variance of the points in it.
const REPRODUCED: f64 = 2e-4;

/// The embedding of all the members, with the additive model of the whole sample.
pub(super) struct Joined {
    pub embedding: Embedding,
    /// The additive model's scores at the same nodes, and its intercepts.
    shapes: Vec<f64>,
    pub intercepts: Vec<f64>,
}

impl Joined {
    /// With the scores of the kernel machine and of the additive model in these shares.
    pub fn blended(&self, kernel: f64, additive: f64) -> Embedding {
        let mut blended = self.embedding.clone();
        let Embedding { dimensions, outputs, .. } = blended;
        for (node, shape) in
            blended.values.chunks_exact_mut(dimensions + outputs).zip(self.shapes.chunks_exact(outputs))
        {
            scale(&mut node[dimensions..], kernel);
            add_scaled(&mut node[dimensions..], additive, shape);
        }
        blended
    }
}

/// The members' points side by side, so that a squared distance is the mean of theirs, and their mean share of each
/// shape. `fit` is one of the pilots' fits, and `shapes` are its centred values. It also returns those that it uses.
pub(super) fn embedding(
    work: &Work<'_>,
    members: &[Member],
    fit: usize,
    shapes: &[f64],
) -> Result<(Embedding, Vec<f64>)> {
    let pilot = &members[0].pilot;
    let count = members.len() as f64;
    let dimensions = members.iter().map(|member| member.metric.len()).sum::<usize>().max(1);
    let outputs = pilot.family.outputs();
    let stride = dimensions + outputs;
    let mut axes = vec![Axis::Constant];
    let mut lookups = Vec::new();
    let mut values = Vec::new();
    let mut used_shapes = Vec::new();
    for (at, lookup) in pilot.grid.lookups.iter().enumerate().skip(1) {
        let span = pilot.grid.span(lookup);
        let shape = &shapes[span.start * outputs..span.end * outputs];
        if !members.iter().any(|member| member.metric.reads(at)) && shape.iter().all(|&value| value == 0.0) {
            continue;
        }
        drop(
            work.memory
                .reserve(24.0 * (values.len() + span.len() * stride) as f64, || "the learned coordinates".into())?,
        );
        let mut nodes = vec![0.0; span.len() * stride];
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
        axes.push(pilot.grid.axes[lookup.inner].clone());
        values.extend(nodes);
        used_shapes.extend(shape);
    }
    Ok((Embedding { grid: Grid::new(axes, lookups), values, dimensions, outputs }, used_shapes))
}

/// `sample` has some typical rows.
pub(super) fn joined(work: &Work<'_>, whole: &Pilot, members: &[Member], sample: &Features<'_>) -> Result<Joined> {
    let all_shapes = centred(whole, Pilot::WHOLE).0;
    let (embedding, shapes) = embedding(work, members, Pilot::WHOLE, &all_shapes)?;
    let embedding = if members.len() > 1 { compressed(work, embedding, sample)? } else { embedding };
    Ok(Joined { embedding, shapes, intercepts: all_shapes[all_shapes.len() - whole.family.outputs()..].to_vec() })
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
