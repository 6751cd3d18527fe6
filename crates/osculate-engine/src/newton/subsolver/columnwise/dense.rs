//! The groups of a dense matrix that have been in a working set, each copied by columns when it first was.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::OnceLock;

use osculate_numerics::linalg::Lower;
use osculate_numerics::matrix::Floats;
use osculate_numerics::simd::vector::{dot, sum};
use osculate_numerics::simd::{Real, dense, vectorised};
use osculate_numerics::work::Work;

use super::sketch::Sketch;
use super::{Move, RowTerms, Store};
use crate::Result;
use crate::design::{Features, Layout};
use crate::newton::subproblem::{Coordinate, Coupling, Effort, GroupCurvature, MOST_ROTATED, Subproblem, descend};
use crate::objective::{ByRows, Objective};
use crate::penalty::Penalty;

/// The bytes of an entry: in a group, in the sketch, and among the rows of a fold.
pub const ENTRY_BYTES: f64 = 13.0;
/// A smaller matrix is solved as fast through its Gram matrix, and exactly.
const LEAST_ENTRIES: f64 = 1e5;
/// The mean squares of columns that single precision can hold.
const SQUARES: Range<f64> = 1e-50..1e50;
/// Descent that takes more rounds than this is crawling.
const MOST_ROUNDS: usize = 100;
/// The step of a loss that is not quadratic is solved to this share of its gain.
const SHARE: f64 = 1e-3;
/// The curvatures of the groups serve until those of the rows have changed by this share of their sum.
const DRIFT: f64 = 0.2;
/// A sketch pays once there have been so many passes.
const PASSES_BEFORE_SKETCH: usize = 3;
/// A thread is woken for no fewer groups than this.
const LEAST_FETCHED: usize = 4;
/// A row curves by at least this share of the mean, so that the change of its score can be told from that of its slope.
const LEAST_CURVATURE: f64 = 1e-6;

pub fn suits(objective: &dyn Objective, penalty: &Penalty) -> bool {
    let shape = objective.shape();
    let has_range =
        |rows: &dyn ByRows| rows.column_sizes().iter().all(|&(square, _)| square == 0.0 || SQUARES.contains(&square));
    let is_rotated = |feature: u32| penalty.group_of(&feature).len() <= MOST_ROTATED;
    penalty.is_grouped()
        && shape.rows as f64 * shape.entries >= LEAST_ENTRIES
        && (0..penalty.layout().features as u32).all(is_rotated)
        && objective.by_rows().is_some_and(has_range)
}

struct Group {
    /// A column after another, less its mean.
    values: Vec<f32>,
    means: Vec<f64>,
    curvature: OnceLock<GroupCurvature>,
}

impl Group {
    fn new<T: Real>(matrix: &[T], width: usize, members: &[usize], is_centred: bool) -> Self {
        // Nothing waits on these reads, so many of their cache misses overlap.
        let column = |&feature: &usize| {
            Vec::<f64>::from_iter(matrix[feature..].iter().step_by(width).map(|&value| value.into()))
        };
        let (mut values, mut means) = (Vec::with_capacity(members.len() * matrix.len() / width), Vec::new());
        for column in members.iter().map(column) {
            let mean = if is_centred { sum(&column) / column.len() as f64 } else { 0.0 };
            values.extend(column.iter().map(|value| (value - mean) as f32));
            means.push(mean);
        }
        Self { values, means, curvature: OnceLock::new() }
    }
}

pub struct DenseColumns {
    layout: Layout,
    is_quadratic: bool,
    /// At the first feature of each.
    groups: Vec<Option<Box<Group>>>,
    /// Those of the rows when the groups' were last forgotten.
    curvatures: Vec<f64>,
    passes: usize,
    sketch: Option<Sketch>,
}

impl DenseColumns {
    pub fn new(layout: Layout, is_quadratic: bool) -> Self {
        Self {
            layout,
            is_quadratic,
            groups: (0..layout.features).map(|_| None).collect(),
            curvatures: Vec::new(),
            passes: 0,
            sketch: None,
        }
    }

