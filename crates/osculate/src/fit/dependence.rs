//! With no penalty, columns that others reproduce leave a flat valley of optima. We pin them while solving, and
//! then slide to the point of least norm.

use crate::Result;
use crate::design::Layout;
use crate::linalg::{cholesky, null_space};
use crate::loss::Family;
use crate::objective::{Curvature, Objective, Request, RowObjective};
use crate::pass::{GramForm, Weighting};
use crate::penalty::Penalty;
use crate::precondition::gram_cycles;
use crate::simd::vector::{add_scaled, dot, scale};
use crate::work::Work;

/// The most columns that are searched for dependence.
const MOST_COLUMNS: usize = 3000;

#[derive(Default)]
pub(crate) struct Dependence {
    /// Combinations of the columns, and of the intercept after them, that vanish on every row.
    null: Vec<Vec<f64>>,
    /// A ridge for each feature, which is 0 unless earlier ones reproduce it. Empty if none is.
    pub anchors: Vec<f64>,
}

impl Dependence {
    pub fn find(work: &Work<'_>, objective: &RowObjective<'_>, curvature: f64) -> Result<Self> {
        let layout = Layout { outputs: 1, ..objective.layout };
        let (size, shape) = (layout.columns(), objective.shape());
        if size > MOST_COLUMNS || 50.0 * (size * size) as f64 > work.memory_limit as f64 {
            return Ok(Self::default());
        }
        let plain = RowObjective { family: Family::Squared, layout, ..objective.clone() };
        let measure = |form, share| -> Result<Curvature> {
            plain.gram(work, &vec![0.0; size], &Request { share, ..Request::exact(None) }, form, Weighting::Observed)
        };
        // A sample whose columns are independent settles it.
        let sample = 30.0 * size as f64 / shape.rows as f64;
        let dear = gram_cycles(&shape, layout, 1, shape.rows as f64, false) > 1e6 && sample < 0.2;
        for share in [sample, 1.0].into_iter().skip(usize::from(!dear)) {
            if let Curvature::Matrices { mut matrices, .. } = measure(GramForm::Full, share)?
                && cholesky(work, &mut matrices[0], 1e-9)?
            {
                return Ok(Self::default());
            }
        }
        let root = measure(GramForm::Root, 1.0)?;
        let (diagonal, Curvature::Matrices { matrices, center, .. }) = (root.diagonal(), root) else {
            return Ok(Self::default());
        };
        let order: Vec<usize> = (layout.features..size).chain(0..layout.features).collect();
        let mut found = Self::default();
        for (column, mut combination) in null_space(work, &matrices[0], &order, 2e-14 * (shape.rows as f64).powf(0.25))?
        {
            if layout.intercept {
                combination[layout.features] -= dot(&center, &combination);
            }
            found.anchors.resize(layout.features, 0.0);
            found.anchors[column] = curvature.max(1e-100) * if diagonal[column] > 0.0 { diagonal[column] } else { 1.0 };
            found.null.push(combination);
        }
        Ok(found)
    }

    /// The features, and the intercept after them, whose coefficients the data cannot tell.
    pub fn involved(&self, objective: &RowObjective<'_>) -> Vec<usize> {
        let (layout, sizes) = (objective.layout, &objective.profile.largest);
        let involves = |combination: &Vec<f64>, column: usize| {
            if column < layout.features {
                return combination[column] != 0.0;
            }
            let mut moved = combination.clone();
            objective.profile.move_intercepts(&mut moved, 1, -1.0);
            moved[column].abs()
                > 1e-9 * combination.iter().zip(sizes).map(|(part, size)| part.abs() * size).sum::<f64>()
        };
        (0..layout.columns())
            .filter(|&column| self.null.iter().any(|combination| involves(combination, column)))
            .collect()
    }

    /// Moves along the valley to the least norm that the penalty would measure.
    pub fn minimise_norm(&self, penalty: &Penalty, coefficients: &mut [f64]) {
        let layout = penalty.layout;
        let weigh = |vector: &[f64]| -> Vec<f64> {
            (0..layout.features).map(|column| vector[column] * penalty.scale(column).powi(2)).collect()
        };
        let mut basis: Vec<(Vec<f64>, Vec<f64>)> = Vec::new();
        let remove = |basis: &[(Vec<f64>, Vec<f64>)], vector: &mut [f64]| {
            for (direction, weighed) in basis.iter().chain(basis) {
                add_scaled(vector, -dot(weighed, vector), direction);
            }
        };
        for mut direction in self.null.iter().cloned() {
            remove(&basis, &mut direction);
            let length = dot(&weigh(&direction), &direction).sqrt();
            scale(&mut direction, length.recip());
            let weighed = weigh(&direction);
            basis.push((direction, weighed));
        }
        for output in (0..layout.outputs).filter(|_| !basis.is_empty()) {
            let mut column: Vec<f64> = coefficients[output..].iter().step_by(layout.outputs).copied().collect();
            remove(&basis, &mut column);
            coefficients[output..].iter_mut().step_by(layout.outputs).zip(column).for_each(|(out, value)| *out = value);
        }
    }
}
