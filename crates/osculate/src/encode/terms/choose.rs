//! Decides, from a survey, which term each column gives.

use std::collections::HashMap;

use super::{Category, Number, Term, Text, Treatment};
use crate::data::find_column;
use crate::encode::{Encoding, Plan, Survey};
use crate::{Error, Result};

pub(crate) fn choose_terms(
    survey: &Survey,
    plan: &Plan,
    left_out: &[&str],
    references: bool,
    notes: &mut Vec<String>,
) -> Result<Encoding> {
    let options = &plan.options;
    let names: Vec<String> = survey.columns.iter().map(|seen| seen.columns.join(":")).collect();
    let mut chosen = HashMap::new();
    for (column, level) in &options.references {
        let position = find_column(&names, column)?;
        if survey.columns[position].levels.is_none() {
            return Err(Error::data("it has no levels, so none can be the reference").in_column(column));
        }
        chosen.insert(position, level);
    }
    let mut inputs = Vec::new();
    let mut absorbs_intercept = !options.fit_intercept;
    let gives_up_levels = references && options.hash_bits.is_none();
    for (position, (seen, name)) in
        survey.columns.iter().zip(&names).enumerate().filter(|(_, (_, name))| !left_out.contains(&name.as_str()))
    {
        let treatment = if let Some(counts) = &seen.phrases {
            Treatment::Text(Text::choose(counts, plan, survey.outputs(), name, notes))
        } else if let Some(tally) = &seen.levels {
            let mut category = Category::choose(tally, seen.declared, name, notes);
            category.reference = match chosen.get(&position) {
                Some(wanted) => Some(category.find(wanted).map_err(|error| error.in_column(name))?),
                None => (gives_up_levels && !std::mem::take(&mut absorbs_intercept)).then_some(0),
            };
            category.reference.take_if(|_| plan.keeps_levels);
            Treatment::Category(category)
        } else {
            Treatment::Number(Number::choose(seen, name, notes))
        };
        inputs.push(Term::new(seen.columns.clone(), treatment));
    }
    if options.hash_bits.is_some() && survey.columns.iter().all(|seen| seen.levels.is_none() && seen.phrases.is_none())
    {
        return Err(Error::setting("hash_bits", "has no effect: there are no categorical columns"));
    }

    let matrix_width = survey.matrix_width;
    let missing = options.missing;
    let hash_bits = options.hash_bits;
    Ok(Encoding {
        matrix_width,
        inputs,
        missing,
        hash_bits,
        recipe: None,
        scored_texts: Vec::new(),
        limits: Vec::new(),
        missing_values: options.missing_values.clone(),
    })
}