    /// `None` for the intercept.
    fn group(&self, problem: &Subproblem, block: &Range<usize>) -> Option<&Group> {
        self.groups.get(problem.indices[block.start])?.as_deref()
    }

    fn each<'a>(&'a self, problem: &'a Subproblem) -> impl Iterator<Item = (Range<usize>, &'a Group)> {
        problem.blocks.iter().filter_map(|block| Some((block.clone(), self.group(problem, block)?)))
    }
}

impl Store for DenseColumns {
    fn fetch(&mut self, work: &Work<'_>, features: &Features<'_>, problem: &Subproblem) -> Result<()> {
        let groups = problem.blocks.iter().map(|block| &problem.indices[block.clone()]);
        let new: Vec<&[usize]> = groups.filter(|members| matches!(self.groups.get(members[0]), Some(None))).collect();
        let copy = |members: &&[usize]| match &features.dense {
            Floats::F64(values) => Group::new(values, features.dense_width, members, self.layout.intercept),
            Floats::F32(values) => Group::new(values, features.dense_width, members, self.layout.intercept),
        };
        let copies = work.each(new.chunks(new.len().div_ceil(work.threads).max(LEAST_FETCHED)), |_, own| {
            Ok(Vec::from_iter(own.iter().map(copy)))
        })?;
        new.iter()
            .zip(copies.into_iter().flatten())
            .for_each(|(members, group)| self.groups[members[0]] = Some(Box::new(group)));
        Ok(())
    }

    fn changes(&self, problem: &Subproblem, moves: &[f64], rows: usize) -> Vec<f64> {
        let mut changes = vec![0.0; rows];
        let mut level = if self.layout.intercept { moves[moves.len() - 1] } else { 0.0 };
        for (block, group) in self.each(problem).filter(|(block, _)| moves[block.clone()].iter().any(|&by| by != 0.0)) {
            dense::add_transposed(&group.values, &moves[block.clone()], &mut changes, false);
            level += dot(&group.means, &moves[block]);
        }
        changes.iter_mut().for_each(|change| *change += level);
        changes
    }

    fn add_slopes(&self, problem: &mut Subproblem, of_rows: &[f64]) {
        let total = sum(of_rows);
        let mut slopes = Vec::with_capacity(problem.indices.len());
        for (block, group) in self.each(problem) {
            slopes.extend(group.means.iter().map(|mean| mean * total));
            dense::multiply(&group.values, of_rows, &mut slopes[block], false);
        }
        problem.coordinates.iter_mut().zip(slopes.into_iter().chain([total])).for_each(|(at, slope)| at.slope += slope);
    }

    fn minimise(
        &mut self,
        work: &Work<'_>,
        problem: &Subproblem,
        terms: RowTerms,
        accuracy: f64,
    ) -> Result<Option<Move>> {
        let RowTerms { slopes, mut curvatures } = terms;
        let least = (LEAST_CURVATURE * sum(&curvatures) / curvatures.len() as f64).max(f64::MIN_POSITIVE);
        curvatures.iter_mut().for_each(|curvature| *curvature = curvature.max(least));
        let drift: f64 = curvatures.iter().zip(&self.curvatures).map(|(now, then)| (now - then).abs()).sum();
        if self.curvatures.is_empty() || drift > DRIFT * sum(&curvatures) {
            self.groups.iter_mut().flatten().for_each(|group| group.curvature = OnceLock::new());
            self.curvatures.clone_from(&curvatures);
        }
        let means: Vec<f64> = self
            .each(problem)
            .flat_map(|(_, group)| group.means.iter().copied())
            .filter(|_| self.layout.intercept)
            .collect();
        let is_even = curvatures.iter().all(|&curvature| curvature == curvatures[0]);
        let hessian = Weighted { store: self, problem, slopes, curvatures, is_even, changes: Default::default() };
        let effort = Effort {
            share: if self.is_quadratic { 0.0 } else { SHARE },
            accuracy,
            is_hasty: true,
            rounds: MOST_ROUNDS,
        };
        let mut found = descend(work, problem.clone(), &hessian, effort)?;
        problem.uncentre(&means, 1, &mut found.moves);
        let changes: Vec<f64> = hessian.changes_of(&found.state).collect();
        let promised = -problem.change(&found.moves) - dot(&hessian.slopes, &changes);
        Ok(found.left.is_finite().then_some(Move { moves: found.moves, changes, promised, left: found.left }))
    }

