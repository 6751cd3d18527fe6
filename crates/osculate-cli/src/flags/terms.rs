//! The flags that give a model its terms.

use clap::Args;
use osculate::internal::FormulaOutcome;
use osculate::{AdditiveSettings, Monotone};

use super::values;
use crate::Result;

#[derive(Args, Clone)]
#[command(next_help_heading = "Terms")]
pub struct TermFlags {
    /// The terms as R writes them, such as 'claims ~ s(age) + region'. A smooth needs --additive
    #[arg(long, value_name = "FORMULA", allow_hyphen_values = true)]
    pub formula: Option<String>,
    /// Fits an additive model. With no formula, each column gets a term, and the pairs that pay are added
    #[arg(long, conflicts_with_all = ["kernel", "activation"])]
    pub additive: bool,
    /// The most pairs of columns to look for [default: those that pay; none with a formula]
    #[arg(long, value_name = "N", default_value = "auto", hide_default_value = true, value_parser = pairs)]
    interactions: values::Count,
    /// Makes the prediction follow a column one way: increasing or decreasing. May be repeated
    #[arg(long, value_name = "COLUMN=WAY", value_parser = monotone)]
    monotone: Vec<(String, Monotone)>,
}

fn pairs(text: &str) -> Result<values::Count, &'static str> {
    let count =
        if text == "auto" { None } else { Some(text.parse().map_err(|_| "it must be auto or a whole number")?) };
    Ok(values::Count(count))
}

fn monotone(text: &str) -> Result<(String, Monotone), String> {
    let (column, way) = text.rsplit_once('=').ok_or("it must be COLUMN=increasing or COLUMN=decreasing")?;
    Ok((column.into(), way.parse().map_err(|error: osculate::Error| error.to_string())?))
}

impl TermFlags {
    /// What the formula says of the target.
    pub fn outcome(&self) -> Result<FormulaOutcome> {
        Ok(self.formula.as_deref().map(FormulaOutcome::of).transpose()?.unwrap_or_default())
    }

    pub fn settings(&self) -> AdditiveSettings {
        let mut settings = AdditiveSettings::default();
        settings.formula.clone_from(&self.formula);
        settings.interactions = self.interactions.0;
        settings.monotone.clone_from(&self.monotone);
        settings
    }

    pub fn is_monotone(&self) -> bool {
        !self.monotone.is_empty()
    }

    pub fn counts_pairs(&self) -> bool {
        self.interactions.0.is_some()
    }
}
