//! Measures the statistics that a formula needs. Those of batches add up, and none takes memory for each row.

use serde::{Deserialize, Serialize};

use super::spread::Spread;
use crate::formula::{Statistic, Wanted};
use crate::{Error, Result};

/// What is asked of the next survey.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Measured {
    pub known: Vec<(Wanted, f64)>,
    /// Quantiles that lie among too many distinct values to have been found yet, each with the range that holds it.
    narrowed: Vec<(Wanted, [f64; 2])>,
}

/// What some rows say of one statistic.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Measure {
    wanted: Wanted,
    count: f64,
    mean: f64,
    squares: f64,
    /// The values below the range that is looked at, and those within it.
    below: f64,
    within: Spread,
}

impl Measured {
    /// Of the values of some rows, whose `weights` may be empty.
    pub(super) fn measure(&self, wanted: Wanted, values: &[f64], weights: &[f64]) -> Measure {
        let counts = |(row, value): &(usize, &f64)| !value.is_nan() && weights.get(*row) != Some(&0.0);
        let mut values: Vec<f64> = values.iter().enumerate().filter(counts).map(|cell| *cell.1).collect();
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count.max(1.0);
        let squares = values.iter().map(|value| (value - mean).powi(2)).sum();
        let range = self.narrowed.iter().rfind(|narrowed| narrowed.0 == wanted);
        let [low, high] = range.map_or([f64::MIN, f64::MAX], |narrowed| narrowed.1);
        let below = values.iter().filter(|&&value| value < low).count() as f64;
        values.retain(|value| matches!(wanted.statistic, Statistic::Quantile(_)) && (low..=high).contains(value));
        Measure { wanted, count, mean, squares, below, within: Spread::of(&values, &[]) }
    }

    /// Takes in what all the rows say.
    pub fn learn(&mut self, Measure { wanted, count, mean, squares, below, within }: Measure) -> Result<()> {
        let refuse = |problem: &str| Err(Error::data(problem.to_owned()).in_column(&wanted.name));
        let value = match wanted.statistic {
            _ if count == 0.0 => return refuse("it has no values"),
            Statistic::Mean => mean,
            Statistic::StandardDeviation if squares == 0.0 => return refuse("it is constant, and cannot be scaled"),
            Statistic::StandardDeviation => (squares / (count - 1.0)).sqrt(),
            Statistic::Quantile(share) => {
                let rank = share * (count - 1.0);
                let [low, high] = [rank.floor(), rank.ceil()].map(|rank| within.range_at(rank - below));
                if low[0] < low[1] || high[0] < high[1] {
                    self.narrowed.push((wanted, [low[0], high[1]]));
                    return Ok(());
                }
                low[0] + rank.fract() * (high[0] - low[0])
            }
        };
        if !value.is_finite() {
            return refuse("its values are too large to square in double precision: rescale it");
        }
        self.known.push((wanted, value));
        Ok(())
    }
}

impl Measure {
    pub(super) fn absorb(&mut self, other: &Self) {
        let count = self.count + other.count;
        let (distance, share) = (other.mean - self.mean, other.count / count.max(1.0));
        self.squares += other.squares + distance * distance * self.count * share;
        self.mean += distance * share;
        self.count = count;
        self.below += other.below;
        self.within.absorb(&other.within);
    }
}
