//! One tariff for a frequency times a severity. Where both rate the same variable, their lines are merged.

use super::lines::{Line, Section, Tariff};
use super::smooth::interval;
use crate::data::level_key;
use crate::encode::{Condition, ConditionKind};

impl<'m> Tariff<'m> {
    /// The exposures and the bases are this one's.
    pub(super) fn times(mut self, mut other: Self) -> Self {
        let first = self.models.iter().map(|model| model.raw_coefficients().len()).sum::<usize>();
        for line in other.sections.iter_mut().flat_map(|section| &mut section.lines).chain([&mut other.base]) {
            line.slopes.iter_mut().for_each(|slope| slope.0 += first);
            line.exposure = None;
        }
        self.models.append(&mut other.models);
        self.base = both(&self.base, &other.base);
        let count = self.sections.len();
        for section in other.sections {
            match self.sections[..count].iter_mut().find_map(|own| Some((own.merged(&section)?, own))) {
                Some((lines, own)) => own.lines = lines,
                None => self.sections.push(Section { name: format!("severity: {}", section.name), ..section }),
            }
        }
        self
    }
}

/// With the conditions and the exposure of the first.
fn both(first: &Line, second: &Line) -> Line {
    let mut line = Line { error: first.error + second.error, ..first.clone() };
    line.add(1.0, second);
    line
}

impl Condition {
    /// A run of whole numbers, as the band that holds the same ones.
    fn as_band(&self) -> Option<Self> {
        match self.kind {
            ConditionKind::Band => Some(self.clone()),
            ConditionKind::Whole => {
                let upper = self.upper.map(|upper| upper + 1.0);
                Some(Self {
                    kind: ConditionKind::Band,
                    level: Some(interval(self.lower, upper, false)),
                    upper,
                    ..self.clone()
                })
            }
            _ => None,
        }
    }

    /// What two bands have in common, if anything.
    fn overlap(&self, other: &Self) -> Option<Self> {
        let lower = |band: &Self| band.lower.unwrap_or(f64::NEG_INFINITY);
        let upper = |band: &Self| band.upper.unwrap_or(f64::INFINITY);
        let from = if lower(self) >= lower(other) { self } else { other };
        let to = if upper(self) <= upper(other) { self } else { other };
        (lower(from) < upper(to)).then(|| from.band_up_to(to))
    }

    fn is_same(&self, other: &Self) -> bool {
        self.kind == other.kind && self.level.as_deref().map(level_key) == other.level.as_deref().map(level_key)
    }
}

impl Section {
    fn of_kind(&self, kind: ConditionKind) -> impl Iterator<Item = &Condition> {
        self.lines.iter().map(|line| &line.conditions[0]).filter(move |condition| condition.kind == kind)
    }

    /// Its bands, with their lines.
    fn bands(&self) -> Vec<(Condition, &Line)> {
        self.lines.iter().filter_map(|line| Some((line.conditions[0].as_band()?, line))).collect()
    }

    /// The line that rates a level or a missing cell.
    fn line_for(&self, condition: &Condition) -> Option<&Line> {
        let own = self.lines.iter().find(|line| line.conditions[0].is_same(condition));
        own.or_else(|| self.lines.iter().find(|line| line.kind() == ConditionKind::Unseen))
    }

    /// The lines of both at once, if they cut the same variable in ways that can be laid over each other.
    fn merged(&self, other: &Self) -> Option<Vec<Line>> {
        let variable = &self.lines.first()?.conditions[0].variable;
        let is_single = |line: &Line| matches!(&line.conditions[..], [only] if only.variable == *variable);
        let (own, others) = (self.bands(), other.bands());
        let covers_all = |bands: &[(Condition, &Line)]| {
            let is_left_closed =
                |band: &(Condition, &Line)| band.0.level.as_ref().is_some_and(|level| level.ends_with(')'));
            bands.iter().all(is_left_closed)
                && bands.first().is_none_or(|first| first.0.lower.is_none())
                && bands.last().is_none_or(|last| last.0.upper.is_none())
        };
        let are_alike = [self, other].iter().all(|section| section.is_partition && section.lines.iter().all(is_single))
            && own.is_empty() == others.is_empty()
            && covers_all(&own)
            && covers_all(&others)
            && self.of_kind(ConditionKind::Special).eq(other.of_kind(ConditionKind::Special));
        if !are_alike {
            return None;
        }
        let mut lines = Vec::new();
        for (band, line) in &own {
            let parts: Vec<_> =
                others.iter().filter_map(|(theirs, more)| Some((band.overlap(theirs)?, *more))).collect();
            // Neither model knows how the exposure of a band is shared among its parts.
            let exposure = line.exposure.filter(|_| parts.len() == 1);
            lines.extend(parts.into_iter().map(|(part, more)| Line {
                conditions: vec![part],
                exposure,
                ..both(line, more)
            }));
        }
        let rest = |section: &'_ Self| {
            Vec::from_iter(
                section.lines.iter().map(|line| line.conditions[0].clone()).filter(|own| own.as_band().is_none()),
            )
        };
        let (listed, mut conditions) = (rest(self), rest(self));
        conditions.extend(rest(other).into_iter().filter(|theirs| !listed.iter().any(|own| own.is_same(theirs))));
        conditions.sort_by_key(|condition| condition.kind == ConditionKind::Unseen);
        let is_split = conditions.len() > listed.len();
        for condition in conditions {
            let [line, more] = [self, other].map(|section| section.line_for(&condition).cloned().unwrap_or_default());
            let is_shared = is_split && line.conditions.first().is_some_and(|own| own.kind == ConditionKind::Unseen);
            let exposure = line.exposure.filter(|&exposure| exposure == 0.0 || !is_shared);
            let is_base = line.is_base && line.conditions[0].is_same(&condition);
            lines.push(Line { conditions: vec![condition], exposure, is_base, ..both(&line, &more) });
        }
        Some(lines)
    }
}
