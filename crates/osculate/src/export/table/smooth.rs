//! Cuts a smooth into bands, over each of which it hardly changes.

use osculate_engine::design::Axis;

use crate::encode::{Condition, ConditionKind, Encoding, Position, round_within};
use crate::{Missing, Model};

/// The tolerance of a band by default, as a share of the spread of the scores.
const TOLERANCE: f64 = 0.02;
/// About the most bands of a curve, and of each side of a surface, whose lines are their product. By default a table
/// stays short enough to read, and with a given tolerance, short enough for a spreadsheet.
const READABLE_BANDS: [f64; 2] = [200.0, 24.0];
const MOST_BANDS: [f64; 2] = [5000.0, 100.0];
/// An edge may move by this share of the narrower band beside it, to become a round number.
const SLACK: f64 = 0.1;

/// How finely smooths are cut.
#[derive(Clone, Copy)]
pub(super) struct Fineness {
    pub tolerance: f64,
    most_bands: [f64; 2],
}

impl Fineness {
    pub fn new(tolerance: Option<f64>, model: &Model) -> Self {
        let most_bands = if tolerance.is_some() { MOST_BANDS } else { READABLE_BANDS };
        Self { tolerance: tolerance.unwrap_or(TOLERANCE * model.spread_of_scores()), most_bands }
    }
}

/// Some values of one axis.
pub(super) struct Span {
    pub conditions: Vec<Condition>,
    /// The weights on the nodes, at each place where a table may be at its least or its greatest.
    pub corners: Vec<Vec<(usize, f64)>>,
    /// The same at its middle.
    pub centre: Vec<(usize, f64)>,
    /// Its share of the exposure at each node, if that is known.
    pub shares: Option<Vec<(usize, f64)>>,
}

/// Two knots with this many whole numbers between them have about as many rows there as any two with more.
const CROWDED: f64 = 4.0;

/// How the exposure at the points of an axis lies along it.
pub(crate) struct Spreading<'a> {
    pub position: &'a Position,
    pub points: usize,
    pub stretch: f64,
    /// For each point, the share of its exposure that is exactly at it. The rest is taken to lie evenly up to halfway
    /// to the next. It may be empty.
    pub sharpness: &'a [f64],
}

impl Spreading<'_> {
    fn value(&self, point: usize) -> f64 {
        self.position.value(point as f64 / self.stretch)
    }

    /// For whole numbers, the share of some values in what is not exactly at a point. That lies on the numbers between
    /// it and its neighbours, and most on the nearest. `None` if there are none.
    fn share_of_numbers(&self, point: usize, lower: f64, upper: f64) -> Option<f64> {
        let own = self.value(point);
        let (mut inside, mut total) = (0.0, 0.0);
        for other in [point.saturating_sub(1), (point + 1).min(self.points - 1)].map(|point| self.value(point)) {
            let [first, end] = [own.min(other).floor() + 1.0, own.max(other).ceil()];
            let hat = |from: f64, to: f64| (to - from).max(0.0) * (other - (from + to - 1.0) / 2.0) / (other - own);
            if first < end {
                let weight = (end - first).min(CROWDED);
                inside +=
                    weight * hat(first.max(lower.ceil()).min(end), end.min(upper.ceil()).max(first)) / hat(first, end);
                total += weight;
            }
        }
        (total > 0.0).then(|| inside / total)
    }

    /// Each point's share in the values from `lower` up to `upper`, which is left out.
    pub fn shares(&self, lower: f64, upper: f64) -> Vec<(usize, f64)> {
        let last = (self.points - 1) as f64;
        let shift = if self.position.is_whole() { 0.5 } else { 0.0 };
        let [low, high] = [(lower, 0.0), (upper, last)].map(|(edge, end)| {
            match edge.is_finite()
                && !(self.position.cyclic && edge >= self.position.knots[self.position.knots.len() - 1])
            {
                true => self.position.of(edge - shift) * self.stretch,
                false => end,
            }
        });
        let share = |point: usize| {
            let [from, to] = [(point as f64 - 0.5).max(0.0), (point as f64 + 0.5).min(last)];
            let sharp = self.sharpness.get(point).copied().unwrap_or(0.0);
            let is_inside = f64::from((lower..upper).contains(&self.value(point)));
            let of_rest = match self.position.is_whole() {
                true => self.share_of_numbers(point, lower, upper).unwrap_or(is_inside),
                false => (to.min(high) - from.max(low)).max(0.0) / (to - from),
            };
            (point, sharp * is_inside + (1.0 - sharp) * of_rest)
        };
        (low.floor() as usize..=(high.ceil() as usize).min(self.points - 1))
            .map(share)
            .filter(|own| own.1 > 0.0)
            .collect()
    }
}

