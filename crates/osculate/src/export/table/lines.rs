//! The lines of a rating table while they are still functions of the coefficients, so that they can be moved to a base
//! and given intervals.

use super::Rating;
use crate::Model;
use crate::encode::{Condition, ConditionKind};

/// A category of up to so many levels has a line for each. A longer one leaves out those that are rated as an unseen
/// level is.
pub(crate) const LISTED_LEVELS: usize = 25;

#[derive(Clone, Debug, Default)]
pub(crate) struct Line {
    pub conditions: Vec<Condition>,
    pub points: f64,
    pub error: f64,
    pub exposure: Option<f64>,
    /// What would have to be added to the scores of its training rows to match their targets.
    pub departure: Option<f64>,
    /// The slopes of its points in the coefficients, with those of each model after those of the one before.
    pub slopes: Vec<(usize, f64)>,
    /// Whether it is to have no points.
    pub is_base: bool,
}

/// The lines of one term.
#[derive(Clone, Debug)]
pub(crate) struct Section {
    pub name: String,
    /// The position of its term among the model's.
    pub term: usize,
    pub lines: Vec<Line>,
    /// Whether every row meets just one of them, so that all can be moved by the same amount.
    pub is_partition: bool,
}

/// For one output of a model, or for the product of two.
#[derive(Clone)]
pub(crate) struct Tariff<'m> {
    pub(super) models: Vec<&'m Model>,
    pub(super) base: Line,
    pub sections: Vec<Section>,
}

impl Line {
    pub fn kind(&self) -> ConditionKind {
        self.conditions[0].kind
    }

    pub fn is_per_unit(&self) -> bool {
        self.conditions.iter().any(|condition| condition.kind == ConditionKind::PerUnit)
    }

    /// Adds a multiple of another's points.
    pub(super) fn add(&mut self, factor: f64, other: &Self) {
        self.points += factor * other.points;
        self.slopes.extend(other.slopes.iter().map(|&(at, slope)| (at, factor * slope)));
    }

    fn absorb(&mut self, other: &Self) {
        let total =
            |line: &Self| line.exposure.and_then(|own| if own > 0.0 { Some(own * line.departure?) } else { Some(0.0) });
        let totals = total(self).zip(total(other));
        self.exposure = self.exposure.zip(other.exposure).map(|(own, more)| own + more);
        self.departure =
            totals.zip(self.exposure).map(|((own, more), all)| (own + more) / all).filter(|own| own.is_finite());
        self.is_base |= other.is_base;
    }

    /// Whether its one condition is a band that holds a value.
    pub(super) fn holds(&self, value: f64) -> bool {
        let [Condition { kind, lower, upper, .. }] = self.conditions[..] else { return false };
        let end = upper.unwrap_or(f64::INFINITY) + f64::from(kind == ConditionKind::Whole);
        matches!(kind, ConditionKind::Band | ConditionKind::Whole)
            && lower.is_none_or(|lower| lower <= value)
            && value < end
    }
}

impl Section {
    /// Gives the levels of a long category that are rated as an unseen one is to its line.
    pub(super) fn fold_levels(&mut self) {
        let is_long = self.lines.len() > LISTED_LEVELS + 1;
        let Some(mut unseen) =
            self.lines.pop_if(|last| is_long && last.conditions.len() == 1 && last.kind() == ConditionKind::Unseen)
        else {
            return;
        };
        let points = unseen.points;
        let is_alike = |line: &mut Line| line.points == points && line.kind() == ConditionKind::Level;
        self.lines.extract_if(.., is_alike).for_each(|line| unseen.absorb(&line));
        self.lines.push(unseen);
    }

    /// Makes one of neighbouring bands that a constraint has tied.
    pub(super) fn join_bands(&mut self) {
        self.lines.dedup_by(|next, kept| {
            let are_tied =
                [&next, &kept].iter().all(|line| line.kind() == ConditionKind::Band) && next.points == kept.points;
            if are_tied {
                kept.absorb(next);
                kept.conditions[0] = kept.conditions[0].band_up_to(&next.conditions[0]);
            }
            are_tied
        });
    }

