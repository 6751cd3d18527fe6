//! The coefficients of an additive model, and the values that they give the nodes of its grid.

use std::ops::Range;
use std::sync::Arc;

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use osculate_numerics::simd::vector::largest_magnitude;
use serde::{Deserialize, Serialize};

use super::{Axis, Grid, LookupTable};

/// Functions of one variable, by their values at the nodes of an axis.
#[derive(Clone, Debug)]
pub struct Margin {
    pub nodes: usize,
    /// One function after another. `None` for a function at each node.
    pub functions: Option<Arc<[f64]>>,
}

impl Margin {
    pub fn len(&self) -> usize {
        self.functions.as_ref().map_or(self.nodes, |functions| functions.len() / self.nodes.max(1))
    }

    /// The largest size of each function.
    fn largest(&self) -> Vec<f64> {
        match &self.functions {
            Some(functions) => functions.chunks_exact(self.nodes.max(1)).map(largest_magnitude).collect(),
            None => vec![1.0; self.nodes],
        }
    }

    fn squared(&self) -> Self {
        let functions = self.functions.as_ref().map(|functions| functions.iter().map(|value| value * value).collect());
        Self { nodes: self.nodes, functions }
    }

    /// How many things `map` reads, and how many it writes.
    fn ends(&self, way: Way) -> (usize, usize) {
        if way == Way::ToNodes { (self.len(), self.nodes) } else { (self.nodes, self.len()) }
    }

    fn map(&self, way: Way, from: &[f64], height: usize, to: &mut [f64]) {
        let Some(functions) = &self.functions else { return to.copy_from_slice(from) };
        let functions = MatRef::from_column_major_slice(functions, self.nodes, self.len());
        let map = if way == Way::ToNodes { functions.transpose() } else { functions };
        let to = MatMut::from_column_major_slice_mut(to, height, map.ncols());
        matmul(to, Accum::Replace, MatRef::from_column_major_slice(from, height, map.nrows()), map, 1.0, Par::Seq);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    ToNodes,
    ToCoefficients,
}

/// The basis of one lookup table: the Kronecker product of two margins, along its outer and inner axes.
#[derive(Clone, Debug)]
pub struct TensorBasis {
    pub outer_axis: Option<usize>,
    pub inner_axis: usize,
    pub outer: Margin,
    pub inner: Margin,
}

impl TensorBasis {
    pub fn len(&self) -> usize {
        self.outer.len() * self.inner.len()
    }

    pub fn nodes(&self) -> usize {
        self.outer.nodes * self.inner.nodes
    }

    /// Whether each coefficient is the value of one node.
    pub fn is_identity(&self) -> bool {
        self.outer.functions.is_none() && self.inner.functions.is_none()
    }

    /// From coefficients to nodes. Each has `height` numbers side by side.
    pub fn lift(&self, coefficients: &[f64], height: usize, values: &mut [f64]) {
        self.map(Way::ToNodes, coefficients, height, values);
    }

    /// The transpose of `lift`.
    pub fn project(&self, values: &[f64], height: usize, coefficients: &mut [f64]) {
        self.map(Way::ToCoefficients, values, height, coefficients);
    }

    /// The variances at the nodes, given independent ones of the coefficients.
    pub fn lift_variances(&self, variances: &[f64], at_nodes: &mut [f64]) {
        Self { outer: self.outer.squared(), inner: self.inner.squared(), ..*self }.lift(variances, 1, at_nodes);
    }

    /// The largest value that each coefficient gives any node.
    pub fn largest(&self) -> Vec<f64> {
        let inner = self.inner.largest();
        self.outer.largest().into_iter().flat_map(|outer| inner.iter().map(move |inner| outer * inner)).collect()
    }

    fn map(&self, way: Way, from: &[f64], height: usize, to: &mut [f64]) {
        if from.is_empty() || to.is_empty() {
            return to.fill(0.0);
        }
        let (inner_from, inner_to) = self.inner.ends(way);
        let mut between = Vec::new();
        if self.outer.functions.is_some() {
            between.resize(height * inner_from * self.outer.ends(way).1, 0.0);
            self.outer.map(way, from, height * inner_from, &mut between);
        }
        let from = if between.is_empty() { from } else { &between };
        for (from, to) in from.chunks_exact(height * inner_from).zip(to.chunks_exact_mut(height * inner_to)) {
            self.inner.map(way, from, height, to);
        }
    }
}

/// Lookup tables whose curvature is measured together.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HessianBlock {
    pub lookups: Vec<usize>,
    /// For one lookup table of levels, no two of which a row has.
    pub is_diagonal: bool,
}