impl Span {
    /// Every row, with this weight on the first node.
    pub fn whole(weight: f64) -> Self {
        Self::at(Vec::new(), vec![(0, weight)], (weight == 1.0).then(|| vec![(0, 1.0)]))
    }

    /// One that is a single place.
    pub fn at(conditions: Vec<Condition>, centre: Vec<(usize, f64)>, shares: Option<Vec<(usize, f64)>>) -> Self {
        Self { conditions, corners: vec![centre.clone()], centre, shares }
    }
}

/// The values of a table, in rows of `width`.
pub(super) struct Surface {
    pub values: Vec<f64>,
    pub width: usize,
}

impl Surface {
    /// Halfway between the least and the greatest value over two spans, and the distance to both.
    pub fn middle(&self, outer: &Span, inner: &Span) -> (f64, f64) {
        let at = |down: &[(usize, f64)], across: &[(usize, f64)]| {
            let in_row = |row: usize| {
                across.iter().map(|(column, weight)| weight * self.values[row * self.width + column]).sum::<f64>()
            };
            down.iter().map(|&(row, weight)| weight * in_row(row)).sum::<f64>()
        };
        let values = outer.corners.iter().flat_map(|down| inner.corners.iter().map(move |across| at(down, across)));
        let (low, high) = values.fold((f64::MAX, f64::MIN), |ends, value| (ends.0.min(value), ends.1.max(value)));
        ((low + high) / 2.0, (high - low) / 2.0)
    }

    /// The most that the table changes from each node of an axis to the next.
    fn rises(&self, points: usize, is_inner: bool) -> Vec<f64> {
        let (along, across, count) =
            if is_inner { (1, self.width, self.values.len() / self.width) } else { (self.width, 1, self.width) };
        let rise = |at: usize| (self.values[at + along] - self.values[at]).abs();
        (0..points - 1)
            .map(|node| (0..count).map(|other| rise(node * along + other * across)).fold(0.0, f64::max))
            .collect()
    }

