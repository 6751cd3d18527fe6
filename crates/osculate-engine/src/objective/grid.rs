//! A loss on the smooth terms of a grid.

use std::sync::Arc;

use osculate_numerics::work::Work;

use super::{Basis, BlockCurvature, BlockHessian, Point, Profile, RowObjective};
use crate::Result;
use crate::design::{Axis, Design, Features, Grid, HessianBlock, Layout, Rows, Source, SplineBasis, View};
use crate::pass::{GridGradient, GridSums, Moments, Scores, Weighting};

/// Copies of a block's matrix that are alive at once: itself, its factor and that one's inverse, or its projections.
const MATRIX_COPIES: usize = 4;
/// The basis functions of a grid that one sweep evaluates.
const FUNCTIONS_AT_ONCE: usize = 16;

impl RowObjective<'_> {
    /// The same loss and rows on a grid of the encoded columns, which have these `moments`. If there is to be no
    /// intercept, its coefficient counts as the last feature, for the penalty to hold at zero.
    pub fn on_grid(&self, basis: Arc<SplineBasis>, moments: &Moments) -> Self {
        let mut profile =
            Profile { largest: vec![1.0; basis.len()], root_mean_square: vec![1.0; basis.len()], ..Profile::default() };
        let sizes = |axis: usize| axis_sizes(&basis.grid.axes, axis, moments, self.profile.center.len());
        for (at, lookup) in basis.lookups.iter().enumerate() {
            let outer = lookup.outer_axis.map_or(Sizes::UNIT, sizes);
            let inner = sizes(lookup.inner_axis);
            for (feature, size) in basis.span(at).zip(lookup.largest()) {
                profile.largest[feature] = size * outer.largest * inner.largest;
                profile.root_mean_square[feature] = size * outer.typical * inner.typical;
            }
        }
        let layout = Layout { features: basis.len() - usize::from(self.layout.intercept), ..self.layout };
        profile.largest.truncate(layout.features);
        profile.root_mean_square.truncate(layout.features);
        let view = View { design: Design::Grid(basis.grid.clone()), ..self.view.clone() };
        Self { view, layout, profile: Arc::new(profile), basis: Basis::Splines(basis), ..self.clone() }
    }

    /// The same loss and rows, with the values at the nodes of a grid as its coefficients. It is for measuring those,
    /// and not for finding them.
    pub fn on_nodes(&self, grid: Arc<Grid>) -> Self {
        let layout = Layout { features: grid.nodes() - usize::from(self.layout.intercept), ..self.layout };
        let view = View { design: Design::Grid(grid), ..self.view.clone() };
        Self { view, layout, profile: Arc::default(), basis: Basis::Identity, barrier: None, ..self.clone() }
    }

    /// The memory that its curvature takes, while one is in use and the next is measured.
    pub fn hessian_bytes(&self) -> f64 {
        let Some(basis) = self.basis.splines() else { return 0.0 };
        let tables = basis.blocks.iter().map(|block| block.table_size(&basis.grid));
        let numbers =
            2 * self.layout.outputs * tables.clone().sum::<usize>() + MATRIX_COPIES * tables.max().unwrap_or(0);
        8.0 * numbers as f64
    }

    /// The value of each basis function for each row in turn.
    pub fn basis_values(&self, work: &Work<'_>, features: &Features<'_>) -> Result<Vec<f64>> {
        let size = self.layout.features;
        let rows = Source::Memory(Rows { features: features.slice(0..features.rows), ..Rows::default() });
        let mut values = vec![0.0; features.rows * size];
        for first in (0..size).step_by(FUNCTIONS_AT_ONCE) {
            let count = FUNCTIONS_AT_ONCE.min(size - first);
            let mut units = vec![0.0; self.layout.columns() * count];
            (0..count).for_each(|at| units[(first + at) * count + at] = 1.0);
            let pass = Scores { coefficients: &self.raw(&units), outputs: count };
            let scores = rows.sweep(work, &self.view, &pass)?.0.0;
            for (row, scores) in values.chunks_exact_mut(size).zip(scores.chunks_exact(count)) {
                row[first..][..count].copy_from_slice(scores);
            }
        }
        work.add_passes(1.0);
        Ok(values)
    }

    /// With a `damping`, the same pass measures the curvature.
    pub(super) fn evaluate_on_grid(
        &self,
        work: &Work<'_>,
        basis: &SplineBasis,
        coefficients: Vec<f64>,
        damping: Option<f64>,
    ) -> Result<Point> {
        let blocks = if damping.is_some() { &basis.blocks[..] } else { &[] };
        self.measure_blocks(work, (basis, blocks), coefficients, damping.unwrap_or(0.0), Weighting::Observed)
    }

    /// The gradient, with a Gram matrix within each of some blocks as its `Point::hessian`.
    pub fn measure_blocks(
        &self,
        work: &Work<'_>,
        (basis, blocks): (&SplineBasis, &[HessianBlock]),
        coefficients: Vec<f64>,
        damping: f64,
        weighting: Weighting,
    ) -> Result<Point> {
        let mut pass = GridGradient::new(self.scored(work, &coefficients, damping)?, &basis.grid, blocks);
        pass.weighting = weighting;
        let GridSums { mut sums, variance, tables } = self.sweep(work, &self.view, &pass)?;
        if let Some(barrier) = &self.barrier {
            sums.value += barrier.add_gradient(&pass.at.coefficients, &mut sums.gradient);
        }
        let size = self.score_size(&coefficients, &self.profile.root_mean_square);
        let mut point = Point { gradient_variance: variance, ..self.point(work, coefficients.clone(), sums, size)? };
        if !blocks.is_empty() && point.loss.is_finite() {
            let mut tables = tables.into_iter();
            let mut measured = Vec::new();
            for block in blocks {
                let mut tables: Vec<_> = tables.by_ref().take(self.layout.outputs).collect();
                if let Some(barrier) = &self.barrier {
                    barrier.add_curvature(basis, block, &mut tables[0]);
                }
                measured.push(BlockCurvature::new(work, basis, block, tables, self.sums.weight)?);
            }
            if self.risks().is_some() && weighting != Weighting::Gradients {
                self.couple_blocks(work, pass.at, &mut measured)?;
            }
            point.hessian = Some(Arc::new(BlockHessian { blocks: measured, is_stiff: self.barrier.is_some() }));
        }
        Ok(point)
    }
}

