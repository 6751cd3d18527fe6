//! Each kind of term as nodes of a graph, which give for one row what `Basis::encode` gives for a batch.

use super::lower_arithmetic::Derived;
use super::spell::Origin;
use super::{
    Basis, Category, Coding, Factor, MISSING_LEVEL, Number, Pieces, Position, Product, Recurrence, Term, Treatment,
};
use crate::encode::Encoding;
use crate::formula::{Arithmetic, Bands, Reading};
use crate::graph::Relation::{AtMost, Below, Equal};
use crate::graph::{Binary, Curve, Graph, Id, Node};
use crate::{Missing, Result};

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
        let missing = self.indicator.then(|| cell.or(graph, missing, 1.0, zero));
        [filled].into_iter().chain(missing).chain(self.codes.iter().map(|_| zero)).collect()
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
            let band = category.band_in(graph, bands, cell, missing);
            return self.unless_code(graph, band, |index| category.position(&variable.codes[index].to_string()));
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

    /// `value`, or where the cell is one of the special codes, what `instead` gives for its position among them.
    fn unless_code(&self, graph: &mut Graph, value: Id, instead: impl Fn(usize) -> f64) -> Result<Id> {
        if self.variable.codes.is_empty() {
            return Ok(value);
        }
        let cell = graph.number(graph.input(self.variable.coded_column())?)?;
        let mut chosen = value;
        for (index, &code) in self.variable.codes.iter().enumerate() {
            let (code, instead) = (graph.constant(code), graph.constant(instead(index)));
            chosen = graph.choose((cell, Equal, code), instead, chosen);
        }
        Ok(graph.if_missing(cell, value, chosen))
    }

    fn numbers(&self, graph: &mut Graph, missing: Missing) -> Result<Vec<Id>> {
        let cell = self.variable.value.lower(graph)?;
        let mut numbers = match &self.coding {
            Coding::Number(number)
            | Coding::Powers(number, _)
            | Coding::Polynomials(number, _)
            | Coding::Splines(number, _) => number.lower(graph, cell, missing),
            Coding::Position(position) => vec![position.lower(graph, cell, missing)],
            Coding::Category(_) => Vec::new(),
        };
        let first_code = numbers.len().saturating_sub(self.variable.codes.len());
        for (at, number) in numbers.iter_mut().enumerate() {
            *number = self.unless_code(graph, *number, |index| match (&self.coding, self.coding.number()) {
                (Coding::Position(position), _) => position.of_code(index),
                (_, Some(number)) if at == 0 => number.fill,
                _ => f64::from(at == first_code + index),
            })?;
        }
        let expanded = match &self.coding {
            Coding::Powers(_, degree) => {
                (1..=*degree).map(|power| graph.with_constant(numbers[0], Binary::Power, power as f64)).collect()
            }
            Coding::Polynomials(_, recurrence) => recurrence.lower(graph, numbers[0]),
            Coding::Splines(_, pieces) => pieces.lower(graph, numbers[0]),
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

impl Pieces {
    fn lower(&self, graph: &mut Graph, value: Id) -> Vec<Id> {
        let piece = graph.band(value, self.knots.clone(), AtMost);
        let origin = graph.lookup(piece, self.origins());
        let distance = graph.combine(value, Binary::Subtract, origin);
        let function = |function: usize| {
            let term = |graph: &mut Graph, degree: usize| {
                graph.lookup(piece, self.polynomials.iter().map(|all| all[function][degree]).collect())
            };
            (0..self.degree()).rfold(term(graph, self.degree()), |sum, degree| {
                let (raised, term) = (graph.times(sum, distance), term(graph, degree));
                let raised = graph.finite(raised);
                graph.combine(raised, Binary::Add, term)
            })
        };
        (0..self.len()).map(function).collect()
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
            let period = graph.constant(period);
            let within = graph.modulo(moved, period);
            value = graph.with_constant(within, Binary::Add, knots[0]);
        }
        let places: Vec<f64> = (0..=last).map(|place| place as f64).collect();
        let position = graph.add(Node::Curve(value, Curve::through(knots, &places, [0.0; 2])));
        cell.or(graph, missing, self.fill.map_or(super::position::ABSENT, |fill| self.of(fill)), position)
    }
}
