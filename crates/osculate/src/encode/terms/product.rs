//! A term of a formula: the product of some variables, each with features of its own.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{Basis, Batch, Category, ColumnRole, Number, Pieces, Position, Recurrence, TermLayout};
use crate::encode::batch::{Indicator, NO_FEATURE};
use crate::formula::Variable;
use crate::{Column, Error, Result};

/// The most features of one term.
pub(super) const MOST_FEATURES: usize = 1 << 24;

/// It has a feature for each way of taking one from every factor, with the first factor changing fastest.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Product {
    pub factors: Vec<Factor>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Factor {
    pub variable: Variable,
    pub coding: Coding,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Coding {
    Number(Number),
    Category(Category),
    /// The powers of the number from 1 up to this, then any indicator of its missing cells.
    Powers(Number, usize),
    /// The same, made orthogonal.
    Polynomials(Number, Recurrence),
    /// B-splines in place of the powers.
    Splines(Number, Pieces),
    Position(Position),
}

impl Coding {
    /// Its number, and how many functions of that stand in its place.
    fn expansion(&self) -> Option<(&Number, usize)> {
        match self {
            Self::Powers(number, degree) | Self::Polynomials(number, Recurrence { degree, .. }) => {
                Some((number, *degree))
            }
            Self::Splines(number, pieces) => Some((number, pieces.len())),
            Self::Number(_) | Self::Category(_) | Self::Position(_) => None,
        }
    }

    pub(super) fn number(&self) -> Option<&Number> {
        if let Self::Number(number) = self { Some(number) } else { self.expansion().map(|expansion| expansion.0) }
    }

    pub(super) fn width(&self) -> usize {
        match (self, self.expansion()) {
            (_, Some((number, count))) => (number.shape().widths.0 - 1).saturating_add(count),
            (Self::Number(number), _) => number.shape().widths.0,
            (Self::Category(category), _) => category.shape().widths.1,
            _ => 1,
        }
    }

    fn labels(&self) -> Box<dyn Iterator<Item = (Option<String>, bool)> + '_> {
        match (self, self.expansion()) {
            (_, Some((number, count))) => {
                Box::new((1..=count).map(|at| (Some(at.to_string()), true)).chain(number.labels().skip(1)))
            }
            (Self::Number(number), _) => number.labels(),
            (Self::Category(category), _) => category.labels(),
            _ => Box::new(std::iter::once((None, true))),
        }
    }

    fn encode<'a>(&self, name: &String, column: &'a Column<'_>, batch: &mut Batch<'a>) -> Result<()> {
        let names = std::slice::from_ref(name);
        match self {
            Self::Category(category) => return category.encode(names, &[column], batch),
            Self::Position(position) => batch.numbers.push(position.encode(column, batch.missing)?.into()),
            Self::Number(number)
            | Self::Powers(number, _)
            | Self::Polynomials(number, _)
            | Self::Splines(number, _) => {
                number.encode(names, &[column], batch)?;
            }
        }
        let values = &batch.numbers[0];
        let power = |degree: usize| values.iter().map(|value| value.powi(degree as i32)).collect();
        let columns: Vec<Vec<f64>> = match self {
            Self::Powers(_, degree) => (1..=*degree).map(power).collect(),
            Self::Polynomials(_, recurrence) => recurrence.columns(values),
            Self::Splines(_, pieces) => pieces.columns(values),
            _ => return Ok(()),
        };
        batch.numbers.splice(..1, columns.into_iter().map(Cow::Owned));
        Ok(())
    }
}

impl Product {
    pub fn name(&self) -> String {
        self.factors.iter().map(|factor| factor.variable.name.as_str()).collect::<Vec<_>>().join(":")
    }

    pub(super) fn width(&self) -> usize {
        self.factors.iter().fold(1, |width, factor| factor.coding.width().saturating_mul(width))
    }

    /// Where among its features each choice of levels begins, or else each choice among the numbers.
    pub fn offsets(&self, of_levels: bool) -> Vec<usize> {
        let mut offsets = vec![0];
        let mut stride = 1;
        for Factor { coding, .. } in &self.factors {
            if matches!(coding, Coding::Category(_)) == of_levels {
                let shifted = |index: usize| offsets.iter().map(move |offset| offset + index * stride);
                offsets = (0..coding.width()).flat_map(shifted).collect();
            }
            stride *= coding.width();
        }
        offsets
    }

    fn has_levels(&self) -> bool {
        self.factors.iter().any(|factor| matches!(factor.coding, Coding::Category(_)))
    }
}

