//! What the solver keeps of each column's moments.

use std::sync::Arc;

use crate::design::Shift;
use crate::pass::Moments;

/// A column further from zero than this many times its spread is shifted before any product.
const FAR: f64 = 1e3;

/// Columns as passes see them, after any shift.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub shift: Option<Arc<Shift>>,
    /// For each dense column: the mean, if there is an intercept to absorb it.
    pub center: Vec<f64>,
    /// A bound on each column's size.
    pub largest: Vec<f64>,
    pub root_mean_square: Vec<f64>,
    /// The share of the weight on rows that store each column.
    pub filled: Vec<f64>,
    /// The relative error with which features are computed.
    pub precision: f64,
}

impl Profile {
    pub fn new(moments: &Moments, dense_width: usize, intercept: bool, far: Option<f64>) -> Self {
        let mut profile =
            Self { filled: moments.filled.iter().map(|filled| filled / moments.weight).collect(), ..Self::default() };
        let mut shift = Shift { dense: vec![0.0; dense_width], sparse: Vec::new() };
        for (column, &mean) in moments.mean.iter().enumerate() {
            let spread = moments.spread(column);
            let low = moments.low[column];
            let high = moments.high[column];
            let mean = if spread == 0.0 && low.is_finite() { low } else { mean };
            let far = if column < dense_width { far.unwrap_or(FAR) } else { FAR };
            let amount = if intercept && mean.abs() > far * spread { mean } else { 0.0 };
            if column < dense_width {
                shift.dense[column] = amount;
                profile.center.push(if intercept { mean - amount } else { 0.0 });
            } else if amount != 0.0 {
                shift.sparse.push((column - dense_width, amount));
            }
            profile.largest.push((high - amount).max(amount - low).max(0.0));
            profile.root_mean_square.push(spread.hypot(mean - amount));
        }
        if shift.entries().next().is_some() {
            profile.shift = Some(Arc::new(shift));
        }
        profile
    }

    /// Of some columns, which are in order and include all that are shifted.
    pub fn restricted(&self, columns: &[u32]) -> Self {
        let pick = |values: &[f64]| columns.iter().filter_map(|&column| values.get(column as usize).copied()).collect();
        let [center, largest, root_mean_square, filled] =
            [&self.center, &self.largest, &self.root_mean_square, &self.filled].map(|values| pick(values));
        Self { shift: self.shift.clone(), center, largest, root_mean_square, filled, precision: self.precision }
    }

    /// About its centre, or about zero if it has none.
    pub fn variance(&self, feature: usize) -> f64 {
        let center = self.center.get(feature).copied().unwrap_or(0.0);
        (self.root_mean_square[feature].powi(2) - center * center).max(0.0)
    }

    /// Moves intercepts from the shifted columns to the user's (`sign` = -1), or back (+1).
    pub fn move_intercepts(&self, coefficients: &mut [f64], outputs: usize, sign: f64) {
        let (Some(shift), Some(first)) = (&self.shift, coefficients.len().checked_sub(outputs)) else { return };
        for output in 0..outputs {
            // Exact products and a compensated sum, since the terms may dwarf their total.
            let mut sum = coefficients[first + output];
            let mut lost = 0.0;
            for (column, amount) in shift.entries() {
                let weight = sign * coefficients[column * outputs + output];
                let term = amount * weight;
                let next = sum + amount * weight;
                let absorbed = next - sum;
                lost += (sum - (next - absorbed)) + (term - absorbed) + amount.mul_add(weight, -term);
                sum = next;
            }
            coefficients[first + output] = sum + lost;
        }
    }
}
