//! A smooth as a curve over the bulk of its column, with any missing cells and special codes in slots before it.

use std::ops::Range;

use osculate_engine::design::{Axis, Grid, LookupTable};

use super::levels::MARGIN;
use super::side::{LETTERS_ACROSS, number, width};
use super::{Painter, Picture, Series, Side, ends};
use crate::data::date_level;
use crate::encode::{Position, Term, round_within};
use crate::export::Spreading;
use crate::model::{Pool, Predictor};

/// The axis leaves out a tail of up to the first share of the exposure, if that saves the second share of its length.
const TAIL: f64 = 0.002;
const LEAST_SAVING: f64 = 0.1;
/// It is logarithmic if the median is within this share of the range from the start, and the values span this ratio.
const SKEWED: f64 = 0.12;
const WIDE_RATIO: f64 = 30.0;
const BARS: f64 = 32.0;
/// The slots take no more than this share of the width, and there are no more than so many.
const MOST_ROOM: f64 = 0.4;
const MOST_SLOTS: usize = 6;
/// A band's width is averaged over this share of the axis on each side, as it jumps wherever rows bunch at a value.
const WINDOW: f64 = 0.06;
/// A curve is drawn as its running mean if it goes up and down by so many times its range, and by so many times as much
/// as that mean does.
const JAGGED: [f64; 2] = [4.0, 2.5];
/// A number with no more values than this gets a mark for each, and no line.
const FEW_VALUES: usize = 2;

/// A node that stands apart, with the left, the middle and the right of its bar.
type Slot = (usize, [f64; 3]);

/// The lines of nodes that run along one number.
struct Along<'m> {
    term: &'m Term,
    position: &'m Position,
    stretch: f64,
    /// The value at each point.
    values: Vec<f64>,
    /// For each node, summed over the lines. All 1 if they are not known.
    exposures: Vec<f64>,
    sharpness: Vec<f64>,
}

impl Along<'_> {
    /// The first point with more than a share of the exposure up to it.
    fn quantile(&self, points: Range<usize>, share: f64) -> usize {
        let mut left = share * self.exposures[points.clone()].iter().sum::<f64>();
        let is_reached = |&point: &usize| {
            left -= self.exposures[point];
            left < 0.0
        };
        points.clone().find(is_reached).unwrap_or(points.end - 1)
    }

    /// The points that are drawn, and whether their axis is logarithmic.
    fn bulk(&self, is_date: bool) -> (Range<usize>, bool) {
        let (values, count) = (&self.values, self.values.len());
        let [low, middle, high] = [TAIL, 0.5, 1.0 - TAIL].map(|share| self.quantile(0..count, share));
        let first_positive = values.partition_point(|&value| value <= 0.0);
        let is_log = !is_date
            && values[0] >= 0.0
            && first_positive <= 1
            && first_positive < high
            && values[high] > WIDE_RATIO * values[first_positive.max(low)]
            && values[middle] < SKEWED * values[high];
        let first = if is_log { first_positive } else { 0 };
        let whole = Side { is_log, range: [values[first], values[count - 1]], ..Side::default() };
        let low = if whole.share(values[low.max(first)]) > LEAST_SAVING { low } else { first };
        let high = if whole.share(values[high]) < 1.0 - LEAST_SAVING { high } else { count - 1 };
        if self.position.cyclic || low >= high { (0..count, false) } else { (low..high + 1, is_log) }
    }

    /// Of equal width along an axis. Those of whole numbers each hold equally many.
    fn bars(&self, axis: &Side) -> Vec<[f64; 3]> {
        let [low, high] = axis.range;
        let mut edges: Vec<f64> = (0..=BARS as usize).map(|bar| axis.at(bar as f64 / BARS)).collect();
        let shift = if self.position.is_whole() { 0.5 } else { 0.0 };
        if self.position.is_whole() && axis.is_log {
            edges.iter_mut().for_each(|edge| *edge = edge.round());
            edges[BARS as usize] += 1.0;
            edges.dedup();
        } else if self.position.is_whole() {
            let step = ((high - low) / BARS).ceil().max(1.0);
            edges = (0..=((high - low) / step) as usize + 1).map(|bar| low.ceil() + bar as f64 * step).collect();
        } else {
            edges[BARS as usize] = high.next_up();
        }
        let spreading = Spreading {
            position: self.position,
            points: self.values.len(),
            stretch: self.stretch,
            sharpness: &self.sharpness,
        };
        let bar = |pair: &[f64]| {
            let exposure: f64 =
                spreading.shares(pair[0], pair[1]).iter().map(|&(point, share)| share * self.exposures[point]).sum();
            let [left, right] = [pair[0] - shift, (pair[1] - shift).min(high + shift)];
            // Rounding makes the bars of a logarithmic axis unequal, and then their areas are what counts.
            let width = if axis.is_log { axis.share(right) - axis.share(left) } else { BARS.recip() };
            [left, right, exposure / (width * BARS)]
        };
        edges.windows(2).map(bar).collect()
    }
}