impl Basis for Product {
    fn shape(&self) -> TermLayout {
        let widths = if self.has_levels() { (0, self.width()) } else { (self.width(), 0) };
        let numeric = self.factors.iter().filter(|factor| !matches!(factor.coding, Coding::Category(_)));
        let numbers = numeric.map(|factor| factor.coding.width()).reduce(|a, b| a * b).unwrap_or(0);
        // Beside levels, each number has a code and a column, and then an entry with its value.
        let row_bytes = if self.has_levels() { 8 + 24 * numbers } else { 8 * numbers };
        TermLayout { role: ColumnRole::Number, widths, row_bytes, is_identity: false }
    }

    fn labels(&self) -> Box<dyn Iterator<Item = (Option<String>, bool)> + '_> {
        if let [only] = &self.factors[..] {
            return only.coding.labels();
        }
        let counted = |factor: &Factor| factor.coding.labels().filter(|label| label.1).map(|label| label.0).collect();
        let each: Vec<Vec<Option<String>>> = self.factors.iter().map(counted).collect();
        Box::new((0..self.width()).map(move |mut rest| {
            let mut levels = Vec::new();
            for labels in &each {
                levels.extend(labels[rest % labels.len()].clone());
                rest /= labels.len();
            }
            ((!levels.is_empty()).then(|| levels.join(":")), true)
        }))
    }

    fn is_sound(&self, _: usize, hashed: bool) -> bool {
        let is_sound = |factor: &Factor| match &factor.coding {
            Coding::Number(_) => true,
            Coding::Category(category) => category.is_sound(1, false),
            Coding::Powers(_, degree) => *degree > 0,
            Coding::Polynomials(_, recurrence) => recurrence.degree > 0 && recurrence.is_whole(),
            Coding::Splines(_, pieces) => pieces.is_sound(),
            Coding::Position(position) => position.is_sound(),
        };
        let has_its_codes = |factor: &Factor| match (&factor.coding, factor.coding.number()) {
            (Coding::Position(position), _) => position.codes == factor.variable.codes,
            (_, number) => number.is_none_or(|number| number.codes == factor.variable.codes),
        };
        let are_sound =
            self.factors.iter().all(|factor| factor.variable.is_sound() && is_sound(factor) && has_its_codes(factor));
        !hashed && !self.factors.is_empty() && are_sound && self.width() <= MOST_FEATURES
    }

    fn encode<'a>(&self, names: &[String], columns: &[&'a Column<'_>], batch: &mut Batch<'a>) -> Result<()> {
        let find = |name: &str| {
            let column = names.iter().position(|known| known == name).map(|at| columns[at]);
            column
                .ok_or_else(|| Error::Model(format!("a term reads the column '{name}', which the model does not list")))
        };
        // Each row's choice of levels, among `cells` of them or else none, and the products of the numbers.
        let mut codes = None::<Vec<u32>>;
        let mut cells = 1;
        let mut numbers = None::<Vec<Vec<f64>>>;
        for Factor { variable, coding } in &self.factors {
            let column = variable.derive(&find, batch.missing)?;
            let mut own = Batch { missing: batch.missing, ..Batch::default() };
            coding.encode(&variable.name, &column, &mut own)?;
            batch.unseen.extend(own.unseen.drain(..).filter(|new| !batch.unseen.contains(new)).collect::<Vec<_>>());
            if let Some(Indicator { codes: levels, features, .. }) = own.indicators.first() {
                for (code, &level) in codes.get_or_insert_with(|| vec![0; levels.len()]).iter_mut().zip(levels.iter()) {
                    *code = code.saturating_add(features[level as usize].saturating_mul(cells));
                }
                cells = cells.saturating_mul(coding.width() as u32);
                continue;
            }
            let times = |left: &Vec<f64>, right: &[f64]| left.iter().zip(right).map(|(a, b)| a * b).collect();
            numbers = Some(match &numbers {
                None => own.numbers.into_iter().map(Cow::into_owned).collect(),
                Some(lefts) => {
                    own.numbers.iter().flat_map(|right| lefts.iter().map(|left| times(left, right))).collect()
                }
            });
        }
        let Some(mut codes) = codes else {
            batch.numbers.extend(numbers.into_iter().flatten().map(Cow::Owned));
            return Ok(());
        };
        codes.iter_mut().for_each(|code| *code = cells.min(*code));
        let of_levels = self.offsets(true);
        let mut numbers = numbers.into_iter().flatten();
        for offset in self.offsets(false) {
            let features = of_levels.iter().map(|cell| (batch.sparse_width + offset + cell) as u32).chain([NO_FEATURE]);
            batch.indicators.push(Indicator {
                codes: codes.clone().into(),
                features: features.collect(),
                values: numbers.next(),
            });
        }
        batch.sparse_width += self.width();
        Ok(())
    }
}
