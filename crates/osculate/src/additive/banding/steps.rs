//! The steps of one rating factor: the bands of a number, or the groups of a category's levels.

use std::ops::Range;

use super::cells::Cells;
use super::sample::Sample;
use super::segments::{Sums, cheapest, make_monotone, running};
use crate::Monotone;
use crate::encode::{Grouping, RatingFactor};
use crate::export::LISTED_LEVELS;

/// A band has at least this share of the exposure that each of the most bands allowed would have.
const LEAST_EXPOSURE: f64 = 0.08;
/// Each half of a digit in a break costs this share of a line, and the second share of what each band may explain.
const PRICE_OF_DIGITS: f64 = 0.3;
const SHARE_OF_DIGITS: f64 = 4e-3;
/// About this share of what breaks could do for a pair is realised by its few lines.
const PAIR_SHARE: f64 = 0.5;
/// To the other factor of a pair, a number with fewer bands than this has so many even parts in their place. Else two
/// that matter only together would each wait for the other to be cut.
const FEWEST_PARTS: usize = 4;
/// The most levels of a large category that leave its base.
const MOST_APART: usize = 100;
/// A price that no line is worth, and that can still be added up.
const PROHIBITIVE: f64 = 1e300;

pub(super) struct Steps<'f> {
    factor: &'f RatingFactor,
    pub cells: Cells,
    /// 1 if they must rise and -1 if they must fall.
    pub way: Option<f64>,
    /// Whether the smooth model makes nothing of it. It then must not make up for what the steps of others miss.
    pub is_idle: bool,
    /// What each cell adds to the score, and its sums when that was chosen.
    effects: Vec<f64>,
    sums: Vec<Sums>,
    /// For a number, the ranked cells of each band.
    bands: Vec<Range<usize>>,
    /// The feature of each cell. Those of the base have none.
    pub groups: Vec<Option<usize>>,
}

impl<'f> Steps<'f> {
    /// It starts with a step for each cell, at the mean of what the factor's own terms add to the `scores`.
    pub fn new(factor: &'f RatingFactor, cells: Cells, way: Option<Monotone>, sample: &Sample, scores: &[f64]) -> Self {
        let way = way.map(|way| if way == Monotone::Increasing { 1.0 } else { -1.0 });
        let sums = sample.tally(cells.count + 1, scores, |row| cells.of_rows[row] as usize);
        let effects = sums.iter().map(|sums| sums.mean()).collect();
        Self { factor, cells, way, is_idle: false, effects, sums, bands: Vec::new(), groups: Vec::new() }
    }

    pub fn is_number(&self) -> bool {
        self.factor.levels().is_none()
    }

    pub fn add_effects(&self, sign: f64, scores: &mut [f64]) {
        scores
            .iter_mut()
            .zip(&self.cells.of_rows)
            .for_each(|(score, &cell)| *score += sign * self.effects[cell as usize]);
    }

    /// The cells that a pair may tell apart: each band, code and missing cell of a number, or the heaviest levels.
    pub fn sides(&self) -> Vec<Range<usize>> {
        let mut apart: Vec<usize> = (if self.is_number() { self.cells.ranked } else { 0 }..self.cells.count).collect();
        apart.sort_by(|&a, &b| self.sums[b].exposure.total_cmp(&self.sums[a].exposure));
        apart.truncate(LISTED_LEVELS);
        self.bands.iter().cloned().chain(apart.into_iter().map(|cell| cell..cell + 1)).collect()
    }

    /// About how many lines of the tariff it takes.
    pub fn lines(&self) -> usize {
        let apart = self.groups[if self.is_number() { self.cells.ranked } else { 0 }..].iter().flatten().count();
        if self.is_number() || self.cells.count > LISTED_LEVELS {
            self.bands().max(1) + apart
        } else {
            self.cells.count
        }
    }

    /// How many of the first sides are bands.
    pub fn bands(&self) -> usize {
        self.bands.len()
    }

    /// The side of each cell. The rest share one after the last.
    pub fn side_of_cells(&self) -> Vec<usize> {
        let sides = self.sides();
        let mut of_cells = vec![sides.len(); self.cells.count + 1];
        sides.into_iter().enumerate().for_each(|(side, cells)| of_cells[cells].fill(side));
        of_cells
    }

