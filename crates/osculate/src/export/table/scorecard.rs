//! Scales the log-odds of a rating table to the points of a scorecard.

use serde::{Deserialize, Serialize};

use super::Rating;
use crate::encode::ConditionKind;
use crate::{Error, Link, Model, Result};

/// The scale of a scorecard. The odds are those of the positive class.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Points {
    /// The points of a row that has the `odds`.
    pub at_odds: f64,
    /// Such as 50, for 50 to 1.
    pub odds: f64,
    /// The points that double the odds. If they are negative, points fall as the odds rise.
    pub to_double: f64,
}

impl Points {
    pub(super) fn rescale(self, model: &Model, lines: &mut [Rating]) -> Result<()> {
        let Self { at_odds, odds, to_double } = self;
        if !(at_odds.is_finite() && odds.is_normal() && odds > 0.0 && to_double.is_normal()) {
            let problem = "must be some points, the odds above 0 that they stand for, and the points other than 0 that double those";
            return Err(Error::setting("points", problem));
        }
        if model.plan().family().link() != Some(Link::Logit) || !model.thresholds().is_empty() {
            return Err(Error::setting(
                "points",
                "needs a model of odds: one of two classes or of shares, with the logit link",
            ));
        }
        let slope = to_double / std::f64::consts::LN_2;
        for line in lines {
            let is_whole_score = matches!(line.conditions[0].kind, ConditionKind::Base | ConditionKind::Threshold);
            let scaled = |points: f64| slope * points + if is_whole_score { at_odds - slope * odds.ln() } else { 0.0 };
            let mut ends = [line.points_lower, line.points_upper].map(|end| end.map(scaled));
            if slope < 0.0 {
                ends.reverse();
            }
            [line.points_lower, line.points_upper] = ends;
            line.points = scaled(line.points);
            line.error *= slope.abs();
        }
        Ok(())
    }
}
