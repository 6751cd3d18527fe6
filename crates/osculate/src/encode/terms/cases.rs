//! Each kind of term as the cases that a person would look up: levels, bands, missing cells and amounts per unit.

use osculate_engine::named_choices;
use serde::Serialize;

use super::{Category, Coding, Factor, JOINER, MISSING_LEVEL, Number, Position, Recurrence, Term, Treatment};
use crate::Missing;
use crate::formula::{Bands, Reading};

named_choices! {
    /// When a line of a rating table applies.
    ConditionKind, "kind" {
        /// To every row. Its `level` is the link.
        #[default]
        Base = "base",
        /// If the variable has this `level`.
        Level = "level",
        /// If the variable is in the interval that `level` spells.
        Band = "band",
        /// If the variable is from `lower` to `upper`, both included. It had only whole values in training.
        Whole = "whole",
        /// If the variable is missing, or is in none of the bands of a `cut`.
        Missing = "missing",
        /// If the column has the special code in `level`. A code is in no band and has no amount, so it meets no other
        /// kind of condition in the same term.
        Special = "special",
        /// If the variable has none of the levels that the table lists for it, or is missing and has no line for that.
        Unseen = "unseen",
        /// If the variable is not missing. The points are then times the amount that `level` spells.
        PerUnit = "per_unit",
        /// The prediction is multiplied by the variable. The line has no points.
        Exposure = "exposure",
        /// The points are no part of the score, but the score above which the class in `level` gives way to the next.
        Threshold = "threshold",
        /// A cell that holds the word or number in `level` is missing, in every column. The line has no points.
        MissingMark = "missing_mark",
        /// The points are no part of the score, but the value of a learned activation at the score in `lower`.
        Activation = "activation",
    }
}

/// What one variable must be for a line of a rating table to apply.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Condition {
    /// A column, or what a formula makes of some.
    pub variable: String,
    /// The kind of test.
    pub kind: ConditionKind,
    /// See [`ConditionKind`].
    pub level: Option<String>,
    /// The lower end of a band, if it has one.
    pub lower: Option<f64>,
    /// The upper end.
    pub upper: Option<f64>,
}

impl Condition {
    pub(crate) fn new(variable: &str, kind: ConditionKind, level: Option<String>) -> Self {
        Self { variable: variable.into(), kind, level, lower: None, upper: None }
    }

    pub(crate) fn per_unit(variable: &str) -> Self {
        Self::new(variable, ConditionKind::PerUnit, Some(variable.into()))
    }
}

/// Where its conditions hold, it adds these amounts to some of a term's features. Several may hold at once.
#[derive(Clone, Default)]
pub(crate) struct Case {
    pub conditions: Vec<Condition>,
    pub features: Vec<(usize, f64)>,
    /// A feature that is 1 in its rows and 0 in all others, if there is one.
    pub indicator: Option<usize>,
    /// Whether the user wants it to have the factor 1.
    pub is_base: bool,
}

impl Case {
    fn of(condition: Condition, features: impl IntoIterator<Item = (usize, f64)>) -> Self {
        Self { conditions: vec![condition], features: features.into_iter().collect(), ..Self::default() }
    }
}

impl Term {
    /// For a term of one category, each level's share of the training weight.
    pub fn level_shares(&self) -> Vec<f64> {
        match &self.factors()[..] {
            [Factor { coding: Coding::Category(category), .. }] => category.shares.clone(),
            _ => Vec::new(),
        }
    }

    /// The conditions of its special codes.
    pub fn special(&self) -> Vec<Condition> {
        self.factors().iter().flat_map(Factor::special).collect()
    }

    /// For a polynomial or a spline: its median and so many even steps over its bulk, each with the features there.
    pub fn traced(&self, steps: usize) -> Option<Vec<(f64, Vec<f64>)>> {
        let coding = &self.only_factor()?.coding;
        let [low, high, median] = coding.number()?.bulk.filter(|bulk| bulk[0] < bulk[1])?;
        let even = (0..=steps).map(|step| low + (high - low) * step as f64 / steps as f64);
        [median].into_iter().chain(even).map(|value| Some((value, coding.functions_at(value)?))).collect()
    }

    /// The name of the number that a smooth reads.
    pub fn subject(&self) -> String {
        let Some(factor) = self.only_factor() else { return self.name() };
        match self.position().filter(|position| position.cyclic) {
            Some(Position { knots, .. }) => format!("{} mod {}", factor.operand(), knots[knots.len() - 1] - knots[0]),
            None => factor.subject(),
        }
    }

