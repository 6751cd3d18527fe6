//! Decides, from a survey, which features each column gives.

use std::cmp::Ordering;
use std::collections::HashMap;

use super::inputs::{MISSING_LEVEL, display_level};
use super::survey::Tally;
use super::{Encoding, Input, Survey, Treatment};
use crate::data::{canonical_level, compare_levels, find_column, suggestion};
use crate::{Error, Options, Result};

pub(super) fn choose_inputs(
    survey: &Survey,
    options: &Options,
    references: bool,
    notes: &mut Vec<String>,
) -> Result<Encoding> {
    let names: Vec<String> = survey.columns.iter().map(|seen| seen.columns.join(":")).collect();
    let mut chosen = HashMap::new();
    for (column, level) in &options.references {
        let position = find_column(&names, column)?;
        if survey.columns[position].levels.is_none() || options.hash_bits.is_some() {
            return Err(Error::data("it has no levels, so none can be the reference").in_column(column));
        }
        chosen.insert(position, level);
    }
    let (mut inputs, mut absorbs_intercept) = (Vec::new(), !options.fit_intercept);
    for (position, seen) in survey.columns.iter().enumerate() {
        let (name, mut missing) = (&names[position], seen.missing);
        let treatment = if let Some(tally) = &seen.levels {
            let levels = ordered_levels(tally, seen.declared);
            missing = tally.dictionary.find(MISSING_LEVEL).map_or(0, |code| tally.totals[code as usize].1);
            let reference = match chosen.get(&position) {
                Some(wanted) => Some(find_level(&levels, wanted).map_err(|error| error.in_column(name))?),
                None => (references && !levels.is_empty() && !std::mem::take(&mut absorbs_intercept)).then_some(0),
            };
            Treatment::Category { levels, reference }
        } else {
            let fill = if seen.present > 0.0 { seen.sum / seen.present } else { 0.0 };
            Treatment::Number { date: seen.date, fill, indicator: missing > 0 }
        };
        if missing > 0 {
            let fate =
                if seen.levels.is_some() { "make a level of their own" } else { "get the mean, and an indicator" };
            notes.push(format!("column '{name}': {missing} missing cells {fate}"));
        }
        inputs.push(Input { columns: seen.columns.clone(), treatment, codes: Default::default() });
    }
    if options.hash_bits.is_some() && survey.columns.iter().all(|seen| seen.levels.is_none()) {
        return Err(Error::setting("hash_bits", "has no effect: there are no categorical columns"));
    }
    if inputs.is_empty() && survey.matrix_width.unwrap_or(0) == 0 {
        return Err(Error::data("there are no feature columns"));
    }
    Ok(Encoding { matrix_width: survey.matrix_width, inputs, missing: options.missing, hash_bits: options.hash_bits })
}

/// Those with weight, sorted unless the user `declared` their order. The missing level is last.
fn ordered_levels(tally: &Tally, declared: bool) -> Vec<String> {
    let mut levels: Vec<String> =
        tally.entries().filter(|(_, (weight, _))| *weight > 0.0).map(|(level, _)| level.clone()).collect();
    let order = |a: &String, b: &String| if declared { Ordering::Equal } else { compare_levels(a, b) };
    levels.sort_by(|a, b| (a == MISSING_LEVEL).cmp(&(b == MISSING_LEVEL)).then_with(|| order(a, b)));
    levels
}

fn find_level(levels: &[String], wanted: &str) -> Result<usize> {
    levels.iter().position(|level| display_level(level) == canonical_level(wanted)).ok_or_else(|| {
        Error::data(format!("there is no level '{wanted}'{}", suggestion(levels.iter().map(String::as_str), wanted)))
    })
}