impl Painter<'_> {
    /// `None` unless the term is one curve, or one for each level of something.
    pub(super) fn curve(&self, term: usize) -> Option<Picture> {
        let model = self.model;
        let Predictor::Additive { grid, additive } = &model.plan().predictor else { return None };
        let &[lookup] = &additive.lookups[term][..] else { return None };
        let lookup = &grid.lookups[lookup];
        let is_by_levels = additive.terms[term].name.starts_with("s(")
            && lookup.outer.is_some_and(|outer| !grid.axes[outer].interpolates());
        let along = self.along(grid, lookup).filter(|_| lookup.outer.is_none() || is_by_levels)?;
        let name = along.term.subject();
        let is_date = model.encoder().encoding.is_date(&name);
        let (points, is_log) = along.bulk(is_date);
        let mut range = [along.values[points.start], along.values[points.end - 1]];
        if range[0] == range[1] {
            range = [-1.0, 1.0].map(|sign| range[0] + sign * range[0].abs().max(1.0));
        }
        let title = if is_log { format!("{name} (logarithmic)") } else { name };
        let mut x = if is_date { Side::of_dates(title, range) } else { Side::of_numbers(title, range, is_log) };
        x.ticks.retain(|tick| is_date || !along.position.is_whole() || tick.0.fract() == 0.0);
        let mut picture = Picture::default();
        let has_exposures = model.experience().is_some();
        picture.bars = if has_exposures { along.bars(&x) } else { Vec::new() };
        if points.len() + usize::from(is_log) < along.values.len() {
            let [first, last] = [along.values[0], along.values[along.values.len() - 1]];
            let spell = |value: f64| {
                if is_date { date_level(value.floor()) } else { number(round_within(value, 1e-3 * value.abs())) }
            };
            picture.notes.push(format!(
                "The data runs from {} to {}, and its thin tails are not drawn.",
                spell(first),
                spell(last)
            ));
        }

        let zero = (is_log && along.values[0] == 0.0).then(|| (0, "0".to_owned()));
        let mut apart: Vec<(usize, String)> = (along.values.len()..).zip(along.position.apart()).chain(zero).collect();
        apart.retain(|slot| along.exposures[slot.0] > 0.0);
        apart.truncate(MOST_SLOTS);
        let slots = make_room(&mut x, &apart, &picture.bars);
        let bar = |&(node, [left, _, right]): &Slot| [left, right, along.exposures[node]];
        picture.bars.extend(slots.iter().filter(|_| has_exposures).map(bar));

        let levels =
            model.shapes().into_iter().find(|shape| shape.name == additive.terms[term].name).filter(|_| is_by_levels);
        for (line, nodes) in grid.lines(lookup, true).enumerate() {
            for output in 0..model.outputs() {
                let origin = if lookup.outer.is_none() { self.origin(term, output) } else { 0.0 };
                let value = |node: usize| model.raw_coefficients()[node * model.outputs() + output] - origin;
                let error =
                    |at: usize| additive.uncertainty.as_ref().map_or(0.0, |found| self.reach * found.errors[nodes[at]]);
                let point = |place: f64, at: usize, reach: f64| {
                    [place, value(nodes[at]), value(nodes[at]) - reach, value(nodes[at]) + reach]
                };
                let places = Vec::from_iter(points.clone().map(|at| x.share(along.values[at])));
                let squares = Vec::from_iter(points.clone().map(|at| error(at).powi(2)));
                let reaches = running_mean(&places, &squares, &vec![1.0; squares.len()]).into_iter().map(f64::sqrt);
                let level = levels
                    .as_ref()
                    .and_then(|shape| shape.axes[0].levels.get(line).cloned())
                    .filter(|_| grid.lines(lookup, true).count() > 1);
                let mut series = Series {
                    name: [level.unwrap_or_default(), self.output_name(output)].join(" ").trim().into(),
                    line: points.clone().zip(reaches).map(|(at, reach)| point(along.values[at], at, reach)).collect(),
                    marks: slots.iter().map(|&(at, [_, place, _])| point(place, at, error(at))).collect(),
                    specks: Vec::new(),
                };
                if along.values.len() <= FEW_VALUES && along.position.has_every_value {
                    series.marks.append(&mut series.line);
                }
                series.calm(&places, &along.exposures[points.clone()]);
                picture.series.push(series);
                if lookup.outer.is_none() {
                    picture.actual = self.actual((&along, &x), (lookup.start, &points, &slots), &value);
                }
            }
        }
        if picture.series.iter().any(|series| !series.specks.is_empty()) {
            picture.notes.push("Single values differ, as the dots show. The line is their running mean.".into());
        }
        Some(Picture { x, ..picture })
    }

    fn along(&self, grid: &Grid, lookup: &LookupTable) -> Option<Along<'_>> {
        let Axis::LinearBSpline { feature, points, stretch, .. } = grid.axes[lookup.inner] else { return None };
        let encoding = &self.model.encoder().encoding;
        let term = &encoding.inputs[encoding.input_of(feature)];
        let position = term.position()?;
        let experience = self.model.experience();
        let lines: Vec<Vec<usize>> = grid.lines(lookup, true).collect();
        let exposure =
            |at: usize| experience.map_or(1.0, |own| lines.iter().map(|line| own.exposures[line[at]].abs()).sum());
        Some(Along {
            term,
            position,
            stretch,
            values: (0..points).map(|point| position.value(point as f64 / stretch)).collect(),
            exposures: (0..lines.first()?.len()).map(exposure).collect(),
            sharpness: experience.iter().flat_map(|own| lines[0].iter().map(|&node| own.sharpness(node))).collect(),
        })
    }

    /// What a curve is measured from: the base of the rating table for a factor, and otherwise its mean.
    fn origin(&self, term: usize, output: usize) -> f64 {
        let mut lines = Self::sections(&self.fitted[output], term).flat_map(|section| &section.lines);
        let base = lines.find(|line| line.is_base).filter(|_| self.has_factors);
        let mean = self.model.plan().centres.get(term * self.model.outputs() + output).copied();
        base.map(|line| line.points).or(mean).unwrap_or(0.0)
    }

    /// A point for each pool of rows, at their mean. The nodes of the curve count from `first`.
    fn actual(
        &self,
        (along, x): (&Along<'_>, &Side),
        (first, points, slots): (usize, &Range<usize>, &[Slot]),
        value: &dyn Fn(usize) -> f64,
    ) -> Vec<[f64; 2]> {
        let pools = self.model.experience().into_iter().flat_map(|experience| &experience.pools);
        let own = pools.filter(|pool| pool.nodes.start >= first && pool.nodes.end <= first + along.exposures.len());
        let point = |pool: &Pool| {
            let nodes = pool.nodes.start - first..pool.nodes.end - first;
            if let Some(slot) = slots.iter().find(|slot| nodes == (slot.0..slot.0 + 1)) {
                return Some([slot.1[1], value(pool.nodes.start) + pool.departure]);
            }
            let drawn = nodes.start.max(points.start)..nodes.end.min(points.end);
            let total: f64 = drawn.clone().map(|at| along.exposures[at]).sum();
            let mean =
                |of: &dyn Fn(usize) -> f64| drawn.clone().map(|at| along.exposures[at] * of(at)).sum::<f64>() / total;
            (total > 0.0)
                .then(|| [x.at(mean(&|at| x.share(along.values[at]))), mean(&|at| value(first + at)) + pool.departure])
        };
        own.filter_map(point).collect()
    }
}

