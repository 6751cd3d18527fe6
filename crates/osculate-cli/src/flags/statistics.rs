//! Flags of the losses that have settings of their own, of standard errors, and of what ties rows together.

use clap::Args;
use osculate::internal::LossSettings;
use osculate::{Loss, Options, StandardErrors};

use super::values::{self, Theta, choice};
use crate::{Error, Result};

const LOSSES: &str = "Counts, shares, quantiles and ratings";
const SURVIVAL: &str = "Survival times";
const ERRORS: &str = "Errors and validation";

#[derive(Args, Clone)]
pub struct StatisticsFlags {
    /// For --loss negative_binomial, whose variance is mean + mean^2 / theta: a number, or auto to estimate it
    #[arg(long, value_name = "T", default_value = "auto", value_parser = values::theta, help_heading = LOSSES)]
    pub theta: Theta,
    /// The trials of each row, for --loss binomial. The target is their share of successes, or counts them
    #[arg(long, value_name = "COLUMN", conflicts_with = "weight", help_heading = LOSSES)]
    pub trials: Option<String>,
    /// For --loss quantile: the share of the targets that should fall below the prediction
    #[arg(long, value_name = "Q", default_value_t = LossSettings::default().quantile, help_heading = LOSSES)]
    #[arg(value_parser = values::fraction)]
    pub quantile: f64,
    /// For --loss ordinal: the classes, lowest first [default: the file's order, or that of numbers]
    #[arg(long, value_name = "A,B,C", value_delimiter = ',', allow_hyphen_values = true, help_heading = LOSSES)]
    pub order: Vec<String>,

    /// For --loss cox: the column that is 1 or true where a time ended in an event, and 0 or false where it was
    /// censored
    #[arg(long, value_name = "COLUMN", help_heading = SURVIVAL)]
    pub event: Option<String>,
    /// For --loss cox: gives each level of this column a baseline hazard of its own. May be repeated
    #[arg(long, value_name = "COLUMN", help_heading = SURVIVAL)]
    pub strata: Vec<String>,
    /// The standard errors of a linear or additive model. With auto they are classical, unless those would not cover
    #[arg(long, value_name = "KIND", default_value = "auto", help_heading = ERRORS, alias = "robust")]
    #[arg(value_parser = choice::<StandardErrors>(StandardErrors::NAMES))]
    pub errors: StandardErrors,
    /// Lets standard errors allow for dependence among rows that share a value of this column. Give it twice for two
    /// ways
    #[arg(long, value_name = "COLUMN", help_heading = ERRORS)]
    pub cluster: Vec<String>,
    /// Keeps what predict --interval needs
    #[arg(long, help_heading = ERRORS)]
    intervals: bool,
    /// Keeps rows that share a value of this column together, in --holdout and while alpha is chosen
    #[arg(long, value_name = "COLUMN", help_heading = ERRORS)]
    pub groups: Option<String>,
    /// Holds out the latest rows by this column of dates or numbers, in --holdout and while alpha is chosen
    #[arg(long, value_name = "COLUMN", help_heading = ERRORS, alias = "times")]
    pub holdout_last: Option<String>,
}

impl StatisticsFlags {
    /// The loss that only these flags could be meant for.
    pub fn implied_loss(&self) -> Option<Loss> {
        self.given().next().map(|given| given.1)
    }

    /// Each flag that was given and that only one loss reads, with that loss.
    fn given(&self) -> impl Iterator<Item = (&'static str, Loss)> {
        let all = [
            (self.trials.is_some(), "trials", Loss::Binomial),
            (!self.order.is_empty(), "order", Loss::Ordinal),
            (self.event.is_some(), "event", Loss::Cox),
            (!self.strata.is_empty(), "strata", Loss::Cox),
        ];
        all.into_iter().filter(|flag| flag.0).map(|flag| (flag.1, flag.2))
    }

    /// The columns that tie rows together, each after its flag.
    pub fn keys(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let groups = self.groups.iter().map(|name| ("groups", name));
        groups
            .chain(self.holdout_last.iter().map(|name| ("holdout-last", name)))
            .chain(self.cluster.iter().map(|name| ("cluster", name)))
    }

    /// Refuses a column or an order that the loss would not read.
    pub fn check(&self, loss: Option<Loss>) -> Result<()> {
        match self.given().find(|given| Some(given.1) != loss) {
            Some((flag, reader)) => Err(Error::input(format!("--{flag} has no effect without --loss {reader}"))),
            None => Ok(()),
        }
    }

    pub fn apply(&self, options: &mut Options) {
        options.intervals = self.intervals;
        options.order = self.order.iter().map(|label| label.trim().into()).collect();
        options.trials_column.clone_from(&self.trials);
        options.event_column.clone_from(&self.event);
        options.strata_columns.clone_from(&self.strata);
    }
}