    /// The bands of an axis of hats, then the spans of any special codes and of a missing cell.
    pub fn bands(
        &self,
        (encoding, axis, sharpness): (&Encoding, &Axis, &[f64]),
        is_inner: bool,
        Fineness { tolerance, most_bands }: Fineness,
        is_side: bool,
    ) -> Vec<Span> {
        let &Axis::LinearBSpline { feature, points, stretch, .. } = axis else { return Vec::new() };
        let mut terms = encoding.inputs.iter().zip(encoding.starts()).filter(|term| term.1.0 == feature);
        let Some((term, position)) = terms.find_map(|(term, _)| Some((term, term.position()?))) else {
            return Vec::new();
        };
        let knots = &position.knots;
        let rises = self.rises(points, is_inner);
        let last = (points - 1) as f64;
        let most = most_bands[usize::from(is_side)];
        let spots = even_rises(&rises, (2.0 * tolerance).max(rises.iter().sum::<f64>() / most));
        let edges: Vec<f64> = spots.iter().map(|spot| position.value(spot / stretch)).collect();

        let weights = |spot: f64| {
            let node = (spot as usize).min(points - 2);
            vec![(node, 1.0 - (spot - node as f64)), (node + 1, spot - node as f64)]
        };
        let name = term.subject();
        let is_date = encoding.is_date(&name);
        let is_whole = !is_date && position.is_whole();
        let spreading = Spreading { position, points, stretch, sharpness };
        let edges = round_edges(position, edges, is_whole);
        let band = |at: usize| {
            let ends =
                [at.checked_sub(1).map(|before| edges[before]), edges.get(at).map(|edge| edge - f64::from(is_whole))];
            let [low, high] = [(ends[0], 0.0), (ends[1], last)]
                .map(|(edge, end)| edge.map_or(end, |edge| position.of(edge) * stretch));
            let inside = (low.ceil() as usize..=high as usize).map(|node| node as f64);
            let cycle = [knots[0], knots[knots.len() - 1]].map(|end| position.cyclic.then_some(end));
            let (lower, upper) = (ends[0].or(cycle[0]), ends[1].or(cycle[1]));

            let (kind, level) = match is_whole {
                true => (ConditionKind::Whole, whole_range(lower, upper)),
                false => (ConditionKind::Band, interval(lower, upper, is_date)),
            };
            let conditions = vec![Condition { lower, upper, ..Condition::new(&name, kind, Some(level)) }];
            let after = edges.get(at).copied().unwrap_or(f64::INFINITY);
            Span {
                conditions,
                corners: [low, high].into_iter().chain(inside).map(weights).collect(),
                centre: weights((low + high) / 2.0),
                shares: Some(spreading.shares(ends[0].unwrap_or(f64::NEG_INFINITY), after)),
            }
        };
        let apart =
            |condition: Condition, node: usize| Span::at(vec![condition], vec![(node, 1.0)], Some(vec![(node, 1.0)]));
        let first_code = points + usize::from(position.fill.is_none());
        let codes = term.special().into_iter().zip(first_code..).map(|(code, node)| apart(code, node));
        let condition = Condition::new(&name, ConditionKind::Missing, None);
        let of_missing = match position.fill {
            Some(fill) => Span::at(vec![condition], weights(position.of(fill) * stretch), Some(Vec::new())),
            None => apart(condition, points),
        };
        (0..=edges.len())
            .map(band)
            .chain(codes)
            .chain((encoding.missing == Missing::Fill).then_some(of_missing))
            .collect()
    }
}

/// The places among the nodes that cut the sum of the rises into equal parts of at most `most`.
fn even_rises(rises: &[f64], most: f64) -> Vec<f64> {
    let total: f64 = rises.iter().sum();
    let parts = if total > 0.0 { (total / most).ceil() as usize } else { 1 };
    let mut spots = Vec::new();
    let mut before = 0.0;
    for (node, rise) in rises.iter().enumerate() {
        let due = |count: usize| total * (count + 1) as f64 / parts as f64;
        while spots.len() + 1 < parts && due(spots.len()) < before + rise {
            spots.push(node as f64 + (due(spots.len()) - before) / rise);
        }
        before += rise;
    }
    spots
}

fn whole_range(lower: Option<f64>, upper: Option<f64>) -> String {
    match (lower, upper) {
        (None, None) => "any".into(),
        (None, Some(upper)) => format!("up to {upper}"),
        (Some(lower), None) => format!("{lower} and over"),
        (Some(lower), Some(upper)) if lower == upper => lower.to_string(),
        (Some(lower), Some(upper)) => format!("{lower} to {upper}"),
    }
}

fn round_edges(position: &Position, edges: Vec<f64>, is_whole: bool) -> Vec<f64> {
    let first = position.knots[0];
    let last = position.knots[position.knots.len() - 1];
    let round = |near: &[f64]| round_within(near[1], SLACK * (near[1] - near[0]).min(near[2] - near[1]));
    let mut edges: Vec<f64> = [&[first], &edges[..], &[last]].concat().windows(3).map(round).collect();
    edges.iter_mut().filter(|_| is_whole).for_each(|edge| *edge = edge.ceil() + 0.0);
    edges.retain(|&edge| first < edge && edge <= last);
    edges.dedup();
    edges
}

/// A band that holds its lower end and not its upper one.
pub(super) fn interval(lower: Option<f64>, upper: Option<f64>, is_date: bool) -> String {
    let spell = |edge: f64| if is_date { crate::data::date_level(edge) } else { edge.to_string() };
    let opening = lower.map_or("(-Inf".into(), |lower| format!("[{}", spell(lower)));
    format!("{opening},{})", upper.map_or("Inf".into(), spell))
}