    /// Unless one is marked already, the line with most exposure becomes the base.
    pub(super) fn choose_base(&mut self) {
        if self.is_partition && self.lines.iter().all(|line| !line.is_base) {
            let known = self.lines.iter_mut().rev().filter(|line| line.exposure.is_some());
            let heaviest =
                known.max_by(|a, b| a.exposure.partial_cmp(&b.exposure).unwrap_or(std::cmp::Ordering::Equal));
            heaviest.into_iter().for_each(|line| line.is_base = true);
        }
    }

    /// A row that meets no line gets no points, so a line for rows that training lacked is needless if it has none.
    fn drop_idle_lines(&mut self) {
        for kind in [ConditionKind::Unseen, ConditionKind::Missing] {
            let has_kind = |line: &Line, kind| line.conditions.iter().any(|condition| condition.kind == kind);
            let is_caught =
                kind == ConditionKind::Missing && self.lines.iter().any(|line| has_kind(line, ConditionKind::Unseen));
            let is_empty =
                |line: &Line| line.exposure.map_or(kind == ConditionKind::Unseen, |exposure| exposure == 0.0);
            self.lines.retain(|line| {
                is_caught || !(has_kind(line, kind) && line.points == 0.0 && line.error == 0.0 && is_empty(line))
            });
        }
    }
}

impl Tariff<'_> {
    /// Moves the points of each term's base line to the table's own.
    pub fn rebased(mut self) -> Self {
        for section in &mut self.sections {
            if let Some(base) = section.lines.iter().find(|line| line.is_base && section.is_partition).cloned() {
                section.lines.iter_mut().for_each(|line| line.add(-1.0, &base));
                self.base.add(1.0, &base);
            }
            section.drop_idle_lines();
        }
        self
    }

    /// The ends of an interval for the points of each of some lines, at so many times the reach of one of 95%.
    pub fn intervals(&self, lines: &[&Line], widening: f64) -> Vec<Option<[f64; 2]>> {
        let mut sums = vec![Some((0.0, 0.0f64)); lines.len()];
        let mut first = 0;
        for model in &self.models {
            let own = first..first + model.raw_coefficients().len();
            first = own.end;
            let slopes = |line: &&Line| {
                line.slopes
                    .iter()
                    .filter(|slope| own.contains(&slope.0))
                    .map(|&(at, slope)| (at - own.start, slope))
                    .collect()
            };
            for (sum, found) in sums.iter_mut().zip(model.margins(&Vec::from_iter(lines.iter().map(slopes)))) {
                *sum =
                    sum.zip(found).map(|((shift, reach), found)| (shift + found.shrinkage, reach.hypot(found.reach)));
            }
        }
        let ends = |(line, sum): (&&Line, Option<(f64, f64)>)| {
            let (shift, reach) = sum?;
            Some([line.points + (shift - widening * reach).min(0.0), line.points + (shift + widening * reach).max(0.0)])
        };
        lines.iter().zip(sums).map(ends).collect()
    }

    pub(super) fn ratings(&self) -> impl Iterator<Item = Rating> + use<> {
        let of_terms =
            self.sections.iter().flat_map(|section| section.lines.iter().map(|line| (&section.name[..], line)));
        let (names, lines): (Vec<&str>, Vec<&Line>) = [("base", &self.base)].into_iter().chain(of_terms).unzip();
        let rating = |((term, line), ends): ((&str, &&Line), Option<[f64; 2]>)| Rating {
            term: term.into(),
            conditions: line.conditions.clone(),
            points: line.points,
            error: line.error,
            exposure: line.exposure,
            points_lower: ends.map(|ends| ends[0]),
            points_upper: ends.map(|ends| ends[1]),
            ..Rating::default()
        };
        Vec::from_iter(names.into_iter().zip(&lines).zip(self.intervals(&lines, 1.0)).map(rating)).into_iter()
    }
}

impl Condition {
    /// The band from this one's lower end to another's upper end.
    pub(super) fn band_up_to(&self, other: &Self) -> Self {
        let side =
            |band: &Self, at: usize| band.level.as_deref().unwrap_or_default().split(',').nth(at).map(String::from);
        let level = side(self, 0).zip(side(other, 1)).map(|(lower, upper)| format!("{lower},{upper}"));
        Self { level, upper: other.upper, ..self.clone() }
    }
}
