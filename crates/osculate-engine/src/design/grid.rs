//! An additive score as a sum of small tables, each read at a row's place along one or two axes.

use std::ops::Range;
use std::sync::OnceLock;

use osculate_numerics::matrix::Csr;
use osculate_numerics::simd::vectorised;
use osculate_numerics::with_floats;
use serde::{Deserialize, Serialize};

use super::Features;

/// From this many outputs on, it is faster to read all those of a node at once.
const MANY_OUTPUTS: usize = 6;

/// How a row's features give its place among some nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Axis {
    /// One node, at which every row is.
    Constant,
    /// Between two of `points` nodes, at a dense feature less `inset`, times `stretch`, and at the nearest node beyond
    /// them. A feature of -1, -2 and so on is at one of the nodes that follow them and stand `apart`.
    #[serde(rename = "hats")]
    LinearBSpline {
        feature: usize,
        points: usize,
        stretch: f64,
        apart: usize,
        #[serde(default)]
        inset: f64,
    },
    /// One node, weighted by a dense feature less `shift`.
    Slope { feature: usize, shift: f64 },
    /// A node for each of some sparse features, of which a row has at most one. They count from the first sparse one.
    Levels { features: Vec<u32> },
    /// The levels of an earlier axis, each at one of `count` nodes.
    Pooled { of: usize, nodes: Vec<u32>, count: usize },
    /// An earlier axis, once for each node of another that does not interpolate, and times the weight there.
    Times { of: usize, by: usize, count: usize, interpolates: bool },
}

impl Axis {
    pub fn times(axes: &[Self], of: usize, by: usize) -> Self {
        Self::Times {
            of,
            by,
            count: axes[of].nodes().saturating_mul(axes[by].nodes()),
            interpolates: axes[of].interpolates(),
        }
    }
    pub fn nodes(&self) -> usize {
        match self {
            Self::Constant | Self::Slope { .. } => 1,
            Self::LinearBSpline { points, apart, .. } => points + apart,
            Self::Levels { features } => features.len(),
            Self::Pooled { count, .. } | Self::Times { count, .. } => *count,
        }
    }

    pub fn interpolates(&self) -> bool {
        matches!(self, Self::LinearBSpline { .. } | Self::Times { interpolates: true, .. })
    }
}

/// A value at each node of one axis, or at each pair of nodes of two, with the inner changing fastest.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LookupTable {
    /// It interpolates only if the inner one does.
    pub outer: Option<usize>,
    pub inner: usize,
    /// Its first node, among those of all the lookup tables.
    pub start: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Grid {
    pub axes: Vec<Axis>,
    #[serde(rename = "tiles")]
    pub lookups: Vec<LookupTable>,
    /// The axis and node of each sparse feature.
    #[serde(skip)]
    owners: OnceLock<Vec<(u32, u32)>>,
}

/// A row's weights on a node and on the next.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    pub node: usize,
    pub weights: [f64; 2],
}

/// Where each row of a block is, along each axis.
#[derive(Debug, Default)]
pub struct Places(pub Vec<Vec<Place>>);

/// A block of rows on a grid.
#[derive(Clone, Copy, Debug)]
pub struct Located<'a> {
    pub grid: &'a Grid,
    pub places: &'a Places,
}

impl Located<'_> {
    /// The rows' weights on some nodes, as `width` sparse features. `column` gives a node's, or `u32::MAX`.
    pub fn stored(&self, width: usize, column: impl Fn(usize) -> u32) -> Features<'static> {
        let Self { grid, places } = *self;
        let mut rows = vec![Vec::new(); places.0[0].len()];
        for lookup in grid.term_lookups().filter(|lookup| grid.span(lookup).any(|node| column(node) != u32::MAX)) {
            grid.touch(lookup, places, Listing { rows: &mut rows });
        }
        let matrix = Csr::from_rows(rows.len(), width, |row, entries| {
            let kept = rows[row].iter().filter(|entry| entry.1 != 0.0 && column(entry.0) != u32::MAX);
            entries.extend(kept.map(|&(node, weight)| (column(node) as usize, weight)));
        });
        Features::new(rows.len(), Default::default(), 0, Some(matrix))
    }
}

impl Grid {
    pub fn new(axes: Vec<Axis>, lookups: Vec<LookupTable>) -> Self {
        Self { axes, lookups, owners: OnceLock::new() }
    }

    pub fn span(&self, lookup: &LookupTable) -> Range<usize> {
        lookup.start
            ..lookup.start + self.axes[lookup.inner].nodes() * lookup.outer.map_or(1, |outer| self.axes[outer].nodes())
    }

