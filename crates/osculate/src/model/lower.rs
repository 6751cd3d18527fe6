//! The prediction plan as a graph, up to the scores.

use std::borrow::Cow;

use osculate_engine::design::{Axis, Embedding, Grid, KernelMap, LookupTable, Surfaces};

use super::{Model, PredictionPlan, Predictor};
use crate::capabilities::Feature;
use crate::encode::{Entry, Lowered};
use crate::graph::Relation::{Below, Equal};
use crate::graph::{Binary, Blend, Curve, Graph, Id, Input, Machine, Node, Unary};
use crate::{ColumnRole, Error, Result};

/// The input that stands for offsets that were given beside the table.
const OFFSET: &str = "offset";

pub(crate) struct Scoring {
    pub graph: Graph,
    /// One for each output, with any offset.
    pub scores: Vec<Id>,
    /// It is NaN where it would be negative.
    pub exposure: Option<Id>,
}

/// A weighted value in a sum.
type Part = (f64, Id);

impl Model {
    /// The raw columns that prediction needs.
    pub(crate) fn inputs(&self) -> Vec<Input> {
        let of_matrix = (0..self.matrix_width().unwrap_or(0)).map(|index| (format!("x{index}"), ColumnRole::Number));
        let mut seen = std::collections::HashSet::new();
        let named = self.columns().into_iter().filter(|column| column.1.is_needed());
        let named = named.filter(|column| seen.insert(column.0)).map(|(name, role)| (name.to_owned(), role));
        let mut inputs: Vec<Input> = of_matrix.chain(named).map(|(name, role)| Input { name, role }).collect();
        if self.encoder().response.needs_offsets {
            let mut name = OFFSET.to_owned();
            while inputs.iter().any(|input| input.name.eq_ignore_ascii_case(&name)) {
                name.push('_');
            }
            inputs.push(Input { name, role: ColumnRole::Offset });
        }
        inputs
    }

    pub(crate) fn scoring(&self, missing_values: &[String]) -> Result<Scoring> {
        self.require(Feature::Export)?;
        if let Cow::Owned(wider) = self.with_unseen_levels() {
            return wider.scoring(missing_values);
        }
        let plan = &self.plan;
        let response = &self.encoder().response;
        let mut graph = Graph::new(self.inputs(), &[&plan.encoder.encoding.missing_values, missing_values].concat());
        let features = plan.encoder.encoding.lower(&mut graph)?;
        let mut parts = plan.parts(&mut graph, &features)?;
        let given = response.needs_offsets.then(|| Ok(graph.inputs.len() - 1));
        for input in
            given.into_iter().chain(response.sides.offset.iter().map(|name| graph.input(name))).collect::<Vec<_>>()
        {
            let offset = graph.number(input?)?;
            let offset = graph.finite(offset);
            parts.iter_mut().for_each(|parts| parts.push((1.0, offset)));
        }
        for variable in &response.sides.derived_offsets {
            let offset = variable.value.lower(&mut graph)?.value;
            parts.iter_mut().for_each(|parts| parts.push((1.0, offset)));
        }
        let scores = self
            .intercepts()
            .iter()
            .zip(parts)
            .map(|(&intercept, parts)| {
                let score = graph.sum(intercept, parts);
                graph.finite(score)
            })
            .collect();
        let mut exposure = None;
        if let Some(name) = &response.sides.exposure {
            let cell = graph.number(graph.input(name)?)?;
            let cell = graph.finite(cell);
            let zero = graph.constant(0.0);
            let missing = graph.missing();
            exposure = Some(graph.choose((cell, Below, zero), missing, cell));
        }
        Ok(Scoring { graph, scores, exposure })
    }
}