/// Of a row's weight on the nodes of an axis.
#[derive(Clone, Copy)]
struct Sizes {
    largest: f64,
    typical: f64,
}

impl Sizes {
    const UNIT: Self = Self { largest: 1.0, typical: 1.0 };
}

fn axis_sizes(axes: &[Axis], axis: usize, moments: &Moments, dense_width: usize) -> Sizes {
    let of_column = |column: usize, shift: f64| Sizes {
        largest: (moments.high[column] - shift).max(shift - moments.low[column]).max(0.0),
        typical: moments.spread(column).hypot(moments.mean[column] - shift),
    };
    match &axes[axis] {
        Axis::Constant | Axis::LinearBSpline { .. } => Sizes::UNIT,
        Axis::Slope { feature, shift } => of_column(*feature, *shift),
        Axis::Levels { features } => {
            let levels = features.iter().map(|&feature| of_column(dense_width + feature as usize, 0.0));
            let larger =
                |a: Sizes, b: Sizes| Sizes { largest: a.largest.max(b.largest), typical: a.typical.max(b.typical) };
            levels.reduce(larger).unwrap_or(Sizes::UNIT)
        }
        Axis::Times { of, by, .. } => {
            let [of, by] = [of, by].map(|&axis| axis_sizes(axes, axis, moments, dense_width));
            Sizes { largest: of.largest * by.largest, typical: of.typical * by.typical }
        }
        Axis::Pooled { of, .. } => axis_sizes(axes, *of, moments, dense_width),
    }
}