    pub fn nodes(&self) -> usize {
        self.lookups.iter().map(|lookup| self.span(lookup).len()).sum()
    }

    /// The nodes of a lookup table, in lines that run along its inner axis or its outer one.
    pub fn lines(&self, lookup: &LookupTable, along_inner: bool) -> impl Iterator<Item = Vec<usize>> + use<> {
        let width = self.axes[lookup.inner].nodes();
        let height = self.span(lookup).len() / width;
        let (length, step, count, line_step) =
            if along_inner { (width, 1, height, width) } else { (height, width, width, 1) };
        let start = lookup.start;
        (0..count).map(move |line| (0..length).map(|point| start + line * line_step + step * point).collect())
    }

    /// The axis that multiplies a lookup table, if any, and the table at each of its nodes.
    pub fn slices(&self, lookup: &LookupTable) -> (Option<usize>, Vec<LookupTable>) {
        let Some(&Axis::Times { of, by, .. }) = lookup.outer.map(|outer| &self.axes[outer]) else {
            return (None, vec![*lookup]);
        };
        let size = self.axes[of].nodes() * self.axes[lookup.inner].nodes();
        (
            Some(by),
            self.span(lookup).step_by(size).map(|start| LookupTable { outer: Some(of), start, ..*lookup }).collect(),
        )
    }

    /// All the lookup tables of a model but its intercept's, which has the last node.
    pub fn term_lookups(&self) -> impl Iterator<Item = &LookupTable> {
        let last = self.nodes() - 1;
        self.lookups.iter().filter(move |lookup| lookup.start != last)
    }

    /// Whether a fit could have given it, for so many dense and sparse features.
    pub fn is_sound(&self, (dense, sparse): (usize, usize)) -> bool {
        const MOST_NODES: usize = 1 << 30;
        let is_sound_axis = |(at, axis): (usize, &Axis)| match axis {
            Axis::Constant => true,
            Axis::LinearBSpline { feature, points, apart, .. } => {
                *feature < dense && (2..MOST_NODES).contains(points) && *apart < MOST_NODES
            }
            Axis::Slope { feature, .. } => *feature < dense,
            Axis::Levels { features } => {
                !features.is_empty() && features.iter().all(|&feature| (feature as usize) < sparse)
            }
            &Axis::Times { of, by, count, .. } => {
                of.max(by) < at
                    && count < MOST_NODES
                    && !self.axes[by].interpolates()
                    && *axis == Axis::times(&self.axes, of, by)
            }
            Axis::Pooled { of, nodes, count } => {
                let is_of_levels =
                    *of < at && matches!(&self.axes[*of], Axis::Levels { features } if features.len() == nodes.len());
                is_of_levels && *count < MOST_NODES && nodes.iter().all(|&node| (node as usize) < *count)
            }
        };
        let has_axes = |lookup: &LookupTable| {
            lookup.outer.unwrap_or(0).max(lookup.inner) < self.axes.len() && lookup.start < MOST_NODES
        };
        let is_ordered = |lookup: &LookupTable| {
            self.axes[lookup.inner].interpolates() || !lookup.outer.is_some_and(|outer| self.axes[outer].interpolates())
        };
        let is_small = |lookup: &LookupTable| self.span(lookup).len() < MOST_NODES && is_ordered(lookup);
        if !(self.axes.iter().enumerate().all(is_sound_axis)
            && self.lookups.iter().all(|lookup| has_axes(lookup) && is_small(lookup)))
        {
            return false;
        }
        let nodes = self.nodes();
        self.lookups.iter().all(|lookup| self.span(lookup).end <= nodes)
    }

    fn owners(&self) -> &[(u32, u32)] {
        self.owners.get_or_init(|| {
            let mut owners = Vec::new();
            for (at, axis) in self.axes.iter().enumerate() {
                let Axis::Levels { features } = axis else { continue };
                for (node, &feature) in features.iter().enumerate() {
                    owners.resize(owners.len().max(feature as usize + 1), (u32::MAX, 0));
                    owners[feature as usize] = (at as u32, node as u32);
                }
            }
            owners
        })
    }