/// Widens an axis to hold its bars, and a slot for each of some nodes.
fn make_room(axis: &mut Side, apart: &[(usize, String)], bars: &[[f64; 3]]) -> Vec<Slot> {
    let [start, end] =
        ends(bars.iter().flat_map(|bar| [bar[0], bar[1]]).chain(axis.range).map(|value| axis.share(value)));
    let widest = apart.iter().map(|slot| width(&slot.1)).fold(0.0, f64::max) / LETTERS_ACROSS;
    // With half a slot more, to set them off from the curve.
    let count = if apart.is_empty() { 0.0 } else { apart.len() as f64 + 0.5 };
    let room = (widest * count).min(MOST_ROOM);
    let slot = room / (1.0 - room) * (end - start) / count.max(1.0);
    let place = |at: f64| axis.at(start - (count - at) * slot);
    let half = (0.5 - MARGIN).min(0.5 / BARS / slot);
    let slots: Vec<_> =
        (0..apart.len()).map(|at| (apart[at].0, [-half, 0.0, half].map(|by| place(at as f64 + 0.5 + by)))).collect();
    let ticks = slots
        .iter()
        .zip(apart)
        .map(|(slot, own)| (slot.1[1], own.1.clone()))
        .chain(axis.ticks.iter().cloned())
        .collect();
    *axis = Side { range: [place(0.0), axis.at(end)], ticks, ..axis.clone() }.across(widest * count > MOST_ROOM);
    slots
}