    /// For each side of another factor, the running sums over this number's cells of what no single factor explains.
    pub fn tabulate(&self, other: &Self, sample: &Sample, residuals: &[f64]) -> Vec<Vec<Sums>> {
        if !self.is_number() {
            return Vec::new();
        }
        let (mut sides, count) = (other.side_of_cells(), self.cells.count);
        if other.is_number() && other.bands() < FEWEST_PARTS && !other.cells.are_given {
            let ranked = other.cells.ranked;
            sides[ranked..].iter_mut().for_each(|side| *side += FEWEST_PARTS);
            (0..ranked).for_each(|cell| sides[cell] = cell * FEWEST_PARTS / ranked);
        }
        let place = |row: usize| sides[other.cells.of_rows[row] as usize] * count + self.cells.of_rows[row] as usize;
        let table = sample.tally((sides[sides.len() - 1] + 1) * count, residuals, place);
        let mean = |cell: usize| table[cell..].iter().step_by(count).copied().sum::<Sums>().mean();
        let means: Vec<f64> = (0..count).map(mean).collect();
        let centred = |(cell, mean): (&Sums, &f64)| Sums { total: cell.total - mean * cell.curvature, ..*cell };
        table.chunks(count).map(|side| running(side.iter().zip(&means).map(centred))).collect()
    }

    /// Chooses them anew, and keeps the `residuals` up to date. `interactions` are from `tabulate`.
    pub fn choose(&mut self, most: usize, sample: &Sample, interactions: &[Vec<Vec<Sums>>], residuals: &mut [f64]) {
        self.add_effects(1.0, residuals);
        self.sums = sample.tally(self.cells.count + 1, residuals, |row| self.cells.of_rows[row] as usize);
        let of_others =
            residuals.iter().zip(&self.cells.of_rows).map(|(own, &cell)| own - self.sums[cell as usize].mean());
        let price = if self.is_idle { PROHIBITIVE } else { sample.price(of_others) };
        let ranked = self.cells.ranked;
        self.way.iter().for_each(|&way| make_monotone(&mut self.sums[..ranked], way));
        let members = if self.is_number() {
            self.bands = self.cut(most, (price, sample.fewest_rows), interactions);
            self.with_cells_apart(self.bands.clone(), price)
        } else if self.way.is_some() || self.factor.is_cut() {
            self.with_cells_apart(merged(&self.sums[..ranked], price), price)
        } else {
            self.clusters(price)
        };
        self.groups = vec![None; self.cells.count + 1];
        self.effects = vec![self.total(&members[0]).mean(); self.cells.count + 1];
        for (group, cells) in members[1..].iter().enumerate() {
            let mean = self.total(cells).mean();
            cells.iter().for_each(|&cell| (self.groups[cell], self.effects[cell]) = (Some(group), mean));
        }
        self.add_effects(-1.0, residuals);
    }

    fn total(&self, cells: &[usize]) -> Sums {
        cells.iter().map(|&cell| self.sums[cell]).sum()
    }

    fn cut(&self, most: usize, (price, fewest_rows): (f64, f64), interactions: &[Vec<Vec<Sums>>]) -> Vec<Range<usize>> {
        let Cells { ranked, ref breaks, are_given, .. } = self.cells;
        if are_given {
            return (0..ranked).map(|cell| cell..cell + 1).collect();
        }
        let own = running(self.sums[..ranked].iter().copied());
        let least = LEAST_EXPOSURE * self.sums.iter().copied().sum::<Sums>().exposure / most as f64;
        let explained = self.sums[..ranked].iter().map(|cell| cell.explained()).sum::<f64>() - own[ranked].explained();
        let of_digits = PRICE_OF_DIGITS * price + SHARE_OF_DIGITS * explained / most as f64;
        cheapest(ranked, most, |cells| {
            let band = own[cells.end] - own[cells.start];
            if cells.len() < ranked && (band.exposure < least || band.rows < fewest_rows) {
                return f64::INFINITY;
            }
            let of_pairs: f64 =
                interactions.iter().flatten().map(|side| (side[cells.end] - side[cells.start]).explained()).sum();
            let awkwardness = breaks.get(cells.end - 1).map_or(0.0, |edge| edge.awkwardness);
            price + of_digits * awkwardness - band.explained() - PAIR_SHARE * of_pairs
        })
    }

