//! Each kind of term as nodes of a graph, which give for one row what `Basis::encode` gives for a batch.

use super::spell::{Origin, marks, spellings};
use super::{Basis, Category, Coding, Factor, MISSING_LEVEL, Number, Position, Product, Recurrence, Term, Treatment};
use crate::encode::Encoding;
use crate::formula::{Arithmetic, Bands, Function, Operation, Operator, Reading};
use crate::graph::Relation::{AtMost, Below, Equal};
use crate::graph::{Binary, Curve, Graph, Id, Node, Spellings, Unary};
use crate::{Column, Missing, Result};

/// The features of a row.
#[derive(Default)]
pub(crate) struct Lowered {
    pub dense: Vec<Id>,
    pub sparse: Vec<Entry>,
    sparse_width: usize,
}

/// One sparse feature at most, which a code chooses.
pub(crate) struct Entry {
    pub code: Id,
    /// For each code, counting from the first sparse feature.
    pub features: Vec<Option<usize>>,
    pub value: Id,
}

/// A number that a formula derives. It is NaN where it is undefined, too, and so `absent` tells where a cell is
/// missing.
#[derive(Clone, Copy)]
pub(crate) struct Derived {
    pub value: Id,
    absent: Id,
}

impl Derived {
    /// `instead` where a cell is missing and that is allowed, and otherwise `value`.
    fn or(self, graph: &mut Graph, missing: Missing, instead: f64, value: Id) -> Id {
        let instead = graph.constant(instead);
        if missing == Missing::Fill { graph.if_missing(self.absent, instead, value) } else { value }
    }
}

impl Encoding {
    pub fn lower(&self, graph: &mut Graph) -> Result<Lowered> {
        let mut lowered = Lowered::default();
        if self.is_bare_matrix() {
            lowered.dense = (0..self.width()).map(|input| graph.number(input)).collect::<Result<_>>()?;
        }
        self.inputs.iter().try_for_each(|term| term.lower(graph, self.missing, &mut lowered))?;
        Ok(lowered)
    }
}

impl Term {
    fn lower(&self, graph: &mut Graph, missing: Missing, lowered: &mut Lowered) -> Result<()> {
        match &self.treatment {
            Treatment::Number(number) => {
                let cell = Arithmetic::of_column(&self.columns[0]).lower(graph)?;
                lowered.dense.extend(number.lower(graph, cell, missing));
            }
            Treatment::Category(category) => {
                let origins =
                    self.columns.iter().map(|name| Origin::of_column(graph, name)).collect::<Result<Vec<_>>>()?;
                let features = category.features().map(|feature| Some(lowered.sparse_width + feature?)).collect();
                let code = category.code_in(graph, &origins, missing)?;
                lowered.sparse.push(Entry { code, features, value: graph.constant(1.0) });
            }
            Treatment::Product(product) => product.lower(graph, missing, lowered)?,
            Treatment::Text(_) | Treatment::TextScore(_) => unreachable!("a model of text is not exported"),
        }
        lowered.sparse_width += self.basis().shape().widths.1;
        Ok(())
    }
}

impl Number {
    fn lower(&self, graph: &mut Graph, cell: Derived, missing: Missing) -> Vec<Id> {
        let filled = cell.or(graph, missing, self.fill, cell.value);
        let zero = graph.constant(0.0);
        [filled].into_iter().chain(self.indicator.then(|| cell.or(graph, missing, 1.0, zero))).collect()
    }
}

impl Category {
    fn position(&self, level: &str) -> f64 {
        self.levels.iter().position(|known| known == level).unwrap_or(self.levels.len()) as f64
    }

    fn band_in(&self, graph: &mut Graph, bands: &Bands, cell: Derived, missing: Missing) -> Id {
        let outside = if missing == Missing::Fill { self.position(MISSING_LEVEL) } else { f64::NAN };
        let inside: Vec<f64> = bands.levels().iter().map(|level| self.position(level)).collect();
        let passed = graph.band(cell.value, bands.breaks.clone(), if bands.right { Below } else { AtMost });
        let mut code = graph.lookup(passed, [&[outside], &inside[..], &[outside]].concat());
        if bands.closed {
            let (end, band) = if bands.right { (0, 0) } else { (inside.len(), inside.len() - 1) };
            let end = graph.constant(bands.breaks[end]);
            let band = graph.constant(inside[band]);
            code = graph.choose((cell.value, Equal, end), band, code);
        }
        cell.or(graph, missing, outside, code)
    }
}