    pub fn cases(&self, missing: Missing) -> Vec<Case> {
        let factors = self.factors();
        let mut cases = match (&self.treatment, &factors[..]) {
            (Treatment::Category(category), _) => category.cases(&self.columns, None),
            (_, [only]) => only.cases(missing),
            _ => self.product_cases(&factors, missing),
        };
        if let [Factor { coding: Coding::Category(category), .. }] = &factors[..] {
            cases
                .iter_mut()
                .zip(&category.levels)
                .for_each(|(case, level)| case.is_base = self.base.as_ref() == Some(level));
        }
        cases
    }

    fn product_cases(&self, factors: &[Factor], missing: Missing) -> Vec<Case> {
        let mut cases = vec![Case { features: vec![(0, 1.0)], indicator: Some(0), ..Case::default() }];
        let mut stride = 1;
        for factor in factors {
            let own = factor.cases(missing);
            cases = cases.iter().flat_map(|left| own.iter().map(move |right| left.with(right, stride))).collect();
            stride *= factor.coding.width();
        }
        // A correction of a banded model is one line.
        cases.retain(|case| !case.features.is_empty() || !self.is_banded());
        cases
    }
}

impl Case {
    /// Both at once. The other's features count in steps of `stride`.
    fn with(&self, other: &Self, stride: usize) -> Self {
        let with = |&(left, amount): &(usize, f64)| {
            other.features.iter().map(move |right| (left + stride * right.0, amount * right.1))
        };
        Self {
            conditions: [&self.conditions[..], &other.conditions].concat(),
            features: self.features.iter().flat_map(with).collect(),
            indicator: self.indicator.zip(other.indicator).map(|(left, right)| left + stride * right),
            is_base: false,
        }
    }
}

impl Number {
    /// Those of a cell that is `present`, and then of each code and of a missing cell, whose features are `filled`.
    fn cases(&self, factor: &Factor, missing: Missing, present: &[Case], filled: &[f64]) -> Vec<Case> {
        let case = |condition: Condition, indicator: Option<usize>| {
            let features = filled.iter().copied().enumerate().chain(indicator.map(|feature| (feature, 1.0)));
            Case { indicator, ..Case::of(condition, features) }
        };
        let first_code = filled.len() + usize::from(self.indicator);
        let codes = factor.special().into_iter().zip(first_code..).map(|(code, feature)| case(code, Some(feature)));
        let absent = case(
            Condition::new(&factor.subject(), ConditionKind::Missing, None),
            self.indicator.then_some(filled.len()),
        );
        present.iter().cloned().chain(codes).chain((missing == Missing::Fill).then_some(absent)).collect()
    }
}

impl Coding {
    /// The values of those that stand in the place of its number.
    fn functions_at(&self, value: f64) -> Option<Vec<f64>> {
        match self {
            Self::Powers(_, degree) => Some((1..=*degree).map(|power| value.powi(power as i32)).collect()),
            Self::Polynomials(_, recurrence) => Some(recurrence.columns(&[value]).concat()),
            Self::Splines(_, pieces) => Some(pieces.columns(&[value]).concat()),
            Self::Number(_) | Self::Category(_) | Self::Position(_) => None,
        }
    }
}

impl Bands {
    fn condition(&self, name: &str, band: usize) -> Condition {
        let [lower, upper] = [band, band + 1].map(|end| Some(self.breaks[end]).filter(|end| end.abs() < f64::MAX));
        Condition { lower, upper, ..Condition::new(name, ConditionKind::Band, Some(self.interval(band))) }
    }
}

impl Category {
    /// One for each level in turn, and then one for the levels that training lacked.
    fn cases(&self, names: &[String], factor: Option<&Factor>) -> Vec<Case> {
        let bands = factor
            .and_then(|factor| if let Reading::Bands(bands) = &factor.variable.reading { Some(bands) } else { None });
        let codes = factor.map(Factor::special).unwrap_or_default();
        let spelt = bands.map(Bands::levels).unwrap_or_default();
        let condition = |(part, name): (&str, &String)| match (bands, spelt.iter().position(|band| band == part)) {
            _ if part == MISSING_LEVEL => Condition::new(name, ConditionKind::Missing, None),
            (Some(bands), Some(band)) => bands.condition(name, band),
            _ => match codes.iter().find(|code| code.level.as_deref() == Some(part)) {
                Some(code) => code.clone(),
                None => Condition::new(name, ConditionKind::Level, Some(part.into())),
            },
        };
        let case = |(level, feature): (&String, Option<usize>)| Case {
            conditions: level.splitn(names.len(), JOINER).zip(names).map(condition).collect(),
            features: feature.map(|feature| (feature, 1.0)).into_iter().collect(),
            indicator: feature,
            is_base: false,
        };
        let unseen = self.features().last().flatten().map(|feature| (feature, 1.0));
        let unseen = Case::of(Condition::new(&names.join(":"), ConditionKind::Unseen, None), unseen);
        self.levels.iter().zip(self.features()).map(case).chain([unseen]).collect()
    }
}