    pub fn locate(&self, features: &Features<'_>, Places(places): &mut Places) {
        places.resize_with(self.axes.len(), Vec::new);
        for (axis, places) in self.axes.iter().zip(places.iter_mut()) {
            places.clear();
            match *axis {
                Axis::Constant => places.resize(features.rows, Place { node: 0, weights: [1.0, 0.0] }),
                Axis::Slope { feature, shift } => {
                    extend_from(places, features, feature, |value| Place { node: 0, weights: [value - shift, 0.0] });
                }
                Axis::LinearBSpline { feature, points, stretch, apart, inset } => {
                    extend_from(places, features, feature, |position| {
                        let (spot, last) = if position < 0.0 && apart > 0 {
                            ((points - 1) as f64 + (-position).min(apart as f64), points + apart - 2)
                        } else {
                            (((position - inset) * stretch).max(0.0).min((points - 1) as f64), points - 2)
                        };
                        let node = (spot as u32).min(last as u32);
                        let share = spot - f64::from(node);
                        Place { node: node as usize, weights: [1.0 - share, share] }
                    })
                }
                Axis::Levels { .. } => places.resize(features.rows, Place::default()),
                Axis::Pooled { .. } | Axis::Times { .. } => {}
            }
        }
        if let Some(matrix) = &features.sparse {
            let owners = self.owners();
            for row in 0..features.rows {
                for (&(axis, node), value) in
                    matrix.row(row).filter_map(|(feature, value)| Some((owners.get(feature)?, value)))
                {
                    if let Some(places) = places.get_mut(axis as usize) {
                        places[row] = Place { node: node as usize, weights: [value, 0.0] };
                    }
                }
            }
        }
        for (at, axis) in self.axes.iter().enumerate() {
            let (earlier, own) = places.split_at_mut(at);
            match axis {
                Axis::Pooled { of, nodes, .. } => {
                    own[0].extend(earlier[*of].iter().map(|place| Place { node: nodes[place.node] as usize, ..*place }))
                }
                &Axis::Times { of, by, .. } => {
                    own[0].extend(earlier[of].iter().zip(&earlier[by]).map(|(of_own, by)| Place {
                        node: by.node * self.axes[of].nodes() + of_own.node,
                        weights: of_own.weights.map(|weight| weight * by.weights[0]),
                    }))
                }
                _ => {}
            }
        }
    }

    /// Calls `visit` with each row, and the nodes of a lookup table that it touches with their weights.
    #[inline(always)]
    fn touch(&self, lookup: &LookupTable, places: &Places, mut visit: impl Visitor) {
        let inner = &places.0[lookup.inner];
        let width = self.axes[lookup.inner].nodes();
        let start = lookup.start;
        let is_wide = self.axes[lookup.inner].interpolates();
        let Some(outer) = lookup.outer else {
            for (row, &Place { node, weights: [own, next] }) in inner.iter().enumerate() {
                match is_wide {
                    true => visit.row(row, [(start + node, own), (start + node + 1, next)]),
                    false => visit.row(row, [(start + node, own)]),
                }
            }
            return;
        };
        let is_tall = self.axes[outer].interpolates();
        for (row, (outer, inner)) in places.0[outer].iter().zip(inner).enumerate() {
            let at = start + outer.node * width + inner.node;
            let [low, high] = outer.weights;
            let [own, next] = inner.weights;
            match (is_wide, is_tall) {
                (false, _) => visit.row(row, [(at, low * own)]),
                (true, false) => visit.row(row, [(at, low * own), (at + 1, low * next)]),
                (true, true) => {
                    visit.row(
                        row,
                        [
                            (at, low * own),
                            (at + 1, low * next),
                            (at + width, high * own),
                            (at + width + 1, high * next),
                        ],
                    );
                }
            }
        }
    }

    /// Adds a lookup table's part to the scores of a block, which are output-major. `values` has every output for each
    /// node.
    pub fn add_scores(
        &self,
        lookup: &LookupTable,
        places: &Places,
        values: &[f64],
        outputs: usize,
        scores: &mut [f64],
    ) {
        if outputs == 1 {
            return self.touch(lookup, places, Reading { values, stride: 1, scores });
        }
        for (output, scores) in scores.chunks_exact_mut(places.0[lookup.inner].len().max(1)).enumerate() {
            self.touch(lookup, places, Reading { values: &values[output..], stride: outputs, scores });
        }
    }

    pub fn scores(&self, places: &Places, values: &[f64], outputs: usize, scores: &mut Vec<f64>) {
        scores.clear();
        let rows = places.0[0].len();
        if outputs >= MANY_OUTPUTS {
            let mut by_row = vec![0.0; rows * outputs];
            for lookup in &self.lookups {
                vectorised!(_ => self.touch(lookup, places, ReadingAll { values, outputs, scores: &mut by_row }));
            }
            return (0..outputs).for_each(|output| scores.extend(by_row.iter().skip(output).step_by(outputs)));
        }
        scores.resize(rows * outputs, 0.0);
        self.lookups.iter().for_each(|lookup| self.add_scores(lookup, places, values, outputs, scores));
    }

