//! The arguments of a function in a formula, and the constants among them.

use super::Operator;
use super::syntax::{Form, Mistake, Node, Parsed};
use crate::data::suggestion;

const LONGEST_SEQUENCE: usize = 10_001;

/// Gives each of `names` its argument, by keyword or else by position. The first `needed` must be there.
pub(super) fn bind<'n, const N: usize>(
    call: &'n Node,
    names: [&str; N],
    needed: usize,
) -> Parsed<[Option<&'n Node>; N]> {
    let (positional, mut bound) = keywords(call, names)?;
    for node in positional {
        match bound.iter_mut().find(|slot| slot.is_none()) {
            Some(slot) => *slot = Some(node),
            None => return node.mistake(format!("there are too many arguments: it takes {}", names.join(", "))),
        }
    }
    match (0..needed).find(|&at| bound[at].is_none()) {
        Some(at) => call.mistake(format!("the argument {} is lacking", names[at])),
        None => Ok(bound),
    }
}

/// The arguments that have no keyword, and those of each of `names`.
pub(super) fn keywords<'n, const N: usize>(
    call: &'n Node,
    names: [&str; N],
) -> Parsed<(Vec<&'n Node>, [Option<&'n Node>; N])> {
    let mut positional = Vec::new();
    let mut bound = [None; N];
    let Form::Call(function, arguments) = &call.form else { return call.mistake("this is not a function") };
    for (keyword, node) in arguments {
        let Some(keyword) = keyword else {
            positional.push(node);
            continue;
        };
        let Some(at) = names.iter().position(|name| name == keyword) else {
            return node
                .mistake(format!("{function} has no argument '{keyword}'{}", suggestion(names.into_iter(), keyword)));
        };
        if bound[at].replace(node).is_some() {
            return node.mistake(format!("'{keyword}' is given twice"));
        }
    }
    Ok((positional, bound))
}

impl Node {
    /// The function that it calls, less NumPy's prefix.
    pub(super) fn function(&self) -> Option<&str> {
        if let Form::Call(name, _) = &self.form { Some(name.strip_prefix("np.").unwrap_or(name)) } else { None }
    }

    /// A list of levels or labels.
    pub(super) fn words(&self) -> Parsed<Vec<String>> {
        match self.numbers() {
            Ok(numbers) => Ok(numbers.iter().map(f64::to_string).collect()),
            Err(_) => self.list().into_iter().map(Node::level).collect(),
        }
    }

    /// Its value, if it is the name of a constant.
    pub(super) fn constant(&self) -> Option<f64> {
        let Form::Name(name) = &self.form else { return None };
        match name.as_str() {
            "TRUE" => Some(1.0),
            "FALSE" => Some(0.0),
            "pi" | "np.pi" => Some(std::f64::consts::PI),
            "Inf" | "inf" | "np.inf" => Some(f64::INFINITY),
            _ => None,
        }
    }

    /// It may be infinite.
    pub(super) fn number(&self) -> Parsed<f64> {
        match &self.form {
            Form::Number(number) => Ok(*number),

            Form::Chain(first, rest) => rest.iter().try_fold(first.number()?, |left, (symbol, right)| {
                Ok(Operator::spelt(symbol, self)?.of(left, right.number()?))
            }),
            Form::Power(base, exponent) => Ok(base.number()?.powf(exponent.number()?)),
            Form::Negative(inner) => Ok(-inner.number()?),
            Form::Brackets(inner) => inner.number(),
            _ => self.constant().map_or_else(|| self.mistake("a number should come here"), Ok),
        }
    }

    pub(super) fn whole(&self, least: usize, most: usize) -> Parsed<usize> {
        match self.number()? {
            number if number.fract() == 0.0 && (least as f64..=most as f64).contains(&number) => Ok(number as usize),
            _ => self.mistake(format!("a whole number from {least} to {most} should come here")),
        }
    }

    pub(super) fn text(&self) -> Parsed<&str> {
        if let Form::Text(text) = &self.form { Ok(text) } else { self.mistake("text in quotes should come here") }
    }

    /// Those of `c(...)`, `seq(...)` or `a:b`, or one alone.
    pub(super) fn numbers(&self) -> Parsed<Vec<f64>> {
        match (&self.form, self.function()) {
            (_, Some("c")) => Ok(self.list().into_iter().map(Self::numbers).collect::<Parsed<Vec<_>>>()?.concat()),
            (_, Some("seq")) => {
                let [from, to, by, length, short] = bind(self, ["from", "to", "by", "length.out", "length"], 2)?;
                let [from, to] = [from, to].map(|end| end.unwrap_or(self).number());
                self.sequence(from?, to?, by, length.or(short))
            }
            (Form::Chain(from, rest), _) if matches!(rest[..], [(":", _)]) => {
                self.sequence(from.number()?, rest[0].1.number()?, None, None)
            }
            _ => match self.number()? {
                number if number.is_nan() => self.mistake("this is not a number"),
                number => Ok(vec![number]),
            },
        }
    }

    fn sequence(&self, from: f64, to: f64, by: Option<&Self>, length: Option<&Self>) -> Parsed<Vec<f64>> {
        let step = match (by, length) {
            (Some(_), Some(_)) => return self.mistake("give by or length.out, and not both"),
            (Some(by), None) => by.number()?,
            (None, Some(length)) => (to - from) / (length.whole(2, LONGEST_SEQUENCE)? - 1) as f64,
            (None, None) => 1f64.copysign(to - from),
        };
        // As in R, rounding does not lose the last number.
        let steps = ((to - from) / step + 1e-10).floor();
        if !(0.0..LONGEST_SEQUENCE as f64).contains(&steps) {
            return self
                .mistake(format!("the steps must lead from the start to the end, in at most {LONGEST_SEQUENCE}"));
        }
        // Fifteen digits keep 0.1 + 0.2 from becoming a break of 0.30000000000000004.
        let tidy = |value: f64| format!("{value:.14e}").parse().unwrap_or(value);
        Ok((0..=steps as usize).map(|index| tidy(from + index as f64 * step)).collect())
    }

    /// A level, in quotes or as a number or a truth value.
    pub(super) fn level(&self) -> Parsed<String> {
        match &self.form {
            Form::Text(text) => Ok(text.clone()),
            _ => truth(Some(self), false)
                .map(|truth| truth.to_string())
                .or_else(|_| Ok(self.number()?.to_string()))
                .or_else(|_: Mistake| self.text().map(Into::into)),
        }
    }

    /// The members of `c(...)`, or else itself.
    pub(super) fn list(&self) -> Vec<&Node> {
        match &self.form {
            Form::Call(name, members) if name == "c" => members.iter().map(|member| &member.1).collect(),
            _ => vec![self],
        }
    }
}

pub(super) fn truth(node: Option<&Node>, default: bool) -> Parsed<bool> {
    let Some(node) = node else { return Ok(default) };
    match node.to_string().as_str() {
        "TRUE" | "True" | "true" | "T" => Ok(true),
        "FALSE" | "False" | "false" | "F" => Ok(false),
        _ => node.mistake("TRUE or FALSE should come here"),
    }
}
