//! The algebra of terms: `+`, `-`, `:`, `*`, `/`, `^` and `.`, as R has them.

use std::collections::{HashMap, HashSet};

use super::call::bind;
use super::syntax::{Form, Node, Parsed};
use super::{Formula, Scope, Variable};

/// The most terms that a formula may expand to.
const MOST_TERMS: usize = 10_000;
/// The most pairs of terms that may be crossed on the way, which bounds the time.
const MOST_CROSSINGS: usize = 1_000_000;

/// Each term is the sorted positions of its factors.
type Terms = Vec<Vec<usize>>;

enum Factor {
    Variable(Variable),
    Smooth(super::Smooth),
    Offset(Variable),
}

struct Expansion<'a> {
    scope: &'a Scope<'a>,
    factors: Vec<Factor>,
    known: HashMap<String, usize>,
    crossings: usize,
}

/// Whether the `0`, `1` and `- 1` of a formula leave an intercept, if it has any of them. As in R, the last one
/// counts, wherever it stands.
pub(super) fn intercept(node: &Node) -> Option<bool> {
    match &node.form {
        Form::Number(number) => Some(*number != 0.0),
        Form::Negative(inner) => intercept(inner).map(|has| !has),
        Form::Brackets(inner) => intercept(inner),
        Form::Chain(_, rest) if ["|", "||"].contains(&rest[0].0) => None,
        Form::Chain(first, rest) if ["+", "-"].contains(&rest[0].0) => {
            let later = rest.iter().rev().find_map(|(sign, node)| Some(intercept(node)? == (*sign == "+")));
            later.or_else(|| intercept(first))
        }
        Form::Chain(first, rest) => {
            rest.iter().rev().find_map(|(_, node)| intercept(node)).or_else(|| intercept(first))
        }
        Form::Power(base, _) => intercept(base),
        _ => None,
    }
}

pub(super) fn expand(right: &Node, scope: &Scope<'_>) -> Parsed<Formula> {
    let mut expansion = Expansion { scope, factors: Vec::new(), known: HashMap::new(), crossings: 0 };
    let mut terms = expansion.terms(right)?;
    let mut formula = Formula::default();
    terms.sort_by_key(Vec::len);
    for term in terms {
        match &expansion.factors[term[0]] {
            Factor::Smooth(smooth) => {
                // Smooths of one column that differ in their arguments are told apart by a number.
                let mut names =
                    std::iter::once(smooth.name.clone()).chain((2..).map(|number| format!("{}.{number}", smooth.name)));
                let name =
                    names.find(|name| formula.smooths.iter().all(|other| other.name != *name)).unwrap_or_default();
                formula.smooths.push(super::Smooth { name, ..smooth.clone() });
            }
            Factor::Offset(offset) => formula.offsets.push(offset.clone()),
            Factor::Variable(_) => {
                formula.products.push(term.iter().filter_map(|&at| expansion.variable(at)).cloned().collect());
            }
        }
    }
    Ok(formula)
}

