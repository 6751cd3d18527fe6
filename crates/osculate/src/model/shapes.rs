//! The terms of an additive model as curves, bars and surfaces, in the user's units.

use osculate_engine::design::Axis;
use serde::Serialize;

use super::{Model, Predictor};
use crate::encode::{Encoding, Position};

/// What a term adds to the score, at each of its nodes.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Shape {
    /// The term's name.
    pub name: String,
    /// One axis, or two of which the second changes fastest.
    pub axes: Vec<ShapeAxis>,
    /// For each node, a value for each output. A term that is not plain has its mean taken off.
    pub values: Vec<f64>,
    /// The standard error at each node. Empty for a softmax.
    pub errors: Vec<f64>,
}

/// The nodes along one axis: its points, and after them its levels.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ShapeAxis {
    /// The variable's name.
    pub name: String,
    /// The values of a number, between which the shape is interpolated.
    pub points: Vec<f64>,
    /// The levels of a category, "missing" and any special codes of a number, or "per unit" for a number's slope.
    pub levels: Vec<String>,
}

impl Model {
    /// The shape of each term of an additive model. A plain term has one for each of its numbers, and a surface with a
    /// `by` one for each level.
    pub fn shapes(&self) -> Vec<Shape> {
        let Predictor::Additive { grid, additive } = &self.plan.predictor else { return Vec::new() };
        let encoding = &self.encoder().encoding;
        let outputs = self.outputs();
        let mut shapes = Vec::new();
        let mut labels = vec![Default::default(); encoding.width()];
        encoding.names().for_each(|name| _ = name.feature.map(|feature| labels[feature] = (name.column, name.level)));
        let described: Vec<ShapeAxis> =
            grid.axes.iter().map(|axis| describe(encoding, &labels, &grid.axes, axis)).collect();
        for (index, (term, lookups)) in additive.terms.iter().zip(&additive.lookups).enumerate() {
            let centres = self.plan.centres.get(index * outputs..(index + 1) * outputs).filter(|_| term.strength > 0.0);
            let slices = lookups.iter().flat_map(|&lookup| {
                let (by, slices) = grid.slices(&grid.lookups[lookup]);
                slices.into_iter().enumerate().map(move |(node, slice)| (slice, by.map(|by| (by, node))))
            });
            for (ref lookup, by) in slices {
                let span = grid.span(lookup);
                let axes = lookup.outer.into_iter().chain([lookup.inner]);
                let is_slope = by.is_some() || axes.clone().any(|axis| matches!(grid.axes[axis], Axis::Slope { .. }));
                let centre = |at: usize| {
                    centres.filter(|_| !is_slope && lookups.len() == 1).map_or(0.0, |centres| centres[at % outputs])
                };
                shapes.push(Shape {
                    name: by.map_or(term.name.clone(), |(by, node)| {
                        format!("{}[{}]", term.name, described[by].levels[node])
                    }),
                    axes: axes.map(|axis| described[axis].clone()).collect(),
                    values: (span.start * outputs..span.end * outputs)
                        .map(|at| self.plan.coefficients[at] - centre(at))
                        .collect(),
                    errors: additive.uncertainty.as_ref().map_or(Vec::new(), |found| found.errors[span].to_vec()),
                });
            }
        }
        shapes
    }
}

/// `labels` has the variable and the level of each feature.
fn describe(encoding: &Encoding, labels: &[(String, Option<String>)], axes: &[Axis], axis: &Axis) -> ShapeAxis {
    let of_levels = |name: &str, levels: Vec<String>| ShapeAxis { name: name.into(), points: Vec::new(), levels };
    match axis {
        Axis::Constant => of_levels("intercept", vec![String::new()]),
        Axis::Slope { feature, .. } => {
            let (name, level) = &labels[*feature];
            of_levels(name, vec![level.clone().unwrap_or("per unit".into())])
        }
        &Axis::LinearBSpline { feature, points, stretch, .. } => {
            let position = encoding
                .inputs
                .iter()
                .zip(encoding.starts())
                .find_map(|(term, start)| term.position().filter(|_| start.0 == feature));
            let points = (0..points)
                .map(|point| position.map_or(0.0, |position| position.value(point as f64 / stretch)))
                .collect();
            ShapeAxis { points, ..of_levels(&labels[feature].0, position.map_or(Vec::new(), Position::apart)) }
        }
        Axis::Levels { features } => {
            let own = &labels[encoding.widths().0..];
            of_levels(
                &own[features[0] as usize].0,
                features.iter().map(|&at| own[at as usize].1.clone().unwrap_or_default()).collect(),
            )
        }
        Axis::Times { of, .. } => describe(encoding, labels, axes, &axes[*of]),
        Axis::Pooled { of, nodes, count } => {
            let all = describe(encoding, labels, axes, &axes[*of]);
            let mut levels = vec!["(others)".to_string(); *count];
            nodes
                .iter()
                .zip(all.levels)
                .filter(|(node, _)| **node as usize + 1 < *count)
                .for_each(|(&node, level)| levels[node as usize] = level);
            of_levels(&all.name, levels)
        }
    }
}