impl PredictionPlan {
    /// For each output, what is added to its intercept.
    fn parts(&self, graph: &mut Graph, features: &Lowered) -> Result<Vec<Vec<Part>>> {
        let outputs = self.outputs();
        let weight_of = |output: usize| move |feature: usize| self.coefficients[feature * outputs + output];
        Ok(match &self.predictor {
            Predictor::Linear => (0..outputs).map(|output| linear(graph, features, &weight_of(output))).collect(),
            Predictor::Additive { grid, .. } => {
                let places = places(graph, features, grid)?;
                let of_output = |output: usize| {
                    let weight = weight_of(output);
                    let read = |lookup: &LookupTable| match read_curve(graph, features, (grid, lookup), &weight) {
                        Some(curve) => vec![(1.0, curve)],
                        None => read_tile(graph, (grid, lookup), &places, &weight),
                    };
                    grid.term_lookups().flat_map(read).collect()
                };
                (0..outputs).map(of_output).collect()
            }
            Predictor::Kernel(map) => {
                let coordinates = written_out(graph, features, map.centers.width());
                self.kernel_parts(graph, map, coordinates, &[])
            }
            Predictor::LearnedKernel { embedding, map, .. } => {
                let (coordinates, additions) = embedded(graph, features, embedding)?;
                let mut parts = self.kernel_parts(graph, map, coordinates, &additions);
                let Surfaces { grid, values } = &embedding.surfaces;
                let places = places(graph, features, grid)?;
                for (output, parts) in parts.iter_mut().enumerate() {
                    let value = |node: usize| values[node * outputs + output];
                    parts.extend(
                        grid.lookups.iter().flat_map(|lookup| read_tile(graph, (grid, lookup), &places, &value)),
                    );
                }
                parts
            }
        })
    }

    /// `additions` is empty, or has one more part for each output.
    fn kernel_parts(
        &self,
        graph: &mut Graph,
        map: &KernelMap,
        coordinates: Vec<Id>,
        additions: &[Id],
    ) -> Vec<Vec<Part>> {
        let machine = machine(graph, coordinates, map, &self.coefficients[..self.coefficients.len() - self.outputs()]);
        let of_output = |output: usize| {
            let own = graph.add(Node::Output(machine, output));
            [own].iter().chain(additions.get(output)).map(|&part| (1.0, part)).collect()
        };
        (0..self.outputs()).map(of_output).collect()
    }
}

fn linear(graph: &mut Graph, features: &Lowered, weight: &dyn Fn(usize) -> f64) -> Vec<Part> {
    let mut parts: Vec<Part> = features.dense.iter().enumerate().map(|(feature, &id)| (weight(feature), id)).collect();
    for Entry { code, features: own, value } in &features.sparse {
        let table = own.iter().map(|feature| feature.map_or(0.0, |feature| weight(features.dense.len() + feature)));
        let effect = graph.lookup(*code, table.collect());
        parts.push((1.0, graph.times(effect, *value)));
    }
    parts
}

/// A row's learned coordinates, and what its columns add to each score.
fn embedded(graph: &mut Graph, features: &Lowered, embedding: &Embedding) -> Result<(Vec<Id>, Vec<Id>)> {
    let grid = &embedding.grid;
    let width = embedding.stride();
    let mut picks = Vec::new();
    let places = places(graph, features, grid)?;
    for lookup in &grid.lookups {
        let AxisPosition { code, nodes, weight, share } = &places[lookup.inner];
        // One more row, of zeros, stands for a level that has no node.
        let rows = nodes.iter().map(|node| node.map_or(grid.nodes(), |node| lookup.start + node) as f64);
        let row = graph.lookup(*code, rows.collect());
        match *share {
            Some(share) => picks.extend([(row, graph.line(1.0, -1.0, share)), (graph.line(1.0, 1.0, row), share)]),
            None => picks.push((row, *weight)),
        }
    }
    let table = [&embedding.values[..], &vec![0.0; width]].concat();
    let blend = graph.add(Node::Blend(Box::new(Blend { picks, table, width })));
    let mut coordinates: Vec<Id> = (0..width).map(|at| graph.add(Node::Output(blend, at))).collect();
    let additions = coordinates.split_off(embedding.dimensions);
    Ok((coordinates, additions))
}

/// Every feature of a row, the sparse ones too.
fn written_out(graph: &mut Graph, features: &Lowered, width: usize) -> Vec<Id> {
    let mut values = features.dense.clone();
    values.resize(width, graph.constant(0.0));
    for Entry { code, features: own, value } in &features.sparse {
        for (level, feature) in own.iter().enumerate().filter_map(|(level, feature)| Some((level, (*feature)?))) {
            let level = graph.constant(level as f64);
            let zero = graph.constant(0.0);
            values[features.dense.len() + feature] = graph.choose((*code, Equal, level), *value, zero);
        }
    }
    values
}