impl Expansion<'_> {
    fn variable(&self, at: usize) -> Option<&Variable> {
        if let Factor::Variable(variable) = &self.factors[at] { Some(variable) } else { None }
    }

    fn term_of(&mut self, factor: Factor) -> Vec<usize> {
        let name = match &factor {
            Factor::Variable(variable) | Factor::Offset(variable) => variable.name.clone(),
            Factor::Smooth(smooth) => format!("{smooth:?}"),
        };
        vec![*self.known.entry(name).or_insert_with(|| {
            self.factors.push(factor);
            self.factors.len() - 1
        })]
    }

    fn terms(&mut self, node: &Node) -> Parsed<Terms> {
        let scope = self.scope;
        let factor = match (&node.form, node.function()) {
            (Form::Number(0.0 | 1.0), _) => return Ok(Vec::new()),
            (Form::Negative(inner), _) => return self.terms(inner).map(|_| Vec::new()),
            (Form::Brackets(inner), _) => {
                return match &inner.form {
                    Form::Chain(slopes, rest) if matches!(rest[..], [("|" | "||", _)]) => {
                        self.shrunk(inner, slopes, &rest[0].1)
                    }
                    _ => self.terms(inner),
                };
            }
            // These belong to the target.
            (_, Some("strata")) => return Ok(Vec::new()),
            (Form::Chain(_, rest), _) if matches!(&rest[..], [("%in%", members)] if members.function() == Some("c")) => {
                Factor::Variable(scope.variable(node)?)
            }
            (Form::Dot, _) => {
                let terms = scope.features().map(|name| self.term_of(Factor::Variable(Variable::of_column(name))));
                return distinct(terms, node);
            }
            (Form::Power(base, exponent), _) => return self.power(node, base, exponent),
            (Form::Chain(first, rest), _) => {
                let first = self.terms(first)?;
                return rest.iter().try_fold(first, |left, (symbol, right)| self.join(left, symbol, right, node));
            }
            (Form::Number(_), _) => {
                return node.mistake("the only numbers that are terms are 0 and 1, for the intercept");
            }
            (Form::Text(_), _) => return node.mistake("a column's name goes between backticks, and not quotes"),
            (_, Some("s" | "ti" | "te")) => Factor::Smooth(scope.smooth(node)?),
            (_, Some("offset")) => {
                let value = scope.arithmetic(bind(node, ["x"], 1)?[0].unwrap_or(node))?;
                Factor::Offset(Variable { value, ..Variable::of_column(&node.to_string()) })
            }
            _ => Factor::Variable(scope.variable(node)?),
        };
        Ok(vec![self.term_of(factor)])
    }

    /// The terms of `(slopes | groups)`. Each has a variance of its own, and none is correlated with another.
    fn shrunk(&mut self, bar: &Node, slopes: &Node, groups: &Node) -> Parsed<Terms> {
        let mut variables = |node: &Node| {
            let terms = self.terms(node)?;
            let of_term =
                |term: &Vec<usize>| term.iter().map(|&at| self.variable(at).cloned()).collect::<Option<Vec<_>>>();
            let all: Option<Vec<_>> = terms.iter().map(of_term).collect();
            all.map_or_else(|| node.mistake("only columns and functions of them can stand here"), Ok)
        };
        let (of_slopes, of_groups) = (variables(slopes)?, variables(groups)?);
        if of_groups.is_empty() || of_slopes.iter().any(|slope| slope.len() > 1) {
            return bar.mistake("write (1 | g), or with a slope (1 + x | g)");
        }
        let level = (intercept(slopes) != Some(false)).then_some(None);
        let mut terms = Vec::new();
        for groups in of_groups {
            for slope in level.into_iter().chain(of_slopes.iter().map(|slope| slope.first())) {
                terms.push(self.term_of(Factor::Smooth(self.scope.shrunk(bar, slope, groups.clone())?)));
            }
        }
        Ok(terms)
    }

    fn power(&mut self, node: &Node, base: &Node, exponent: &Node) -> Parsed<Terms> {
        let terms = self.terms(base)?;
        let order = exponent.whole(1, MOST_TERMS)?;
        if terms.len() == 1 && order > 1 {
            return node.mistake(format!("^ crosses terms, and this is only one: for a power, write I({node})"));
        }
        (1..order.min(terms.len())).try_fold(terms.clone(), |so_far, _| self.crossed(&terms, &so_far, node))
    }

    fn join(&mut self, mut left: Terms, symbol: &str, right: &Node, chain: &Node) -> Parsed<Terms> {
        let right = self.terms(right)?;
        if [":", "*", "/", "%in%"].contains(&symbol) && (left.is_empty() || right.is_empty()) {
            if chain.children().iter().any(|node| node.function() == Some("strata")) {
                return chain.mistake("strata() cannot be crossed: for an effect of x within each stratum, add x:g");
            }
            return chain.mistake(format!("0 and 1 cannot be crossed with terms: for arithmetic, write I({chain})"));
        }
        let more = match symbol {
            "+" => right,
            "-" => {
                let removed: HashSet<_> = right.into_iter().collect();
                left.retain(|term| !removed.contains(term));
                return Ok(left);
            }
            ":" | "%in%" => return self.crossed(&left, &right, chain),
            "*" => [right.clone(), self.crossed(&left, &right, chain)?].concat(),
            "/" => self.crossed(&[left.concat()], &right, chain)?,
            "|" | "||" => {
                return chain.mistake("for a shrunk effect of each level of g, write (1 | g), with its brackets");
            }
            _ => return chain.mistake(format!("arithmetic goes inside I(), as in I({chain})")),
        };
        // A sum of many terms would otherwise hash them all again for each.
        if let ([term], true) = (&more[..], left.len() < MOST_TERMS) {
            left.extend((!left.contains(term)).then(|| term.clone()));
            return Ok(left);
        }
        distinct(left.into_iter().chain(more), chain)
    }

    fn crossed(&mut self, left: &[Vec<usize>], right: &[Vec<usize>], node: &Node) -> Parsed<Terms> {
        self.crossings += left.len() * right.len();
        if self.crossings > MOST_CROSSINGS {
            return node.mistake(format!(
                "a formula may expand to {MOST_TERMS} terms, by crossing {MOST_CROSSINGS} pairs of them"
            ));
        }
        if left.iter().chain(right).flatten().any(|&factor| self.variable(factor).is_none()) {
            return node.mistake("a smooth or an offset cannot be crossed: write s(x, by=g) or ti(x, z)");
        }
        let union = |first: &Vec<usize>, second: &Vec<usize>| {
            let mut factors = [&first[..], second].concat();
            factors.sort_unstable();
            factors.dedup();
            factors
        };
        distinct(left.iter().flat_map(|first| right.iter().map(move |second| union(first, second))), node)
    }
}

/// Keeps the first of each.
fn distinct(terms: impl Iterator<Item = Vec<usize>>, node: &Node) -> Parsed<Terms> {
    let mut seen = HashSet::new();
    let terms: Terms = terms.filter(|term| seen.insert(term.clone())).take(MOST_TERMS + 1).collect();
    if terms.len() > MOST_TERMS {
        node.mistake(format!("a formula may expand to {MOST_TERMS} terms"))
    } else {
        Ok(terms)
    }
}
