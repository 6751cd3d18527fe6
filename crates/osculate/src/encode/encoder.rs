//! Decides, from a survey, how the columns and the target become numbers.

use std::sync::Arc;

use osculate_engine::loss::Family;
use serde::{Deserialize, Serialize};

use super::choose_response::choose_response;
use super::terms::{choose_from_formula, choose_terms};
use super::{Encoding, Plan, Response, Survey, target};
use crate::data::is_same_column;
use crate::wording::listing;
use crate::{Error, Note, Report, Result};

/// What a model keeps in order to turn a data set into rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Encoder {
    pub encoding: Arc<Encoding>,
    pub response: Response,
}

impl Encoder {
    /// With the loss as a fit has settled it.
    pub fn with_family(&self, family: Family) -> Self {
        Self { encoding: self.encoding.clone(), response: Response { family, ..self.response.clone() } }
    }

    /// Decides the encoding. With `references`, each categorical column gives up a level, as it must with no penalty.
    ///
    /// Also returns the number of rows of each class.
    pub fn choose(survey: &Survey, plan: &Plan, references: bool, report: &mut Report) -> Result<(Self, Vec<usize>)> {
        if survey.rows == 0 {
            return Err(Error::data("there are no rows to fit"));
        }
        if survey.weight == 0.0 {
            return Err(Error::data("every sample weight is zero"));
        }
        if !(survey.weight > 0.0 && survey.weight.is_finite()) {
            return Err(Error::data("the weights are too large to add up"));
        }
        let notes = &mut Vec::new();
        let identifiers = plan.identifiers(survey);
        let (mut response, class_rows) = choose_response(survey, plan, notes)?;
        let encoding;
        (encoding, response.sides.derived_offsets) = match plan.has_formula() {
            true => choose_from_formula(survey, plan, &identifiers, references, notes)?,
            false => (choose_terms(survey, plan, &identifiers, references, notes)?, Vec::new()),
        };
        if response.family.outputs() > 1 && !response.sides.derived_offsets.is_empty() {
            return Err(target::softmax_offset());
        }
        let is_read = |name: &&str| encoding.inputs.iter().any(|term| term.columns.iter().any(|own| own == name));
        let left_out: Vec<&str> = identifiers.into_iter().filter(|name| !is_read(name)).collect();
        if !left_out.is_empty() {
            let names = listing(left_out.iter());
            let finding = Note::from(format!(
                "left out {names}, where nearly every row has a value of its own, as with an identifier; "
            ));
            let warning = finding
                .setting("categorical_features")
                .then(" keeps such a column, and ")
                .setting("text_features")
                .then(" reads its words");
            if encoding.inputs.is_empty() {
                return Err(Error::data(Note::from("there are no feature columns: ").then(warning)));
            }
            report.warnings.push(warning);
        }
        for (name, codes) in &plan.options.special {
            if !codes.is_empty() && !survey.coded.iter().any(|met| is_same_column(met, name)) {
                report.warnings.push(format!("column '{name}': no row has exactly any of its special codes").into());
            }
        }
        if encoding.inputs.is_empty()
            && encoding.width() == 0
            && (plan.formula.is_none() || !plan.options.fit_intercept)
        {
            return Err(Error::data("there are no feature columns"));
        }
        report.notes.extend(notes.drain(..).map(Note::from));
        Ok((Self { encoding: encoding.into(), response }, class_rows))
    }
}