fn machine(graph: &mut Graph, values: Vec<Id>, kernel: &KernelMap, weights: &[f64]) -> Id {
    let count = kernel.len();
    let width = kernel.centers.width();
    let mut centers = vec![0.0; count * width];
    (0..count)
        .for_each(|row| kernel.centers.row(row).for_each(|(column, value)| centers[row * width + column] = value));
    let coordinate = |(column, value): (usize, Id)| {
        let mut cells: Vec<f64> = centers[column..].iter().step_by(width).copied().collect();
        let median = *cells.select_nth_unstable_by(count / 2, f64::total_cmp).1;
        let origin = if kernel.function.is_stationary() { median } else { 0.0 };
        let scale = kernel.scales.get(column).copied().unwrap_or(1.0);
        centers[column..].iter_mut().step_by(width).for_each(|cell| *cell = (*cell - origin) / scale);
        let moved = graph.with_constant(value, Binary::Subtract, origin);
        graph.with_constant(moved, Binary::Divide, scale)
    };
    let coordinates = values.into_iter().enumerate().map(coordinate).collect();
    let function = kernel.function;
    let outputs = weights.len() / count;
    graph.add(Node::Machine(Box::new(Machine { function, coordinates, centers, weights: weights.into(), outputs })))
}

/// Where a row is along an axis.
#[derive(Clone)]
struct AxisPosition {
    code: Id,
    /// The node at each code.
    nodes: Vec<Option<usize>>,
    /// What the node's value is multiplied by, and for a hat, what the rise from there to the next is.
    weight: Id,
    share: Option<Id>,
}

impl AxisPosition {
    fn single(graph: &mut Graph, weight: Id) -> Self {
        Self { code: graph.constant(0.0), nodes: vec![Some(0)], weight, share: None }
    }

    /// The same, with no more codes than it needs.
    fn compact(&self, graph: &mut Graph, count: usize) -> Self {
        if self.nodes.len() <= count + 1 {
            return self.clone();
        }
        let code = graph.lookup(self.code, self.nodes.iter().map(|node| node.unwrap_or(count) as f64).collect());
        Self { code, nodes: (0..count).map(Some).chain([None]).collect(), ..*self }
    }

    /// Each multiplier, with the nodes that it multiplies: how far on they are, and their signs.
    fn stencils(&self) -> impl Iterator<Item = (Id, &'static [(usize, f64)])> + use<> {
        [(self.weight, &[(0, 1.0)][..])].into_iter().chain(self.share.map(|share| (share, &[(1, 1.0), (0, -1.0)][..])))
    }
}

fn places(graph: &mut Graph, features: &Lowered, grid: &Grid) -> Result<Vec<AxisPosition>> {
    let mut places = Vec::<AxisPosition>::new();
    let one = graph.constant(1.0);
    for axis in &grid.axes {
        places.push(match axis {
            Axis::Constant => AxisPosition::single(graph, one),
            &Axis::Slope { feature, shift } => {
                let weight = graph.with_constant(features.dense[feature], Binary::Subtract, shift);
                AxisPosition::single(graph, weight)
            }
            &Axis::LinearBSpline { feature, points, stretch, apart, inset } => {
                hats(graph, features.dense[feature], (points, stretch, apart), inset)
            }
            Axis::Levels { features: own } => {
                let nodes: std::collections::HashMap<usize, usize> =
                    own.iter().map(|&at| at as usize).zip(0..).collect();
                let node = |feature: &Option<usize>| nodes.get(feature.as_ref()?).copied();
                let mut entries =
                    features.sparse.iter().filter(|entry| entry.features.iter().any(|at| node(at).is_some()));
                let (Some(entry), None) = (entries.next(), entries.next()) else {
                    return Err(Error::Model("an axis of levels that several terms share cannot be exported".into()));
                };
                AxisPosition {
                    code: entry.code,
                    nodes: entry.features.iter().map(node).collect(),
                    weight: entry.value,
                    share: None,
                }
            }
            &Axis::Times { of, by, .. } => {
                let (width, own) = (grid.axes[of].nodes(), places[of].compact(graph, grid.axes[of].nodes()));
                let by = places[by].compact(graph, grid.axes[by].nodes());
                let with = |outer: &Option<usize>| {
                    own.nodes.iter().map(|&node| Some((*outer)? * width + node?)).collect::<Vec<_>>()
                };
                AxisPosition {
                    code: graph.sum(0.0, [(own.nodes.len() as f64, by.code), (1.0, own.code)]),
                    nodes: by.nodes.iter().flat_map(with).collect(),
                    weight: graph.times(own.weight, by.weight),
                    share: own.share.map(|share| graph.times(share, by.weight)),
                }
            }
            Axis::Pooled { of, nodes, .. } => {
                let nodes = places[*of].nodes.iter().map(|node| node.map(|node| nodes[node] as usize)).collect();
                AxisPosition { nodes, ..places[*of] }
            }
        });
    }
    Ok(places)
}