    fn rough_gradient(
        &mut self,
        work: &Work<'_>,
        features: &Features<'_>,
        of_rows: &[f64],
        penalty: &Penalty,
    ) -> Result<Option<Vec<f64>>> {
        self.passes += 1;
        if self.passes == PASSES_BEFORE_SKETCH {
            self.sketch = Some(Sketch::new(work, features)?);
        }
        self.sketch
            .as_ref()
            .filter(|sketch| sketch.is_close(of_rows, penalty))
            .map(|sketch| sketch.multiply(work, of_rows))
            .transpose()
    }
}

/// Its state is the slope of each row under the quadratic model, so a sweep needs no pass for the slopes before it.
struct Weighted<'a> {
    store: &'a DenseColumns,
    problem: &'a Subproblem,
    slopes: Vec<f64>,
    curvatures: Vec<f64>,
    is_even: bool,
    changes: RefCell<Vec<f64>>,
}

impl Weighted<'_> {
    /// Those of the scores.
    fn changes_of<'s>(&'s self, state: &'s [f64]) -> impl Iterator<Item = f64> + 's {
        state
            .iter()
            .zip(&self.slopes)
            .zip(&self.curvatures)
            .map(|((now, before), curvature)| (now - before) / curvature)
    }
    fn matrix(&self, group: &Group) -> Lower {
        let rows = self.curvatures.len();
        let mut matrix = Lower::zeros(group.means.len());
        for (place, column) in group.values.chunks_exact(rows).enumerate() {
            let weighted: Vec<f64> =
                column.iter().zip(&self.curvatures).map(|(&value, curvature)| f64::from(value) * curvature).collect();
            dense::multiply(&group.values[place * rows..], &weighted, matrix.below_mut(place), false);
        }
        matrix
    }
}

impl Coupling for Weighted<'_> {
    fn origin(&self) -> Vec<f64> {
        self.slopes.clone()
    }

    fn multiply(&self, block: Range<usize>, state: &[f64], products: &mut [f64]) {
        products.fill(0.0);
        match self.store.group(self.problem, &block) {
            Some(group) => dense::multiply(&group.values, state, products, false),
            None => products[0] = sum(state),
        }
    }

    fn follow(&self, block: Range<usize>, moves: &[f64], state: &mut [f64]) {
        let mut changes = self.changes.borrow_mut();
        changes.clear();
        match self.store.group(self.problem, &block) {
            Some(group) if self.is_even => {
                changes.extend(moves.iter().map(|by| by * self.curvatures[0]));
                return dense::add_transposed(&group.values, &changes, state, false);
            }
            Some(group) => {
                changes.resize(state.len(), 0.0);
                dense::add_transposed(&group.values, moves, &mut changes, false);
            }
            None => changes.resize(state.len(), moves[0]),
        }
        vectorised!(_ => {
        state.iter_mut().zip(changes.iter()).zip(&self.curvatures).for_each(|((sum, change), curvature)| *sum += change * curvature)
        });
    }

    fn energy(&self, _: &[f64], state: &[f64]) -> f64 {
        self.changes_of(state).zip(state).zip(&self.slopes).map(|((change, now), before)| change * (now + before)).sum()
    }

    fn curvature(&self, at: usize) -> f64 {
        self.store
            .group(self.problem, &(at..at + 1))
            .map_or_else(|| sum(&self.curvatures), |group| self.matrix(group).values[0])
    }

    fn group_curvature(&self, block: Range<usize>, coordinates: &[Coordinate]) -> &GroupCurvature {
        let group = self.store.group(self.problem, &block).expect("the groups of a subproblem have been fetched");
        group.curvature.get_or_init(|| GroupCurvature::of_matrix(self.matrix(group), coordinates))
    }
}