impl HessianBlock {
    pub fn nodes(&self, grid: &Grid) -> usize {
        self.lookups.iter().map(|&lookup| grid.span(&grid.lookups[lookup]).len()).sum()
    }

    /// The numbers in its table. A square one has a spare row and column, for the neighbour of the last node.
    pub fn table_size(&self, grid: &Grid) -> usize {
        if self.is_diagonal { self.nodes(grid) } else { (self.nodes(grid) + 1).pow(2) }
    }
}

/// The bases of all the lookup tables. The first lookup table is the intercept's, whose coefficient and node both come
/// last.
#[derive(Debug)]
pub struct SplineBasis {
    pub grid: Arc<Grid>,
    pub lookups: Vec<TensorBasis>,
    pub blocks: Vec<HessianBlock>,
    /// The first coefficient of each lookup table.
    starts: Vec<usize>,
}

impl SplineBasis {
    pub fn new(axes: Vec<Axis>, lookups: Vec<TensorBasis>, blocks: Vec<HessianBlock>) -> Self {
        let starts = Self::starts(&lookups, TensorBasis::len);
        let lookup = |(basis, start): (&TensorBasis, usize)| LookupTable {
            outer: basis.outer_axis,
            inner: basis.inner_axis,
            start,
        };
        let grid =
            Grid::new(axes, lookups.iter().zip(Self::starts(&lookups, TensorBasis::nodes)).map(lookup).collect());
        Self { grid: Arc::new(grid), lookups, blocks, starts }
    }

    fn starts(lookups: &[TensorBasis], size: fn(&TensorBasis) -> usize) -> Vec<usize> {
        let mut starts = vec![0];
        for lookup in &lookups[1..] {
            starts.push(starts[0]);
            starts[0] += size(lookup);
        }
        starts
    }

    /// Coefficients for one output, with the intercept.
    pub fn len(&self) -> usize {
        self.starts[0] + 1
    }

    /// The coefficients of a lookup table, for one output.
    pub fn span(&self, lookup: usize) -> Range<usize> {
        self.starts[lookup]..self.starts[lookup] + self.lookups[lookup].len()
    }

    pub fn node_span(&self, lookup: usize) -> Range<usize> {
        self.grid.span(&self.grid.lookups[lookup])
    }

    /// The lookup table that has a coefficient.
    pub fn lookup_of(&self, coefficient: usize) -> usize {
        (1..self.lookups.len()).find(|&lookup| self.span(lookup).contains(&coefficient)).unwrap_or(0)
    }

    /// The node of a coefficient whose lookup table has the identity as its basis.
    pub fn node_of(&self, coefficient: usize) -> usize {
        let lookup = self.lookup_of(coefficient);
        debug_assert!(self.lookups[lookup].is_identity());
        self.node_span(lookup).start + coefficient - self.starts[lookup]
    }

    /// From coefficients to nodes. Each has as many numbers side by side.
    pub fn lift(&self, coefficients: &[f64]) -> Vec<f64> {
        let height = coefficients.len() / self.len();
        let mut values = vec![0.0; self.grid.nodes() * height];
        for (lookup, basis) in self.lookups.iter().enumerate() {
            let to = &mut values[widened(self.node_span(lookup), height)];
            basis.lift(&coefficients[widened(self.span(lookup), height)], height, to);
        }
        values
    }

    /// The transpose of `lift`.
    pub fn project(&self, values: &[f64]) -> Vec<f64> {
        let height = values.len() / self.grid.nodes();
        let mut coefficients = vec![0.0; self.len() * height];
        for (lookup, basis) in self.lookups.iter().enumerate() {
            let to = &mut coefficients[widened(self.span(lookup), height)];
            basis.project(&values[widened(self.node_span(lookup), height)], height, to);
        }
        coefficients
    }
}

fn widened(span: Range<usize>, height: usize) -> Range<usize> {
    span.start * height..span.end * height
}
