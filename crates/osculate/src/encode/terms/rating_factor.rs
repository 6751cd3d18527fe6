//! The variables of an additive model as a tariff has them: numbers to cut into bands, and levels to merge.

use super::{Category, Coding, Factor, MISSING_LEVEL, Number, Term};
use crate::encode::{Encoding, TermSpec};
use crate::formula::{Arithmetic, Bands, Function, Operation, Operator, Reading, Variable};

/// The *cells* of a category are its levels. Those of a number are its bands, then its special codes, and last its
/// missing cells.
pub(crate) struct RatingFactor {
    variable: Variable,
    /// A number has none.
    category: Option<Category>,
    base: Option<String>,
}

/// Some cells of a factor in each group, whose features count up from 0.
pub(crate) struct Grouping<'f> {
    pub factor: &'f RatingFactor,
    /// Between the bands of a number.
    pub breaks: Vec<f64>,
    /// For each cell.
    pub groups: Vec<Option<usize>>,
}

/// A function of one column is banded on the column itself, where breaks can be round. A cycle cannot be.
fn number_of(Factor { variable, coding }: &Factor) -> Variable {
    let mut steps = variable.value.0.clone();
    if let Coding::Position(position) = coding
        && position.cyclic
    {
        let (first, last) = (position.knots[0], position.knots[position.knots.len() - 1]);
        let moves = [(Operator::Subtract, first), (Operator::Modulo, last - first), (Operator::Add, first)];
        let moves = moves.into_iter().filter(|step| step.1 != 0.0);
        steps.extend(moves.flat_map(|(operator, by)| [Operation::Constant(by), Operation::Combine(operator)]));
    }
    let column = variable.coded_column();
    let is_plain = |step: &Operation| match step {
        Operation::Column(own) => own == column,
        Operation::Is(..) | Operation::Absent(_) | Operation::Combine(Operator::Modulo) => false,
        Operation::Apply(function) => !matches!(function, Function::Sin | Function::Cos),
        _ => true,
    };
    let value = if steps.iter().all(is_plain) { Arithmetic::of_column(column) } else { Arithmetic(steps) };
    Variable { codes: variable.codes.clone(), ..Variable::new(value.to_string(), value, Reading::Natural) }
}

impl RatingFactor {
    fn new(factor: &Factor) -> Self {
        let Coding::Category(category) = &factor.coding else {
            return Self { variable: number_of(factor), category: None, base: None };
        };
        let mut category = category.clone();
        (category.reference, category.shares) = (None, Vec::new());
        Self { variable: factor.variable.clone(), category: Some(category), base: None }
    }

    /// The column that it rises with, if there is one.
    pub fn column(&self) -> Option<&str> {
        self.variable.value.only_rises().then(|| self.variable.coded_column())
    }

    pub fn name(&self) -> &str {
        &self.variable.name
    }

    /// For a category: how many levels it has, and how many of the first stand in order.
    pub fn levels(&self) -> Option<(usize, usize)> {
        self.category.as_ref().map(|category| (category.levels.len(), category.ranked(&self.variable.codes)))
    }

    /// Whether its levels are bands that a formula has cut.
    pub fn is_cut(&self) -> bool {
        matches!(self.variable.reading, Reading::Bands(_))
    }

    pub fn codes(&self) -> usize {
        self.variable.codes.len()
    }

    /// A feature for each level, or else the number, whether it is missing, and whether it is each code.
    pub fn as_it_is(&self) -> Term {
        let coding = match &self.category {
            Some(category) => Coding::Category(category.clone()),
            None => Coding::Number(Number::with_flags(self.variable.codes.clone())),
        };
        Term::of_factors(vec![Factor { variable: self.variable.clone(), coding }])
    }
}

impl Grouping<'_> {
    fn into_factor(self) -> Factor {
        let Self { factor: RatingFactor { variable, category, .. }, breaks, groups } = self;
        let mut variable = variable.clone();
        let mut category = category.clone().unwrap_or_else(|| {
            let breaks = [&[f64::MIN], &breaks[..], &[f64::MAX]].concat();
            let bands = Bands { breaks, right: false, closed: false, labels: Vec::new() };
            let levels = bands.levels().into_iter().chain(variable.codes.iter().map(f64::to_string));
            variable.reading = Reading::Bands(bands);
            Category::of_levels(levels.chain([MISSING_LEVEL.into()]).collect(), false)
        });
        category.groups = groups;
        Factor { variable, coding: Coding::Category(category) }
    }
}

impl Term {
    /// A term of one factor, or the product of two.
    pub fn of_groupings(groupings: Vec<Grouping<'_>>) -> Self {
        let base = if let [only] = &groupings[..] { only.factor.base.clone() } else { None };
        Self { base, ..Self::of_factors(groupings.into_iter().map(Grouping::into_factor).collect()) }
    }

    /// For a term of one factor whose levels have been merged, the same with a feature for each.
    pub fn unmerged(&self) -> Option<Self> {
        let mut factors = self.factors();
        let [Factor { coding: Coding::Category(category), .. }] = &mut factors[..] else { return None };
        (!std::mem::take(&mut category.groups).is_empty()).then(|| Self::of_factors(factors))
    }
}

impl Encoding {
    /// Each once, and for each input the positions of its own among them.
    pub fn rating_factors(&self) -> (Vec<RatingFactor>, Vec<Vec<usize>>) {
        let mut all = Vec::<RatingFactor>::new();
        let mut of_inputs = Vec::new();
        for term in &self.inputs {
            let mut position = |factor: &Factor| {
                let own = RatingFactor::new(factor);
                let is_same = |known: &RatingFactor| {
                    known.variable.value == own.variable.value && known.variable.reading == own.variable.reading
                };
                let position = all.iter().position(is_same).unwrap_or(all.len());
                all.extend((position == all.len()).then_some(own));
                all[position].base = all[position].base.take().or(term.base.clone());
                position
            };
            of_inputs.push(term.factors().iter().map(&mut position).collect());
        }
        (all, of_inputs)
    }

    /// With these plain terms in place of its own.
    pub fn of_plain_terms(&self, inputs: Vec<Term>) -> Self {
        let mut encoding = Self { inputs, ..self.clone() };
        let specs = (0..encoding.inputs.len()).map(TermSpec::Plain);
        encoding.recipe.get_or_insert_default().specs = specs.collect();
        encoding
    }
}