impl Series {
    /// Makes specks of a jagged line, and draws their running mean in its place.
    fn calm(&mut self, places: &[f64], exposures: &[f64]) {
        let values = Vec::from_iter(self.line.iter().map(|point| point[1]));
        let means = running_mean(&places[..values.len()], &values, exposures);
        let travel = |values: &[f64]| values.windows(2).map(|pair| (pair[1] - pair[0]).abs()).sum::<f64>();
        let [low, high] = ends(values.iter().copied());
        if travel(&values) > (JAGGED[0] * (high - low)).max(JAGGED[1] * travel(&means)) {
            self.specks = self.line.iter().map(|point| [point[0], point[1]]).collect();
            for ((point, mean), value) in self.line.iter_mut().zip(means).zip(values) {
                point[1..].iter_mut().for_each(|height| *height += mean - value);
            }
        }
    }
}

/// That of each value's neighbours, with weights that also fall with their distance.
fn running_mean(places: &[f64], values: &[f64], weights: &[f64]) -> Vec<f64> {
    let around = |(centre, own): (&f64, &f64)| {
        let near =
            places.iter().zip(weights).map(|(place, weight)| weight * (1.0 - (place - centre).abs() / WINDOW).max(0.0));
        let total: f64 = near.clone().sum();
        if total > 0.0 { near.zip(values).map(|(weight, value)| weight * value).sum::<f64>() / total } else { *own }
    };
    places.iter().zip(values).map(around).collect()
}
