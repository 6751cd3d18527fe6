//! Thin tails. A smooth carries its trend on over a long tail whose few rows can neither confirm nor deny it. There
//! it is levelled at the last value that the data supports, unless that would clearly fit those rows worse.

use std::ops::RangeInclusive;

use osculate_engine::design::{Axis, Grid, LookupTable, Margin};
use osculate_engine::pass::Tally;

use super::bases::BasisBuilder;
use super::steps::PosedAdditive;
use crate::model::tally_nodes;
use crate::{Link, Result};

/// A tail is thin while it tells as little as this many claims would, or as this many rows where scores are not
/// logarithms. It never has more than the second share of the rows.
const LEAST_INFORMATION: f64 = 10.0;
const MOST_SHARE: f64 = 0.01;
/// It is left alone unless it spans this share of the column's range, and the score moves so far along it. That is in
/// logarithms, or else in standard deviations of the noise.
const LEAST_LENGTH: f64 = 0.25;
const LEAST_MOVE: f64 = 0.15;
/// The log-likelihood that levelling one may cost.
const MOST_COST: f64 = 2.0;

/// The positions of a dense feature beyond which every smooth of it is level.
pub(super) struct Support {
    feature: usize,
    positions: RangeInclusive<f64>,
}

/// Each side of a lookup table, with whether it is the inner one.
fn sides(lookup: &LookupTable) -> impl Iterator<Item = (usize, bool)> + use<> {
    [(lookup.inner, true)].into_iter().chain(lookup.outer.map(|outer| (outer, false)))
}

impl Support {
    /// For each point of an axis, the one whose value it takes. `None` if the axis is of another feature.
    fn sources(&self, axis: &Axis) -> Option<Vec<usize>> {
        let &Axis::LinearBSpline { feature, points, stretch, .. } = axis else { return None };
        let [first, last] = [self.positions.start(), self.positions.end()].map(|end| (end * stretch).round() as usize);
        (feature == self.feature).then(|| (0..points).map(|point| point.clamp(first, last)).collect())
    }

    fn level(&self, grid: &Grid, values: &mut [f64]) {
        let outputs = values.len() / grid.nodes();
        for (lookup, (axis, is_inner)) in
            grid.lookups.iter().flat_map(|lookup| sides(lookup).map(move |side| (lookup, side)))
        {
            let Some(sources) = self.sources(&grid.axes[axis]) else { continue };
            for line in grid.lines(lookup, is_inner) {
                for (&node, &source) in line.iter().zip(&sources) {
                    values.copy_within(line[source] * outputs..(line[source] + 1) * outputs, node * outputs);
                }
            }
        }
    }

    fn level_functions(&self, axis: &Axis, margin: &mut Margin) {
        let (Some(sources), Some(functions)) = (self.sources(axis), &margin.functions) else { return };
        let source =
            |at: usize| at - at % margin.nodes + sources.get(at % margin.nodes).unwrap_or(&(at % margin.nodes));
        margin.functions = Some((0..functions.len()).map(|at| functions[source(at)]).collect());
    }
}

impl BasisBuilder<'_> {
    /// Makes the tails that have been levelled so to the bit.
    pub fn level_tails(&self, grid: &Grid, values: &mut [f64]) {
        self.supports.iter().for_each(|support| support.level(grid, values));
    }

    /// Whether a point of an axis has a value of its own.
    pub fn is_supported(&self, axis: usize, point: usize) -> bool {
        let mut sources = self.supports.iter().filter_map(|support| support.sources(&self.axes[axis]));
        sources.all(|sources| sources[point] == point)
    }
}

