//! A loss as the user chooses it: by its name, its settings and its link.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Cumulative, Family, Linked, Loss};
use crate::link::Link;
use crate::{Error, Result};

/// The settings of all losses side by side, as Python, the command line and a model's header have them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LossSettings {
    pub power: f64,
    pub scale: f64,
    pub theta: Option<f64>,
    pub quantile: f64,
}

impl Default for LossSettings {
    fn default() -> Self {
        Self { power: 1.5, scale: 1.0, theta: None, quantile: 0.5 }
    }
}

/// A loss as JSON, which is flattened into the settings of an estimator.
#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    loss: Option<String>,
    #[serde(flatten)]
    settings: LossSettings,
}

impl From<Loss> for Record {
    fn from(loss: Loss) -> Self {
        Self { loss: Some(loss.name().into()), settings: loss.settings() }
    }
}

impl TryFrom<Record> for Loss {
    type Error = Error;

    fn try_from(Record { loss, settings }: Record) -> Result<Self> {
        loss.map_or(Ok(Self::default()), |name| Self::named(&name, settings))
    }
}

impl FromStr for Loss {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::named(name, LossSettings::default())
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl Loss {
    #[doc(hidden)]
    pub fn named(name: &str, settings: LossSettings) -> Result<Self> {
        let unknown = || Error::setting("loss", format!("must be one of {}, not '{name}'", Self::NAMES.join(", ")));
        Self::all(settings).find(|loss| loss.name() == name).ok_or_else(unknown)
    }

    /// Whether the target is a class.
    pub fn classifies(self) -> bool {
        self.usual_family().classifies()
    }

    /// Whether it takes targets below zero.
    #[doc(hidden)]
    pub fn takes_negatives(self) -> bool {
        self.usual_family().with(|loss| loss.refuse(-1.0)).is_none()
    }

    /// The family, as far as it is known before the classes are.
    #[doc(hidden)]
    pub fn family(self, link: Option<Link>) -> Result<Family> {
        let usual = self.usual_family();
        usual.with(|loss| loss.check())?;
        let Some(link) = link else { return Ok(usual) };
        self.under(link).ok_or_else(|| {
            let links =
                Link::NAMES.iter().copied().filter(|name| name.parse().is_ok_and(|link| self.under(link).is_some()));
            let allowed = links.collect::<Vec<_>>().join(" or ");
            Error::setting("link", format!("must be {allowed} with the {self} loss, not {link}"))
        })
    }

    fn under(self, link: Link) -> Option<Family> {
        let usual = self.usual_family();
        // The losses of several classes are built on the logit.
        if link == usual.link().unwrap_or(Link::Logit) {
            return Some(usual);
        }
        if link.check_probability().is_err() {
            return (self == Self::Squared && link == Link::Log).then_some(Family::LogSquared);
        }
        if let Some(&thresholds) = usual.thresholds() {
            return Some(Family::Cumulative(Cumulative { thresholds, link }));
        }
        let has_two_outcomes = self == Self::CrossEntropy || usual.probability_link().is_some();
        has_two_outcomes.then_some(Family::Linked(Linked { link, is_share: !usual.classifies() }))
    }
}
