//! The rows from which blocks of neighbours are drawn.

use osculate_engine::design::{Places, Rows};
use osculate_numerics::random::{mix, uniform};
use osculate_numerics::simd::dense;
use osculate_numerics::simd::vector::{dot, sum};
use osculate_numerics::work::Part;

use super::metric::Metric;
use crate::Result;
use crate::additive::Pilot;

/// The centres could resolve no finer scale than so many rows do.
const MOST_ROWS: usize = 20_000;
const LOCATED_ROWS: usize = 512;
/// The odds that a block comes from a short stretch of the rows. Most should be as dense as the final fit's rows are.
const NARROW_STRETCHES: f64 = 0.15;
/// A block lies about the worst fitted of so many random rows, as that is where there is most to learn.
const ANCHOR_DRAWS: u64 = 4;
/// Where rows can be spared, one whose slope is below this share of a telling row's is kept in proportion to it.
const TELLING: f64 = 0.2;
/// A robust loss is stood in for by squares of residuals, which are cut at this multiple of their upper quartile.
const CUT_RESIDUALS: f64 = 3.0;

pub(super) struct Pool {
    /// Which of the pilot's fits gives it shapes.
    pub fit: usize,
    pub rows: Rows<'static>,
    /// Whether that fit has seen each row.
    pub is_seen: Vec<bool>,
    /// See `centers::slopes`.
    slopes: Vec<f64>,
    points: Vec<f32>,
    squared_lengths: Vec<f64>,
}

/// The chance that each row is kept. Where events are rare, a block of random rows would hold too few to learn from.
fn chances(pilot: &Pilot, fit: usize) -> Vec<f64> {
    let rows = &pilot.rows;
    let most = MOST_ROWS;
    if rows.len() <= most || !(pilot.family.has_log_link() || pilot.family.probability_link().is_some()) {
        return vec![1.0; rows.len()];
    }
    let sizes = super::centers::slopes(pilot.family, rows, &pilot.scores(&pilot.fits[fit], rows));
    let telling = TELLING * dot(&sizes, &sizes) / sum(&sizes);
    sizes.iter().map(|size| (size / telling).min(1.0)).collect()
}

impl Pool {
    pub fn new(pilot: &Pilot, fit: usize) -> Self {
        let most = MOST_ROWS;
        let chances = chances(pilot, fit);
        let is_kept = |&row: &usize| row == 0 || uniform(fit as u64, row as u64) < chances[row];
        let kept: Vec<usize> = (0..chances.len()).filter(is_kept).take(most).collect();
        let mut rows = pilot.rows.take(&kept);
        rows.weights.to_mut().iter_mut().zip(&kept).skip(1).for_each(|(weight, &row)| *weight /= chances[row]);
        let is_seen = kept.iter().map(|&row| Pilot::has_seen(fit, &pilot.rows, row)).collect();
        let slopes = super::centers::slopes(pilot.family, &rows, &pilot.scores(&pilot.fits[Pilot::OWN], &rows));
        Self { fit, rows, is_seen, slopes, points: Vec::new(), squared_lengths: Vec::new() }
    }

    /// Pulls wild targets in towards the pilot's scores, and returns the mean square of the residuals that are left.
    pub fn cut_residuals(&mut self, pilot: &Pilot) -> f64 {
        let scores = pilot.scores(&pilot.fits[self.fit], &self.rows);
        let targets = self.rows.targets.to_mut();
        let mut sizes: Vec<f64> = targets.iter().zip(&scores).map(|(target, score)| (target - score).abs()).collect();
        let limit = CUT_RESIDUALS * *sizes.select_nth_unstable_by(scores.len() * 3 / 4, f64::total_cmp).1;
        targets
            .iter_mut()
            .zip(&scores)
            .for_each(|(target, score)| *target = target.min(score + limit).max(score - limit));
        sizes.iter().map(|size| size.min(limit).powi(2)).sum::<f64>() / sizes.len() as f64
    }

    /// Finds the points by which neighbours are judged.
    pub fn place(&mut self, part: &Part<'_>, pilot: &Pilot, metric: &Metric, matrix: &[f64]) -> Result<()> {
        let rows = self.rows.len();
        let mut places = Places::default();
        self.points.clear();
        for first in (0..rows).step_by(LOCATED_ROWS) {
            part.check()?;
            pilot.grid.locate(&self.rows.features.slice(first..rows.min(first + LOCATED_ROWS)), &mut places);
            let mixed = metric.mixed(&metric.unmixed(pilot, self.fit, &places), matrix, false);
            self.points.extend(mixed.iter().map(|&value| value as f32));
        }
        self.squared_lengths = self.points.chunks_exact(metric.len()).map(|point| dot(point, point)).collect();
        Ok(())
    }

    /// A random row, and then its nearest among a stretch of the rows.
    pub fn neighbours(&self, most: usize, seed: u64) -> Vec<usize> {
        let all = self.rows.len();
        let count = most.min(self.rows.len());
        let size = (count as f64 * (all as f64 / count as f64).powf(uniform(seed, 0).powf(NARROW_STRETCHES))) as usize;
        let size = size.clamp(count, all);
        let width = self.points.len() / all;
        let first = (mix(seed, 1) % (all - size + 1) as u64) as usize;
        let draws = (0..ANCHOR_DRAWS).map(|draw| first + (mix(seed, 2 + draw) % size as u64) as usize);
        let anchor = draws.max_by(|&a, &b| self.slopes[a].total_cmp(&self.slopes[b])).unwrap_or(first);
        let query: Vec<f64> =
            self.points[anchor * width..][..width].iter().map(|&value| -2.0 * f64::from(value)).collect();
        let mut distances = self.squared_lengths[first..first + size].to_vec();
        dense::multiply(&self.points[first * width..(first + size) * width], &query, &mut distances, false);
        distances[anchor - first] = f64::NEG_INFINITY;
        let mut ranked: Vec<(f64, usize)> = distances.into_iter().zip(first..).collect();
        let order = |a: &(f64, usize), b: &(f64, usize)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1));
        ranked.select_nth_unstable_by(count - 1, order);
        ranked[..count].sort_unstable_by(order);
        ranked[..count].iter().map(|row| row.1).collect()
    }
}
