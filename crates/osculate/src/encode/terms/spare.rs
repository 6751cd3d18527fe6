//! R's rule for treatment contrasts: which levels a model with no penalty gives up, since other terms reproduce them.

use super::{Category, Coding, JOINER, Term, Treatment};
use crate::encode::Encoding;

/// Whether the `earlier` terms hold what is left of a term without one of its `variables`.
pub(super) fn is_implied<V: PartialEq>(variable: &V, variables: &[V], earlier: &[Vec<V>]) -> bool {
    let holds_rest = |term: &Vec<V>| variables.iter().all(|other| other == variable || term.contains(other));
    variables.len() == 1 || earlier.iter().any(holds_rest)
}

impl Term {
    /// The name and the width of each factor, with its levels if it has any.
    fn factor_widths(&self) -> Vec<(String, usize, Option<&Category>)> {
        match &self.treatment {
            Treatment::Number(_) | Treatment::Text(_) | Treatment::TextScore(_) => vec![(self.name(), 1, None)],
            Treatment::Category(category) => vec![(self.name(), self.basis().shape().widths.1, Some(category))],
            Treatment::Product(product) => {
                let factors = product.factors.iter().map(|factor| {
                    let category = if let Coding::Category(category) = &factor.coding { Some(category) } else { None };
                    (factor.variable.name.clone(), factor.coding.width(), category)
                });
                factors.collect()
            }
        }
    }
}

impl Encoding {
    /// The features that only a penalty tells from the others, in order. Without them, the coefficients are R's.
    pub fn spare_features(&self, has_intercept: bool) -> Vec<usize> {
        let dense_width = self.widths().0;
        let mut absorbs_intercept = !has_intercept;
        let mut earlier: Vec<Vec<String>> = Vec::new();
        let mut spare = Vec::new();
        for (term, (_, start)) in self.inputs.iter().zip(self.starts()).filter(|_| self.hash_bits.is_none()) {
            let factors = term.factor_widths();
            let names: Vec<String> = factors.iter().map(|factor| factor.0.clone()).collect();
            let mut is_spare = vec![false; term.basis().shape().widths.1];
            let mut stride = 1;
            for (name, width, category) in &factors {
                match category.filter(|category| category.reference.is_none()) {
                    Some(cross) if term.columns.len() == 2 && !term.is_derived() => {
                        is_spare = cross.levels.iter().map(|pair| self.has_first_level(term, pair)).collect();
                    }
                    Some(_) if !std::mem::take(&mut absorbs_intercept) && is_implied(name, &names, &earlier) => {
                        is_spare.iter_mut().enumerate().for_each(|(at, spare)| *spare |= (at / stride) % width == 0);
                    }
                    _ => {}
                }
                stride *= width;
            }
            spare.extend((dense_width + start..).zip(is_spare).filter_map(|(at, is_spare)| is_spare.then_some(at)));
            earlier.push(names);
        }
        spare
    }

    /// Whether either side of a level of a cross is the reference level of its own column, or would be.
    fn has_first_level(&self, cross: &Term, pair: &str) -> bool {
        let is_first = |(column, level): (&String, &str)| {
            self.inputs.iter().any(|term| match &term.treatment {
                Treatment::Category(own) if term.columns == [column.clone()] => {
                    own.levels.get(own.reference.unwrap_or(0)).is_some_and(|first| first == level)
                }
                _ => false,
            })
        };
        cross.columns.iter().zip(pair.split(JOINER)).any(is_first)
    }
}
