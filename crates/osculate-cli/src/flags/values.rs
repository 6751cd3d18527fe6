//! Parsers for the values of flags.

use std::str::FromStr;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use osculate::internal::all_threads;
use osculate::{Alpha, ClassWeight, Clip, Gamma, L1Groups};

type Parsed<T> = Result<T, String>;

/// Other libraries' names for our choices.
const ALIASES: &[(&str, &str)] = &[
    ("squared_error", "squared"),
    ("log_cosh", "logcosh"),
    ("negative-binomial", "negative_binomial"),
    ("multinomial", "softmax"),
    ("gaussian", "rbf"),
    ("poly", "polynomial"),
    ("leaky-relu", "leaky_relu"),
    ("silu", "swish"),
    ("postgres", "postgresql"),
];

/// One of `names`, which help and completions then list.
pub fn choice<T>(names: impl IntoIterator<Item = &'static &'static str>) -> impl TypedValueParser<Value = T>
where
    T: FromStr<Err: std::error::Error + Send + Sync + 'static> + Clone + Send + Sync + 'static,
{
    let with_aliases = |name: &'static &'static str| {
        PossibleValue::new(name).aliases(ALIASES.iter().filter(|pair| pair.1 == *name).map(|pair| pair.0))
    };
    PossibleValuesParser::new(names.into_iter().map(with_aliases))
        .try_map(|text| ALIASES.iter().find(|pair| pair.0 == text).map_or(text.as_str(), |pair| pair.1).parse())
}

fn number(text: &str, holds: fn(f64) -> bool, wanted: &str) -> Parsed<f64> {
    text.parse().ok().filter(|&value: &f64| value.is_finite() && holds(value)).ok_or(format!("it must be {wanted}"))
}

pub fn alpha(text: &str) -> Parsed<Alpha> {
    let each = |text: &str| number(text.trim(), |alpha| alpha >= 0.0, "auto, or numbers that are not negative");
    match text {
        "auto" => Ok(Alpha::Auto),
        _ if text.contains(',') => text.split(',').map(each).collect::<Parsed<_>>().map(Alpha::Among),
        _ => each(text).map(Alpha::Value),
    }
}

/// A number, or `None` for "auto".
#[derive(Clone, Copy)]
pub struct Theta(pub Option<f64>);

pub fn theta(text: &str) -> Parsed<Theta> {
    let given = (text != "auto").then(|| number(text, |theta| theta > 0.0, "auto, or a number above 0"));
    given.transpose().map(Theta)
}

/// One rule or number, or a number for each column.
pub fn gamma(text: &str) -> Parsed<Gamma> {
    let each = |part: &str| number(part.trim(), |gamma| gamma > 0.0, "a list of numbers above 0");
    match text {
        _ if text.contains(',') => text.split(',').map(each).collect::<Parsed<_>>().map(Gamma::ByColumn),
        "median" => Ok(Gamma::Median),
        "scale" => Ok(Gamma::Scale),
        "auto" => Ok(Gamma::Auto),
        _ => number(text, |gamma| gamma > 0.0, "median, scale, auto or a number above 0").map(Gamma::Value),
    }
}

pub fn clip(text: &str) -> Parsed<Clip> {
    match text {
        "auto" => Ok(Clip::Auto),
        "none" | "None" | "off" => Ok(Clip::Off),
        _ => number(text, |level| level > 0.0, "auto, none or a number above 0").map(Clip::Value),
    }
}

/// A count, or `None` for "auto".
#[derive(Clone, Copy)]
pub struct Count(pub Option<usize>);

pub fn count(text: &str) -> Parsed<Count> {
    match text.parse() {
        Ok(count) if count > 0 => Ok(Count(Some(count))),
        _ if text == "auto" => Ok(Count(None)),
        _ => Err("it must be auto or a whole number above 0".into()),
    }
}

pub fn fraction(text: &str) -> Parsed<f64> {
    number(text, |share| 0.0 < share && share < 1.0, "above 0 and below 1, such as 0.2")
}

pub fn threads(text: &str) -> Parsed<usize> {
    match text.parse() {
        Ok(count) if count > 0 => Ok(count),
        _ if text == "-1" => Ok(all_threads()),
        _ => Err("it must be a whole number above 0, or -1 for every core".into()),
    }
}

pub fn size(text: &str) -> Parsed<u64> {
    osculate::internal::parse_size(text).map_err(|_| "it must be a size such as 500MB or 2GB".into())
}

pub fn class_weight(text: &str) -> Parsed<ClassWeight> {
    let entry = |entry: &str| {
        let (label, weight) = entry.rsplit_once(['=', ':'])?;
        Some((label.trim().into(), weight.trim().parse().ok()?))
    };
    match text {
        "balanced" => Ok(ClassWeight::Balanced),
        _ => (text.split(',').map(entry).collect::<Option<_>>().map(ClassWeight::Given))
            .ok_or("it must be balanced, or a list such as yes=5,no=1".into()),
    }
}

fn pair(text: &str, separator: char, form: &str) -> Parsed<(String, String)> {
    let halves = text.split_once(separator).filter(|(left, right)| !left.is_empty() && !right.is_empty());
    halves.map(|(left, right)| (left.into(), right.into())).ok_or(format!("it must have the form {form}"))
}

pub fn reference(text: &str) -> Parsed<(String, String)> {
    pair(text, '=', "COLUMN=LEVEL")
}

pub fn cross(text: &str) -> Parsed<(String, String)> {
    pair(text, ':', "A:B")
}

pub fn delimiter(text: &str) -> Parsed<char> {
    match text {
        "tab" | "\\t" => Ok('\t'),
        "space" => Ok(' '),
        _ => text.parse().map_err(|_| "it must be one character, tab or space".into()),
    }
}

pub fn l1_groups(text: &str) -> Result<L1Groups, &'static str> {
    let pair = |pair: &str| pair.rsplit_once('=').map(|(column, label)| (column.trim().into(), label.trim().into()));
    let named = || text.split(',').map(pair).collect::<Option<_>>().map(L1Groups::Named);
    (text == "terms")
        .then_some(L1Groups::Terms)
        .or_else(named)
        .ok_or("it must be terms, or a list such as height=size,width=size")
}