fn hats(graph: &mut Graph, position: Id, (points, stretch, apart): (usize, f64, usize), inset: f64) -> AxisPosition {
    let [zero, one, last, beyond] = [0, 1, points - 2, points - 1].map(|count| graph.constant(count as f64));
    let moved = graph.with_constant(position, Binary::Subtract, inset);
    let mut spot = graph.with_constant(moved, Binary::Multiply, stretch);
    if inset > 0.0 {
        spot = graph.choose((spot, Below, zero), zero, spot);
        spot = graph.least(spot, beyond);
    }
    // That of a missing cell is negative, and must not become an index.
    let size = graph.apply(Unary::Abs, spot);
    let whole = graph.apply(Unary::Floor, size);
    let mut code = graph.least(whole, last);
    let mut share = graph.combine(spot, Binary::Subtract, code);
    if apart > 0 {
        let before = if apart == 1 { beyond } else { graph.line((points - 2) as f64, -1.0, position) };
        [code, share] = [(before, code), (one, share)].map(|(yes, no)| graph.choose((position, Below, zero), yes, no));
    }
    AxisPosition { code, nodes: (0..points - 1 + apart).map(Some).collect(), weight: one, share: Some(share) }
}

/// A table that has a node at each knot of a number is a curve in that number, which takes fewer steps.
fn read_curve(
    graph: &mut Graph,
    features: &Lowered,
    (grid, lookup): (&Grid, &LookupTable),
    value: &dyn Fn(usize) -> f64,
) -> Option<Id> {
    let (None, &Axis::LinearBSpline { feature, points, stretch: 1.0, apart, inset: 0.0 }) =
        (lookup.outer, &grid.axes[lookup.inner])
    else {
        return None;
    };
    let values: Vec<f64> = grid.span(lookup).map(value).collect();
    let (position, filling) = match graph.nodes[features.dense[feature]] {
        Node::IfMissing { of, yes, no } => (no, Some((of, graph.as_constant(yes)?))),
        _ => (features.dense[feature], None),
    };
    let Node::Curve(number, Curve { knots, .. }) = &graph.nodes[position] else { return None };
    let curve = (knots.len() == points).then(|| Node::Curve(*number, Curve::through(knots, &values, [0.0; 2])))?;
    let curve = graph.add(curve);
    let Some((cell, fill)) = filling else { return Some(curve) };
    let places: Vec<f64> = (0..points).map(|place| place as f64).collect();
    let filled =
        if fill < 0.0 && apart > 0 { values[points] } else { Curve::through(&places, &values, [0.0; 2]).at(fill) };
    let filled = graph.constant(filled);
    Some(graph.if_missing(cell, filled, curve))
}

fn read_tile(
    graph: &mut Graph,
    (grid, lookup): (&Grid, &LookupTable),
    places: &[AxisPosition],
    value: &dyn Fn(usize) -> f64,
) -> Vec<Part> {
    let one = graph.constant(1.0);
    let width = grid.axes[lookup.inner].nodes();
    let (outer, inner) = match lookup.outer {
        Some(outer) => {
            (places[outer].compact(graph, grid.axes[outer].nodes()), places[lookup.inner].compact(graph, width))
        }
        None => (AxisPosition::single(graph, one), places[lookup.inner].clone()),
    };
    let code = graph.sum(0.0, [(inner.nodes.len() as f64, outer.code), (1.0, inner.code)]);
    let mut parts = Vec::new();
    for ((tall, rows), (wide, columns)) in
        outer.stencils().flat_map(|down| inner.stencils().map(move |across| (down, across)))
    {
        let entry = |row: Option<usize>, column: Option<usize>| {
            let corner = |(down, sign): (usize, f64), (across, other): (usize, f64)| {
                Some(sign * other * value(lookup.start + (row? + down) * width + column? + across))
            };
            rows.iter()
                .flat_map(|&down| columns.iter().filter_map(move |&across| corner(down, across)))
                .fold(0.0, |a, b| a + b)
        };
        let table = outer.nodes.iter().flat_map(|&row| inner.nodes.iter().map(move |&column| entry(row, column)));
        let effect = graph.lookup(code, table.collect());
        let weight = graph.times(tall, wide);
        parts.push(
            graph.as_constant(effect).map_or_else(|| (1.0, graph.times(effect, weight)), |effect| (effect, weight)),
        );
    }
    parts
}