impl Factor {
    /// The name of the number or the category inside any `cut`, `factor` or `poly`.
    fn subject(&self) -> String {
        // Such a name does not say what centre and spread were measured.
        let is_measured = self.variable.name.contains("scale(");
        match self.variable.value.as_column() {
            Some(column) => column.into(),
            None if self.variable.reading == Reading::Natural && !is_measured => self.variable.name.clone(),
            None => self.variable.value.to_string(),
        }
    }

    /// The condition of each special code.
    fn special(&self) -> Vec<Condition> {
        let condition =
            |code: &f64| Condition::new(self.variable.coded_column(), ConditionKind::Special, Some(code.to_string()));
        self.variable.codes.iter().map(condition).collect()
    }

    /// The same, in brackets if more arithmetic could bind to a part of it.
    fn operand(&self) -> String {
        let name = self.subject();
        if self.variable.value.as_column().is_some() { name } else { format!("({name})") }
    }

    fn cases(&self, missing: Missing) -> Vec<Case> {
        let name = self.subject();
        let power = |centre: f64, degree: usize| {
            let base = match centre {
                0.0 if degree == 1 => name.clone(),
                0.0 => self.operand(),
                _ => format!("({} {} {})", self.operand(), if centre < 0.0 { '+' } else { '-' }, centre.abs()),
            };
            Condition::new(
                &name,
                ConditionKind::PerUnit,
                Some(if degree == 1 { base } else { format!("{base}^{degree}") }),
            )
        };
        let filled = self.coding.number().and_then(|number| self.coding.functions_at(number.fill)).unwrap_or_default();
        match &self.coding {
            Coding::Number(number) => {
                number.cases(self, missing, &[Case::of(power(0.0, 1), [(0, 1.0)])], &[number.fill])
            }
            Coding::Category(category) => category.cases(&[name], Some(self)),
            Coding::Powers(number, degree) => {
                let present: Vec<Case> = (0..*degree).map(|at| Case::of(power(0.0, at + 1), [(at, 1.0)])).collect();
                number.cases(self, missing, &present, &filled)
            }
            Coding::Polynomials(number, recurrence) => {
                let (centre, polynomials) = recurrence.in_powers();
                let case = |degree: usize| {
                    Case::of(power(centre, degree), polynomials.iter().map(|each| each[degree]).enumerate())
                };
                let present: Vec<Case> = (0..=recurrence.degree).map(case).collect();
                number.cases(self, missing, &present, &filled)
            }
            Coding::Splines(number, pieces) => {
                let breaks = [&[f64::MIN], &pieces.knots[..], &[f64::MAX]].concat();
                let bands = Bands { breaks, right: false, closed: false, labels: Vec::new() };
                let mut present = Vec::new();
                for (piece, (origin, functions)) in pieces.origins().into_iter().zip(&pieces.polynomials).enumerate() {
                    for degree in
                        (0..=pieces.degree()).filter(|&degree| functions.iter().any(|each| each[degree] != 0.0))
                    {
                        let mut case = Case::of(
                            bands.condition(&name, piece),
                            functions.iter().map(|each| each[degree]).enumerate(),
                        );
                        case.conditions.extend((degree > 0).then(|| power(origin, degree)));
                        present.push(case);
                    }
                }
                number.cases(self, missing, &present, &filled)
            }
            // Its cases depend on the table that is read at the position.
            Coding::Position(_) => Vec::new(),
        }
    }
}

impl Recurrence {
    /// A round number near the mean, and each polynomial's coefficients in the powers of the distance from it.
    fn in_powers(&self) -> (f64, Vec<Vec<f64>>) {
        let centre = round_within(self.centres[0], self.widths[0] / 2.0);
        let mut all = vec![vec![0.0; self.degree + 1]; 2];
        all[1][0] = self.rows.sqrt().recip();
        for (degree, width) in self.widths.iter().enumerate() {
            let before = &all[degree];
            let last = &all[degree + 1];
            let earlier = degree.checked_sub(1).map_or(0.0, |before| self.widths[before]);
            let raised = |power: usize| power.checked_sub(1).map_or(0.0, |lower| last[lower]);
            let entry = |power| {
                (raised(power) - (self.centres[degree] - centre) * last[power] - earlier * before[power]) / width
            };
            all.push((0..=self.degree).map(entry).collect());
        }
        (centre, all.split_off(2))
    }
}

/// The number with the fewest digits within `slack` of `value`.
pub(crate) fn round_within(value: f64, slack: f64) -> f64 {
    let rounded = (0..f64::DIGITS as usize).filter_map(|digits| format!("{value:.digits$e}").parse().ok());
    [0.0].into_iter().chain(rounded).find(|round: &f64| (round - value).abs() <= slack).unwrap_or(value)
}