impl PosedAdditive<'_, '_> {
    /// Levels the thin tails in the basis itself, so that the last fit is still an optimum.
    pub(super) fn level_thin_tails(&mut self) -> Result<()> {
        let fit = &self.fit;
        let (grid, objective) = (fit.basis.grid.clone(), &fit.problem.objective);
        let unit = match fit.family().link() {
            Some(Link::Identity) => (fit.dispersion * fit.observation_count() / fit.information()).sqrt(),
            _ => 1.0,
        };
        let unlevelled = fit.values();
        let mut values = unlevelled.clone();
        let mut loss = None;
        for support in self.thin_tails(&values, LEAST_INFORMATION * fit.dispersion / (unit * unit))? {
            let mut levelled = values.clone();
            support.level(&grid, &mut levelled);
            if values.iter().zip(&levelled).all(|(before, after)| (after - before).abs() < LEAST_MOVE * unit) {
                continue;
            }
            let before = loss.map_or_else(|| objective.loss_of_raw(fit.work, &values), Ok)?;
            let after = objective.loss_of_raw(fit.work, &levelled)?;
            loss = Some(before);
            if after - before < MOST_COST * fit.alpha() {
                (values, loss) = (levelled, Some(after));
                self.bases.supports.push(support);
            }
        }
        if self.bases.supports.is_empty() {
            return Ok(());
        }
        self.tail_variances = unlevelled.iter().zip(&values).map(|(before, after)| (after - before).powi(2)).collect();
        let mut smooths = fit.smooths.clone();
        for (support, smooth) in
            self.bases.supports.iter().flat_map(|support| (0..fit.smooths.len()).map(move |at| (support, at)))
        {
            let basis = &mut smooths[smooth].basis;
            support.level_functions(&grid.axes[basis.inner_axis], &mut basis.inner);
            basis.outer_axis.into_iter().for_each(|outer| support.level_functions(&grid.axes[outer], &mut basis.outer));
        }
        let coefficients = fit.coefficients().to_vec();
        self.fit.set_smooths(&self.bases.axes, smooths, coefficients)
    }

    /// Each long tail whose rows have less curvature than this.
    fn thin_tails(&self, values: &[f64], least: f64) -> Result<Vec<Support>> {
        let (fit, encoding) = (&self.fit, self.bases.encoding);
        let grid = &fit.basis.grid;
        let rows = fit.problem.objective.on_nodes(grid.clone());
        let tallies = tally_nodes(fit.work, &self.prepared.encoder.response, &rows, values)?;
        let most_rows = MOST_SHARE * tallies[tallies.len() - 1].rows;
        let (mut supports, mut seen) = (Vec::new(), Vec::new());
        // A smooth whose penalty the user has set is just what was asked for.
        let mut lookups: Vec<_> = grid.lookups.iter().zip(&fit.smooths).collect();
        lookups.sort_by_key(|(lookup, smooth)| (smooth.sp.is_none(), lookup.outer.is_some()));
        for (lookup, smooth) in lookups {
            for (axis, is_inner) in sides(lookup) {
                let Axis::LinearBSpline { feature, points, stretch, .. } = grid.axes[axis] else { continue };
                let position = encoding.inputs[encoding.input_of(feature)].position();
                let is_new = !seen.contains(&feature);
                seen.push(feature);
                let Some(position) = position.filter(|position| is_new && smooth.sp.is_none() && !position.cyclic)
                else {
                    continue;
                };
                let lines: Vec<Vec<usize>> = grid.lines(lookup, is_inner).collect();
                let along: Vec<Tally> =
                    (0..points).map(|point| lines.iter().map(|line| tallies[line[point]]).sum()).collect();
                let is_thin = |tail: &[Tally]| {
                    let tail: Tally = tail.iter().copied().sum();
                    tail.curvature < least && tail.rows < most_rows
                };
                let first = (0..points).find(|&point| !is_thin(&along[..=point])).unwrap_or(0);
                let last = (0..points).rfind(|&point| !is_thin(&along[point..])).unwrap_or(points - 1);
                let places = position.shares_of_range(points, stretch);
                if places[first] > LEAST_LENGTH {
                    supports.push(Support { feature, positions: first as f64 / stretch..=f64::MAX });
                }
                if 1.0 - places[last] > LEAST_LENGTH && first <= last {
                    supports.push(Support { feature, positions: 0.0..=last as f64 / stretch });
                }
            }
        }
        Ok(supports)
    }
}
