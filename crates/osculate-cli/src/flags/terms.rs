//! The flags that give a model its terms.

use clap::Args;
use osculate::internal::{FormulaOutcome, number_or_date};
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
    pub monotone: Vec<(String, Monotone)>,
    /// Codes in a column of numbers, such as 999 for "never", that each get an effect of their own. May be repeated
    #[arg(long, value_name = "COLUMN=CODES", value_parser = numbers_of_column)]
    pub special: Vec<(String, Vec<f64>)>,
    /// Makes an additive model a short one of steps, with the bands that pay (auto) or at most N for each number.
    /// COLUMN=25,35,50 gives one its breaks. May be repeated
    #[arg(long, value_name = "auto|N|COLUMN=BREAKS", value_parser = bands)]
    bands: Vec<Bands>,
}

#[derive(Clone)]
enum Bands {
    Most(Option<usize>),
    Breaks(String, Vec<f64>),
}

fn numbers_of_column(text: &str) -> Result<(String, Vec<f64>), &'static str> {
    let mistake = "it must be a column and some numbers, such as age=25,35,50";
    let (column, numbers) = text.rsplit_once('=').ok_or(mistake)?;
    let numbers = numbers.split(',').map(|number| number_or_date(number).ok_or(mistake));
    Ok((column.into(), numbers.collect::<Result<_, _>>()?))
}

fn bands(text: &str) -> Result<Bands, &'static str> {
    let breaks = || numbers_of_column(text).map(|(column, breaks)| Bands::Breaks(column, breaks));
    let most = if text == "auto" { Ok(None) } else { text.parse().map(Some) };
    most.map(Bands::Most).or_else(|_| {
        breaks().or(Err("it must be auto, a whole number, or a column and its breaks, such as age=25,35,50"))
    })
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
        for bands in &self.bands {
            let banding = settings.bands.get_or_insert_default();
            match bands {
                Bands::Most(most) => banding.most = *most,
                Bands::Breaks(column, breaks) => banding.breaks.push((column.clone(), breaks.clone())),
            }
        }
        settings
    }

    pub fn is_banded(&self) -> bool {
        !self.bands.is_empty()
    }

    pub fn is_monotone(&self) -> bool {
        !self.monotone.is_empty()
    }

    pub fn counts_pairs(&self) -> bool {
        self.interactions.0.is_some()
    }
}