impl Product {
    fn lower(&self, graph: &mut Graph, missing: Missing, lowered: &mut Lowered) -> Result<()> {
        let mut numbers = vec![graph.constant(1.0)];
        let mut choices = Vec::new();
        for factor in &self.factors {
            if let Coding::Category(category) = &factor.coding {
                choices.push((category, factor.code_in(graph, category, missing)?));
                continue;
            }
            let own = factor.numbers(graph, missing)?;
            let pairs: Vec<(Id, Id)> =
                own.iter().flat_map(|&right| numbers.iter().map(move |&left| (left, right))).collect();
            let product = |(left, right): (Id, Id)| {
                let product = graph.times(left, right);
                if product == right { right } else { graph.finite(product) }
            };
            numbers = pairs.into_iter().map(product).collect();
        }
        if choices.is_empty() {
            lowered.dense.extend(numbers);
            return Ok(());
        }
        // The choice of levels that each code stands for, with the first factor changing fastest in both.
        let mut cells = vec![Some(0)];
        let mut count = 1;
        let mut terms = Vec::new();
        for (category, code) in choices {
            terms.push((cells.len() as f64, code));
            let with = |feature: Option<usize>| cells.iter().map(move |&cell| Some(cell? + count * feature?));
            cells = category.features().flat_map(with).collect();
            count *= category.shape().widths.1;
        }
        let code = graph.sum(0.0, terms);
        let of_levels = self.offsets(true);
        for (offset, value) in self.offsets(false).into_iter().zip(numbers) {
            let features = cells.iter().map(|&cell| Some(lowered.sparse_width + offset + of_levels[cell?])).collect();
            lowered.sparse.push(Entry { code, features, value });
        }
        Ok(())
    }
}

impl Factor {
    fn code_in(&self, graph: &mut Graph, category: &Category, missing: Missing) -> Result<Id> {
        let variable = &self.variable;
        if let Reading::Bands(bands) = &variable.reading {
            let cell = variable.value.lower(graph)?;
            return Ok(category.band_in(graph, bands, cell, missing));
        }
        let origin = variable.value.as_column().map(|name| Origin::of_column(graph, name)).transpose()?;
        match origin {
            Some(Origin::Dates(days)) if variable.reading == Reading::Levels => {
                category.code_in(graph, &[Origin::Numbers(days)], missing)
            }
            Some(origin) => category.code_in(graph, &[origin], missing),
            None => {
                let cell = variable.value.lower(graph)?;
                let code = category.code_in(graph, &[Origin::Numbers(cell.value)], Missing::Error)?;
                Ok(cell.or(graph, missing, category.position(MISSING_LEVEL), code))
            }
        }
    }

    fn numbers(&self, graph: &mut Graph, missing: Missing) -> Result<Vec<Id>> {
        let cell = self.variable.value.lower(graph)?;
        let mut numbers = match &self.coding {
            Coding::Number(number) | Coding::Powers(number, _) | Coding::Polynomials(number, _) => {
                number.lower(graph, cell, missing)
            }
            Coding::Position(position) => vec![position.lower(graph, cell, missing)],
            Coding::Category(_) => Vec::new(),
        };
        let expanded = match &self.coding {
            Coding::Powers(_, degree) => {
                (1..=*degree).map(|power| graph.with_constant(numbers[0], Binary::Power, power as f64)).collect()
            }
            Coding::Polynomials(_, recurrence) => recurrence.lower(graph, numbers[0]),
            _ => return Ok(numbers),
        };
        numbers.splice(..1, expanded);
        Ok(numbers)
    }
}

impl Recurrence {
    fn lower(&self, graph: &mut Graph, value: Id) -> Vec<Id> {
        let mut all = vec![graph.constant(0.0), graph.constant(self.rows.sqrt().recip())];
        for (degree, width) in self.widths.iter().enumerate() {
            let earlier = degree.checked_sub(1).map_or(0.0, |before| self.widths[before]);
            let centred = graph.with_constant(value, Binary::Subtract, self.centres[degree]);
            let raised = graph.times(centred, all[degree + 1]);
            let raised = graph.finite(raised);
            all.push(graph.sum(0.0, [(width.recip(), raised), (-earlier / width, all[degree])]));
        }
        all.split_off(2)
    }
}

impl Position {
    fn lower(&self, graph: &mut Graph, cell: Derived, missing: Missing) -> Id {
        let knots = &self.knots;
        let last = self.knots.len() - 1;
        let mut value = cell.value;
        if self.cyclic {
            let period = knots[last] - knots[0];
            let moved = graph.with_constant(value, Binary::Subtract, knots[0]);
            let turns = graph.with_constant(moved, Binary::Divide, period);
            let whole = graph.apply(Unary::Floor, turns);
            value = graph.sum(0.0, [(1.0, value), (-period, whole)]);
        }
        let places: Vec<f64> = (0..=last).map(|place| place as f64).collect();
        let position = graph.add(Node::Curve(value, Curve::through(knots, &places, [0.0; 2])));
        cell.or(graph, missing, self.fill.map_or(super::position::ABSENT, |fill| self.of(fill)), position)
    }
}

