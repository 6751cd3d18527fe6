//! An interval about a shrunk estimate misses the true coefficient. So errors are those of the optimum with no penalty,
//! which is a few Newton steps from the fit.

use faer::Col;
use osculate_engine::newton::{Control, State};
use osculate_engine::objective::{Objective, Point, RowObjective};
use osculate_engine::penalty::Penalty;
use osculate_engine::precondition::{Cost, NEGLIGIBLE, Preconditioner};
use osculate_engine::solve::{Dependence, Problem};
use osculate_numerics::work::Work;

use super::Inference;
use super::posterior::{Posterior, free_coefficients};
use super::table::Group;
use crate::{Result, Status};

/// With fewer rows than this for each coefficient, the optimum of a loss of classes is far too large, if there is one.
const ROWS_OF_CLASSES: f64 = 3.0;
/// Where steps are dear, they stop at a gap of this share of one row's loss, which is a tenth of a standard error.
const NEAR: f64 = 0.01;
/// So near, a step that moves the score of a level by more than this is one of many: the level separates the data.
const LASTING_MOVE: f64 = 0.5;

/// The optimum of a linear model's loss.
pub(super) struct Optimum<'a> {
    /// With any parameters of the loss that go with it.
    pub objective: RowObjective<'a>,
    pub coefficients: Vec<f64>,
    pub separating: Vec<usize>,
    /// Features that are held at zero, as R's reference levels are.
    pub spare: Vec<usize>,
    /// If it has been looked for.
    pub dependence: Option<Dependence>,
    /// Whether the coefficients still lack their last Newton step.
    pub lacks_a_step: bool,
}

impl Optimum<'_> {
    /// Takes the last step from `point`, which costs no pass once the errors have their Hessian.
    pub fn finish(&mut self, posterior: &Posterior, point: &Point) {
        if !std::mem::take(&mut self.lacks_a_step) {
            return;
        }
        let layout = self.objective.layout;
        let columns = posterior.columns.iter().map(|&column| column as usize).chain(layout.features..layout.columns());
        let entries: Vec<usize> =
            columns.flat_map(|column| column * layout.outputs..(column + 1) * layout.outputs).collect();
        let gradient = Col::from_fn(entries.len(), |at| point.gradient[entries[at]]);
        let step = &posterior.steps * (posterior.steps.transpose() * gradient);
        let may_separate = self.objective.shape().may_separate;
        for (&entry, step) in entries.iter().zip(step.iter()) {
            self.coefficients[entry] -= step;
            let column = entry / layout.outputs;
            let is_level = self.objective.profile.largest.get(column).is_none_or(|&largest| largest == 1.0);
            if may_separate && is_level && step.abs() > LASTING_MOVE {
                self.separating.push(column);
            }
        }
        self.separating.sort_unstable();
        self.separating.dedup();
    }
}

impl<'a> Inference<'a> {
    fn spare_features(&self) -> Vec<usize> {
        if self.penalty.is_zero() {
            Vec::new()
        } else {
            self.encoder.encoding.spare_features(self.objective.layout.intercept)
        }
    }

    /// Or else the reason why the data cannot support it.
    pub(super) fn optimum(
        &self,
        work: &Work<'_>,
        groups: &[Group],
        absorbs: bool,
    ) -> Result<Result<Optimum<'a>, String>> {
        let spare = self.spare_features();
        let objective = self.objective.clone();
        let mut coefficients = self.coefficients.to_vec();
        if self.penalty.is_zero() {
            return Ok(Ok(Optimum {
                objective,
                coefficients,
                separating: self.separating.to_vec(),
                spare,
                dependence: None,
                lacks_a_step: false,
            }));
        }
        let layout = objective.layout;
        let count = free_coefficients(layout, spare.len());
        let rows = if self.are_counts { objective.sums.weight } else { objective.sums.rows as f64 };
        if rows <= count as f64 * if objective.family.classifies() { ROWS_OF_CLASSES } else { 1.0 } {
            return Ok(Err(format!("{rows} rows are too few to tell {count} coefficients without the penalty")));
        }
        let is_plain = !absorbs && !objective.family.has_nuisance() && objective.family.quantile().is_none();
        let is_rough =
            is_plain && Cost { shape: objective.shape(), layout }.hessian(objective.sums.rows as f64) > NEGLIGIBLE;
        let control = Control { observed: false, certify: false, ..Control::default() };
        let mut problem = Problem::new(work, objective, Penalty::none(layout), control)?;
        if is_rough {
            let tol = problem.control.tol.max(NEAR / rows);
            // Some class nearly always lacks some level, and only the whole Hessian follows that in few passes.
            let preconditioner = if layout.outputs > 1 { Preconditioner::Exact } else { Preconditioner::Auto };
            problem.control = Control { tol, preconditioner, ..problem.control.rough() };
        }
        let dependence = problem.pin_dependent_columns(work, &spare)?;
        // Far out, where the loss is nearly flat, the solver would take long to find these moves.
        measure_from_spare_levels(&problem.objective, groups, &spare, &mut coefficients);
        dependence.unload_anchors(layout, &mut coefficients);
        let found = problem.minimise(work, Some(State::at(coefficients)), &mut Vec::new())?;
        if !matches!(found.termination.status, Status::Converged | Status::Separable) {
            return Ok(Err("without the penalty the fit does not converge".into()));
        }
        let mut coefficients = found.point.coefficients;
        spare.iter().for_each(|&feature| coefficients[feature * layout.outputs..][..layout.outputs].fill(0.0));
        let separating = found.termination.separating;
        Ok(Ok(Optimum {
            objective: problem.objective,
            coefficients,
            separating,
            spare,
            dependence: Some(dependence),
            lacks_a_step: is_plain,
        }))
    }
}

/// Moves the effect of each category's spare level into the intercept, which changes no score.
fn measure_from_spare_levels(
    objective: &RowObjective<'_>,
    groups: &[Group],
    spare: &[usize],
    coefficients: &mut [f64],
) {
    let layout = objective.layout;
    objective.profile.move_intercepts(coefficients, layout.outputs, -1.0);
    for group in groups.iter().filter(|group| group.is_category && layout.intercept) {
        let levels = group.members.iter().map(|member| member.1);
        let [first] = Vec::from_iter(levels.clone().filter(|level| spare.binary_search(level).is_ok()))[..] else {
            continue;
        };
        for output in 0..layout.outputs {
            let effect = coefficients[first * layout.outputs + output];
            levels.clone().for_each(|level| coefficients[level * layout.outputs + output] -= effect);
            coefficients[layout.weights() + output] += effect;
        }
    }
    objective.profile.move_intercepts(coefficients, layout.outputs, 1.0);
}
