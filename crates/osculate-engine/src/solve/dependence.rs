//! With no penalty, columns that others reproduce leave a flat valley of optima. We pin them while solving, and
//! then slide to the point of least norm.

use osculate_numerics::linalg::{Lower, cholesky, usable};
use osculate_numerics::simd::vector::{add_scaled, dot, scale};
use osculate_numerics::work::Work;

use crate::Result;
use crate::design::Layout;
use crate::loss::Family;
use crate::newton::{Newton, Termination, allowed_gap};
use crate::objective::{ByRows, Objective, Point, Request, RowObjective};
use crate::penalty::Penalty;
use crate::precondition::{Cholesky, Cost, Linearisation, NEGLIGIBLE};

/// The most columns that are searched for dependence.
const MOST_COLUMNS: usize = 3000;
/// Columns whose squared pivots all keep this share of their diagonal entries are plainly independent.
const INDEPENDENT: f64 = 1e-9;
/// A sample of this many rows a column is tried first, if it is below this share of them.
const SAMPLE_ROWS: f64 = 30.0;
const SAMPLE_SHARE: f64 = 0.2;
/// A column whose part in a vanishing combination is below this share of the whole is there by rounding.
const STRAY: f64 = 1e-12;

#[derive(Default)]
pub struct Dependence {
    /// Combinations of the columns, and of the intercept after them, that vanish on every row.
    null: Vec<Vec<f64>>,
    /// The last feature of each, whose part in it is 1.
    pinned: Vec<usize>,
    /// A ridge for each feature, which is 0 unless earlier ones reproduce it. Empty if none is.
    pub anchors: Vec<f64>,
}

impl Dependence {
    /// The `spare` features are known to be reproduced by others. They are anchored, and the search is among the rest.
    pub fn find(work: &Work<'_>, objective: &RowObjective<'_>, curvature: f64, spare: &[usize]) -> Result<Self> {
        let mut held = vec![0.0; if spare.is_empty() { 0 } else { objective.layout.features }];
        spare.iter().for_each(|&at| held[at] = usable(objective.profile.root_mean_square[at].powi(2)));
        let anchors = held.iter().map(|held| curvature.max(1e-100) * held).collect();
        let mut found = Self { anchors, ..Self::default() };
        let is_independent = |mut matrix: Lower, first: usize| {
            held.iter().enumerate().for_each(|(at, held)| matrix[(first + at, first + at)] += held);
            cholesky(work, &mut matrix, INDEPENDENT)
        };
        let layout = Layout { outputs: 1, ..objective.layout };
        let size = layout.columns();
        let shape = objective.shape();
        if size > MOST_COLUMNS || Cholesky::inverse_bytes(layout) > work.memory.free() {
            return Ok(found);
        }
        // Risk sets cannot tell a column that is constant within each stratum either.
        let family = if objective.family.has_risk_sets() { objective.family } else { Family::Squared };
        let plain = RowObjective { family, layout, ..objective.clone() };
        let point = Point { coefficients: vec![0.0; size], ..Point::default() };
        // A sample whose columns are independent settles it.
        let share = SAMPLE_ROWS * size as f64 / shape.rows as f64;
        if share < SAMPLE_SHARE
            && shape.coupling.is_none()
            && 10.0 * (Cost { shape, layout }).hessian(shape.rows as f64) > NEGLIGIBLE
        {
            let mut sample = plain.gram(work, &point, Request { share, ..Request::exact() })?;
            if is_independent(sample.matrices.remove(0), 0)? {
                return Ok(found);
            }
        }
        let gram = plain.gram(work, &point, Request::exact())?;
        let diagonal = gram.diagonal();
        let penalty = Penalty::none(layout).with_fixed_ridge(&held);
        // The intercept goes first, as it cannot be pinned.
        let order: Vec<usize> = (layout.features..size).chain(0..layout.features).collect();
        if is_independent(gram.matrices[0].reordered(&order), size - layout.features)? {
            return Ok(found);
        }
        let mended = Linearisation { work, objective: &plain, point: &point, penalty: &penalty }.mend(&gram, &order)?;
        for (place, ordered) in mended.into_iter().flat_map(|mended| mended.null) {
            let energy = |(&column, part): (&usize, &f64)| part * part * diagonal[column];
            let least = STRAY * STRAY * order.iter().zip(&ordered).map(energy).sum::<f64>();
            let column = order[place];
            let mut combination = vec![0.0; size];
            order
                .iter()
                .zip(&ordered)
                .filter(|&part| energy(part) > least)
                .for_each(|(&at, &part)| combination[at] = part);
            combination[column] = 1.0;
            if layout.intercept {
                combination[layout.features] -= dot(&gram.center, &combination);
            }
            found.anchors.resize(layout.features, 0.0);
            found.anchors[column] = curvature.max(1e-100) * usable(diagonal[column]);
            found.null.push(combination);
            found.pinned.push(column);
        }
        Ok(found)
    }

    /// Slides the solver to the optimum of least norm, unless rounding makes that one worse than the tolerance allows.
    /// Returns whether it did.
    pub fn settle(&self, newton: &mut Newton<'_, '_>, termination: &mut Termination) -> Result<bool> {
        let pinned = newton.point.clone();
        let mut slid = newton.point.coefficients.clone();
        self.minimise_norm(&newton.penalty, &mut slid);
        newton.move_to(slid, &Penalty::none(newton.penalty.layout()))?;
        let rise = (newton.point.value - pinned.value).max(0.0) + newton.point.noise;
        // Where the fit is exact, F is all rounding, and the null model's sets the scale.
        let unseen = 4.0 * pinned.noise + f64::EPSILON * newton.control.null;
        let allowed = allowed_gap(newton.control.tol, newton.control.null, &pinned);
        let slides = rise <= (allowed - termination.gap).max(unseen);
        if slides {
            termination.gap += rise;
        } else {
            newton.point = pinned;
        }
        Ok(slides)
    }

    /// The features, and the intercept after them, whose coefficients the data cannot tell.
    pub fn involved(&self, objective: &RowObjective<'_>) -> Vec<usize> {
        let layout = objective.layout;
        let sizes = &objective.profile.largest;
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

    /// Moves along the valley to where the anchors hold nothing.
    pub fn unload_anchors(&self, layout: Layout, coefficients: &mut [f64]) {
        for (&column, combination) in self.pinned.iter().zip(&self.null).rev() {
            for output in 0..layout.outputs {
                let amount = coefficients[column * layout.outputs + output];
                let own = coefficients[output..].iter_mut().step_by(layout.outputs);
                own.zip(combination).for_each(|(coefficient, part)| *coefficient -= amount * part);
            }
        }
    }

    /// Moves along the valley to the least norm that the penalty would measure.
    pub fn minimise_norm(&self, penalty: &Penalty, coefficients: &mut [f64]) {
        let layout = penalty.layout();
        let weigh = |vector: &[f64]| -> Vec<f64> {
            (0..layout.features).map(|column| vector[column] / penalty.unit(column).powi(2)).collect()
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