impl Arithmetic {
    pub fn lower(&self, graph: &mut Graph) -> Result<Derived> {
        let (mut stack, mut cells) = (Vec::new(), Vec::new());
        for operation in &self.0 {
            let mut pop = || stack.pop().expect("sound arithmetic never runs out of values");
            let value = match operation {
                Operation::Column(name) => graph.number(graph.input(name)?)?,
                Operation::Constant(value) => graph.constant(*value),
                Operation::Is(name, level) => has_level(graph, name, level)?,
                Operation::Apply(function) => apply(graph, *function, pop()),
                Operation::Combine(operator) => {
                    let (right, left) = (pop(), pop());
                    combine(graph, left, *operator, right)
                }
            };
            if matches!(operation, Operation::Column(_) | Operation::Is(..)) && !cells.contains(&value) {
                cells.push(value);
            }
            let may_overflow = matches!(
                operation,
                Operation::Column(_)
                    | Operation::Apply(Function::Exp)
                    | Operation::Combine(Operator::Multiply | Operator::Divide | Operator::Power)
            );
            stack.push(if may_overflow { graph.finite(value) } else { value });
        }
        // The sum of the cells themselves could overflow.
        let [zero, missing] = [graph.constant(0.0), graph.missing()];
        let absent = match cells[..] {
            [only] => only,
            _ => {
                let flags: Vec<_> = cells.iter().map(|&cell| (1.0, graph.if_missing(cell, missing, zero))).collect();
                graph.sum(0.0, flags)
            }
        };
        Ok(Derived { value: stack[0], absent })
    }
}

fn has_level(graph: &mut Graph, name: &str, level: &str) -> Result<Id> {
    let origin = Origin::of_column(graph, name)?;
    let mut ways = spellings(level);
    ways.sort_unstable();
    ways.dedup();
    let column = origin.column(ways.iter().map(String::as_str));
    let test = Operation::Is(name.into(), level.into());
    let found = Arithmetic(vec![test]).evaluate(name, &|_| Ok::<&Column<'_>, _>(&column))?.into_owned();
    let mut confirmed = ways.into_iter().zip(found).filter(|way| way.1 == 1.0);
    Ok(match origin {
        Origin::Text(input) => {
            let marks = marks(graph).map(|word| (word, f64::NAN));
            let known = confirmed.chain(marks).collect::<std::collections::BTreeMap<_, _>>().into_iter().collect();
            let text = graph.add(Node::Text { input, trims: true });
            graph.add(Node::Level(text, Box::new(Spellings { known, missing: f64::NAN, unseen: 0.0 })))
        }
        Origin::Numbers(of) | Origin::Dates(of) => {
            let keys = confirmed.next().map(|way| (origin.number(&way.0), 1.0)).into_iter().collect();
            graph.add(Node::Match { of, keys, other: 0.0 })
        }
    })
}

fn apply(graph: &mut Graph, function: Function, of: Id) -> Id {
    if let Some(value) = graph.as_constant(of) {
        return graph.constant(function.of(value));
    }
    match function {
        Function::Negate => graph.line(0.0, -1.0, of),
        Function::Log => graph.log(of),
        Function::Log1p => graph.log1p(of),
        Function::Exp => graph.apply(Unary::Exp, of),
        Function::Sqrt => graph.sqrt(of),
        Function::Abs => graph.apply(Unary::Abs, of),
        Function::Floor => graph.apply(Unary::Floor, of),
    }
}

fn combine(graph: &mut Graph, left: Id, operator: Operator, right: Id) -> Id {
    if let Some((left, right)) = graph.as_constant(left).zip(graph.as_constant(right)) {
        return graph.constant(operator.of(left, right));
    }
    match operator {
        Operator::Add => graph.combine(left, Binary::Add, right),
        Operator::Subtract => graph.combine(left, Binary::Subtract, right),
        Operator::Multiply => graph.times(left, right),
        Operator::Divide => graph.divide(left, right),
        Operator::Modulo => {
            let turns = graph.divide(left, right);
            let whole = graph.apply(Unary::Floor, turns);
            let taken = graph.times(whole, right);
            graph.combine(left, Binary::Subtract, taken)
        }
        Operator::Power => graph.power(left, right),
        Operator::Least => graph.least(left, right),
        Operator::Greatest => graph.greatest(left, right),
        Operator::Below => graph.holds((left, Below, right)),
        Operator::AtMost => graph.holds((left, AtMost, right)),
        Operator::Above => graph.holds((right, Below, left)),
        Operator::AtLeast => graph.holds((right, AtMost, left)),
        Operator::Equal => graph.holds((left, Equal, right)),
        Operator::Unequal => {
            let equal = graph.holds((left, Equal, right));
            graph.line(1.0, -1.0, equal)
        }
    }
}