    /// The transpose of `scores`, added to `sums`.
    pub fn add_transposed(&self, places: &Places, factors: &[f64], outputs: usize, sums: &mut [f64]) {
        if outputs >= MANY_OUTPUTS {
            let rows = factors.len() / outputs;
            let mut by_row = Vec::with_capacity(factors.len());
            (0..rows).for_each(|row| by_row.extend(factors[row..].iter().step_by(rows)));
            for lookup in &self.lookups {
                vectorised!(_ => self.touch(lookup, places, AddingAll { factors: &by_row, outputs, sums }));
            }
            return;
        }
        for lookup in &self.lookups {
            if outputs == 1 {
                self.touch(lookup, places, Adding { factors, stride: 1, sums });
                continue;
            }
            for (output, factors) in factors.chunks_exact(factors.len() / outputs).enumerate() {
                self.touch(lookup, places, Adding { factors, stride: outputs, sums: &mut sums[output..] });
            }
        }
    }

    /// Appends a lookup table's places as one or two lists of neighbouring nodes, counted from `first`.
    pub fn index_streams(&self, lookup: &LookupTable, places: &Places, first: usize, index_streams: &mut Vec<Place>) {
        let inner = &places.0[lookup.inner];
        let width = self.axes[lookup.inner].nodes();
        let Some(outer) = lookup.outer else {
            return index_streams.extend(inner.iter().map(|place| Place { node: first + place.node, ..*place }));
        };
        for step in 0..=usize::from(self.axes[outer].interpolates()) {
            index_streams.extend(places.0[outer].iter().zip(inner).map(|(outer, inner)| Place {
                node: first + (outer.node + step) * width + inner.node,
                weights: inner.weights.map(|weight| weight * outer.weights[step]),
            }));
        }
    }
}

fn extend_from(places: &mut Vec<Place>, features: &Features<'_>, feature: usize, place: impl Fn(f64) -> Place) {
    with_floats!(&features.dense, values => {
        places.extend(values.chunks_exact(features.dense_width).map(|row| place(Into::<f64>::into(row[feature]))));
    });
}

/// A closure cannot be generic over the number of nodes.
trait Visitor {
    fn row<const N: usize>(&mut self, row: usize, touched: [(usize, f64); N]);
}

struct Reading<'a> {
    values: &'a [f64],
    stride: usize,
    scores: &'a mut [f64],
}

impl Visitor for Reading<'_> {
    #[inline(always)]
    fn row<const N: usize>(&mut self, row: usize, touched: [(usize, f64); N]) {
        self.scores[row] += touched.iter().map(|&(node, weight)| weight * self.values[node * self.stride]).sum::<f64>();
    }
}

/// Its scores are row-major.
struct ReadingAll<'a> {
    values: &'a [f64],
    outputs: usize,
    scores: &'a mut [f64],
}

impl Visitor for ReadingAll<'_> {
    #[inline(always)]
    fn row<const N: usize>(&mut self, row: usize, touched: [(usize, f64); N]) {
        let scores = &mut self.scores[row * self.outputs..][..self.outputs];
        let lines = touched.map(|(node, weight)| (&self.values[node * self.outputs..][..self.outputs], weight));
        for (output, score) in scores.iter_mut().enumerate() {
            *score += lines.iter().map(|(values, weight)| weight * values[output]).sum::<f64>();
        }
    }
}

/// The transpose of `ReadingAll`.
struct AddingAll<'a> {
    factors: &'a [f64],
    outputs: usize,
    sums: &'a mut [f64],
}

impl Visitor for AddingAll<'_> {
    #[inline(always)]
    fn row<const N: usize>(&mut self, row: usize, touched: [(usize, f64); N]) {
        let factors = &self.factors[row * self.outputs..][..self.outputs];
        for (node, weight) in touched {
            self.sums[node * self.outputs..].iter_mut().zip(factors).for_each(|(sum, factor)| *sum += weight * factor);
        }
    }
}

struct Listing<'a> {
    rows: &'a mut [Vec<(usize, f64)>],
}

impl Visitor for Listing<'_> {
    fn row<const N: usize>(&mut self, row: usize, touched: [(usize, f64); N]) {
        self.rows[row].extend(touched);
    }
}

struct Adding<'a> {
    factors: &'a [f64],
    stride: usize,
    sums: &'a mut [f64],
}

impl Visitor for Adding<'_> {
    #[inline(always)]
    fn row<const N: usize>(&mut self, row: usize, touched: [(usize, f64); N]) {
        let factor = self.factors[row];
        touched.iter().for_each(|&(node, weight)| self.sums[node * self.stride] += weight * factor);
    }
}