    /// The cells of each group, with the heaviest run first as the base. A code or a missing cell joins the base unless
    /// it differs from it.
    fn with_cells_apart(&self, runs: Vec<Range<usize>>, price: f64) -> Vec<Vec<usize>> {
        let mut members: Vec<Vec<usize>> = runs.into_iter().map(Vec::from_iter).collect();
        if self.sums[..self.cells.ranked].iter().all(|cell| cell.rows == 0.0) {
            let apart = self.cells.ranked..self.cells.count;
            let heaviest = apart.max_by(|&a, &b| self.sums[a].exposure.total_cmp(&self.sums[b].exposure));
            members = vec![(0..self.cells.ranked).chain(heaviest).collect()];
        }
        let exposure = |at: &usize| self.total(&members[*at]).exposure;
        let heaviest = (0..members.len()).max_by(|a, b| exposure(a).total_cmp(&exposure(b)));
        let base = heaviest.map_or(Vec::new(), |heaviest| members.remove(heaviest));
        let differs =
            |cell: &usize| !base.contains(cell) && self.sums[*cell].cost_of_joining(self.total(&base)) > price;
        members.extend((self.cells.ranked..self.cells.count).filter(differs).map(|cell| vec![cell]));
        members.insert(0, base);
        members
    }

    /// The same for levels in any order. A short category has a line for each level anyway. In a long one, a level
    /// must be worth its line, and the others are the base.
    fn clusters(&self, price: f64) -> Vec<Vec<usize>> {
        let mut levels: Vec<usize> = (0..self.cells.count).filter(|&level| self.sums[level].rows > 0.0).collect();
        let all = self.total(&levels);
        let mut units: Vec<Vec<usize>> = Vec::new();
        if levels.len() > LISTED_LEVELS {
            let worth = |&level: &usize| self.sums[level].cost_of_joining(all - self.sums[level]);
            levels.sort_by(|a, b| worth(b).total_cmp(&worth(a)));
            let apart = levels.partition_point(|level| worth(level) > price).min(MOST_APART);
            units.extend((apart < levels.len()).then(|| levels.split_off(apart)));
        }
        units.extend(levels.into_iter().map(|level| vec![level]));
        let heaviest = units.iter().max_by(|a, b| self.total(a).exposure.total_cmp(&self.total(b).exposure)).cloned();
        units.sort_by(|a, b| self.total(a).mean().total_cmp(&self.total(b).mean()));
        let runs = merged(&Vec::from_iter(units.iter().map(|unit| self.total(unit))), price);
        let mut members: Vec<Vec<usize>> = runs.into_iter().map(|run| units[run].concat()).collect();
        members.sort_by_key(|group| heaviest.as_ref().is_none_or(|heaviest| !group.contains(&heaviest[0])));
        members.resize(members.len().max(1), Vec::new());
        members
    }

    /// Its term, unless all its cells are in the base.
    pub fn grouping(&self) -> Option<Grouping<'f>> {
        self.groups.iter().any(Option::is_some).then(|| self.grouped(|cell| self.groups[cell]))
    }

    /// With a feature for each cell, and only the breaks at which that changes.
    pub fn grouped(&self, feature: impl Fn(usize) -> Option<usize>) -> Grouping<'f> {
        let mut firsts: Vec<usize> = self.bands.iter().map(|band| band.start).collect();
        firsts.dedup_by_key(|&mut cell| feature(cell));
        let others = if self.is_number() { self.cells.ranked } else { 0 }..self.cells.count;
        Grouping {
            factor: self.factor,
            breaks: firsts.iter().skip(1).map(|&cell| self.cells.breaks[cell - 1].value).collect(),
            groups: firsts.into_iter().chain(others).map(feature).collect(),
        }
    }
}

/// The runs of some levels that differ by enough. Their scores are hardly smoothed, and so hold their own noise too,
/// which doubles the price as in Akaike's criterion.
fn merged(cells: &[Sums], price: f64) -> Vec<Range<usize>> {
    let sums = running(cells.iter().copied());
    cheapest(cells.len(), cells.len(), |run| 2.0 * price - (sums[run.end] - sums[run.start]).explained())
}
