//! The mean slope of the prediction in one column, by differences on each side of every row.

use super::{Averager, Change, Sensitivity};
use crate::{Result, Values};

/// A number is moved by this share of its size. A kernel's values have fewer digits, and so need a longer step.
const STEP: f64 = 1e-5;
const KERNEL_STEP: f64 = 3e-3;
/// Its size is taken to be between this share of its column's standard deviation, and all of it.
const LEAST_SIZE: f64 = 1e-3;
/// A number far from zero is moved by at least the first share of itself, up to the second of that deviation.
const OF_FAR: (f64, f64) = (1e-7, 1e-2);
/// Twice the step moves a smooth score at least the first many times as far, and one that jumps less than the second.
/// Between them the slope is infinite, as that of a root is at zero.
const SMOOTH: f64 = 1.9;
const JUMP: f64 = 1.2;

/// The rows with their cells moved one way.
struct Side<'a> {
    moved: Sensitivity<'a>,
    /// It is 0 where a row has no such side.
    steps: Vec<f64>,
    /// How many times as far twice the step moves each score.
    ratios: Vec<f64>,
}

impl Averager<'_> {
    /// A row has a slope on each side that is smooth and within the range of the cells. One that has only jumps is left
    /// out.
    pub(super) fn slope(&self, at: usize) -> Result<Vec<Change>> {
        let cells = self.columns[at].as_numbers()?;
        let centre = self.at_cells(at, cells.to_vec(), self.has_errors)?;
        let steps = self.steps(at, &cells, &centre)?;
        let sides = match [1.0, -1.0].map(|sign| self.side(at, &cells, steps.iter().map(|step| sign * step), &centre)) {
            [Err(error), Err(_)] => return Err(error.followed_by(", when the cell is moved a little to find a slope")),
            sides => Vec::from_iter(sides.into_iter().flatten()),
        };

        let mut terms: Vec<_> =
            sides.iter().map(|side| &side.moved).chain([&centre]).map(|side| (side, vec![0.0; cells.len()])).collect();
        let mut total = 0.0;
        for (row, &weight) in self.weights.iter().enumerate().filter(|row| *row.1 > 0.0) {
            let beyond = |least: f64| {
                sides.iter().enumerate().filter(move |(_, side)| side.steps[row] != 0.0 && side.ratios[row] >= least)
            };
            let count = beyond(SMOOTH).count() as f64;
            if count > 0.0 {
                total += weight;
            } else if beyond(JUMP).count() > 0 && self.model.plan.predictor.kernel().is_none() {
                total = f64::NAN;
            }
            for (index, side) in beyond(SMOOTH) {
                terms[index].1[row] = weight / count / side.steps[row];
                terms[sides.len()].1[row] -= terms[index].1[row];
            }
        }
        let scale = if total == 0.0 { 0.0 } else { total.recip() };
        terms.iter_mut().flat_map(|term| &mut term.1).for_each(|factor| *factor *= scale);
        Change::of(&self.work, &terms)
    }

    /// Slopes take more predictions, and only a point that enters the sum `needs_slopes`.
    fn at_cells(&self, at: usize, cells: Vec<f64>, needs_slopes: bool) -> Result<Sensitivity<'_>> {
        let values = match self.columns[at].values {
            Values::Dates(_) => Values::Dates(cells.into()),
            _ => Values::Numbers(cells.into()),
        };
        Sensitivity::new(self.model, &self.work, self.table_with(at, values)?, self.offsets, needs_slopes)
    }

    fn steps(&self, at: usize, cells: &[f64], centre: &Sensitivity<'_>) -> Result<Vec<f64>> {
        let present = || cells.iter().filter(|cell| !cell.is_nan());
        let mean = present().sum::<f64>() / present().count() as f64;
        let spread = (present().map(|cell| (cell - mean).powi(2)).sum::<f64>() / present().count() as f64).sqrt();
        let spread = [spread, mean.abs(), 1.0].into_iter().find(|size| *size > 1e-12 * mean.abs()).unwrap_or(1.0);
        if self.model.plan.predictor.kernel().is_some() {
            return Ok(vec![KERNEL_STEP * spread; cells.len()]);
        }
        let usual = |cell: &f64| {
            (STEP * cell.abs().clamp(LEAST_SIZE * spread, spread)).max((OF_FAR.0 * cell.abs()).min(OF_FAR.1 * spread))
        };
        let mut steps: Vec<f64> = cells.iter().map(usual).collect();
        // Under a logarithm a tiny number needs a step of its own size, and the score then shows that step well.
        let is_tiny = |cell: f64| cell != 0.0 && cell.abs() < LEAST_SIZE * spread;
        if cells.iter().any(|&cell| is_tiny(cell)) {
            let probe = self.at_cells(
                at,
                cells.iter().map(|&cell| if is_tiny(cell) { cell + STEP * cell } else { cell }).collect(),
                false,
            )?;
            (0..cells.len())
                .filter(|&row| probe.distance(centre, row) > 0.0)
                .for_each(|row| steps[row] = STEP * cells[row].abs());
        }
        Ok(steps)
    }

    fn side(
        &self,
        at: usize,
        cells: &[f64],
        steps: impl Iterator<Item = f64>,
        centre: &Sensitivity<'_>,
    ) -> Result<Side<'_>> {
        let (least, most) =
            cells.iter().fold((f64::MAX, f64::MIN), |(least, most), &cell| (least.min(cell), most.max(cell)));
        let is_within = |cell: f64| (least..=most).contains(&cell) || (least == most && !cell.is_nan());
        let taken = |(&cell, step): (&f64, f64)| if is_within(cell + 2.0 * step) { (cell + step) - cell } else { 0.0 };
        let steps: Vec<f64> = cells.iter().zip(steps).map(taken).collect();
        let after = |count: f64, needs_slopes: bool| {
            self.at_cells(at, cells.iter().zip(&steps).map(|(cell, step)| cell + count * step).collect(), needs_slopes)
        };
        let (moved, further) = (after(1.0, self.has_errors)?, after(2.0, false)?);
        let ratio = |row: usize| match moved.distance(centre, row) {
            0.0 => 2.0,
            near => further.distance(centre, row) / near,
        };
        Ok(Side { ratios: (0..cells.len()).map(ratio).collect(), moved, steps })
    }
}
