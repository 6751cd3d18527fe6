//! Of many classes, few are likely for any one row, and only those give it curvature. Newton systems are then solved on
//! those pairs of a row and a class, where an iteration costs a small share of a pass.

mod hessian;

use hessian::DrawPairs;
use osculate_numerics::linalg::ConjugateGradients;
use osculate_numerics::random::mix;
use osculate_numerics::simd::vector::sum;

use super::{Approach, Subsolver, steps_allowed};
use crate::Result;
use crate::design::{Rows, Source, View};
use crate::loss::Family;
use crate::newton::line_search::LOOSE;
use crate::newton::{Newton, StepInfo};
use crate::objective::Kind;
use crate::pass::Scored;
use crate::penalty::Penalty;
use crate::precondition::Preconditioner;

/// A pair costs about four times what it does in a pass, and a row has several.
const FEWEST_CLASSES: usize = 48;
const PAIR_COST: f64 = 4.0;
/// Until the rows' total curvature is below this, too many classes are likely.
const CONCENTRATED: f64 = 0.5;
/// Until the gap is below this share of F, the curvature changes too fast to be worth solving by.
const NEAR: f64 = 0.05;
/// More rows than this for each coefficient would make the Hessian little better.
const AMPLE_ROWS: f64 = 2.0;
/// The bytes of a row's pairs at most, and of its entries if they must be gathered.
const ROW_BYTES: f64 = 1700.0;
const ENTRY_BYTES: f64 = 8.0;
/// A system is solved until this share of its gain is left, which is about what sampling leaves anyway.
const LEFT: f64 = 0.03;
const MOST_ITERATIONS: usize = 40;
/// A step that promises this many times what the last did shows that the sample is not to be trusted.
const WORSE: f64 = 2.0;

pub(super) struct LikelyClasses;

fn suits(newton: &Newton<'_, '_>, target: &Penalty) -> bool {
    let (shape, layout) = (newton.objective.shape(), newton.objective.layout());
    let is_free = newton.control.preconditioner == Preconditioner::Auto && !newton.control.follows_path;
    is_free && shape.kind == Kind::Dense && layout.outputs >= FEWEST_CLASSES && target.plain_ridge().is_some()
}

impl Subsolver<'_> for LikelyClasses {
    fn approach(&mut self, newton: &mut Newton<'_, '_>, target: &Penalty) -> Result<Approach> {
        if !suits(newton, target) {
            return Ok(Approach::Unsuited);
        }
        newton.start(target)?;
        let (work, objective) = (newton.work, newton.objective);
        let shape = objective.shape();
        let share = (AMPLE_ROWS * objective.layout().len() as f64 / shape.rows as f64).min(1.0);
        let room = work.memory.try_reserve(shape.rows as f64 * (share * ROW_BYTES + ENTRY_BYTES * shape.entries));
        let source = objective.by_rows().filter(|_| room.is_some() && newton.planner.share_one_matrix());
        let Some((rows, family)) = source.map(|source| source.rows_in_memory(work)).transpose()?.flatten() else {
            return Ok(Approach::Unsuited);
        };
        let sample = Sample { source: Source::Memory(Rows { first: 0, ..rows }), family, share };

        newton.progress.at_target = true;
        let mut last_gain = f64::INFINITY;
        for _ in 0..steps_allowed(newton) {
            let before = (newton.point.value, newton.progress.estimate);
            let is_ready = sum(&newton.point.curvature) < CONCENTRATED
                && newton.progress.estimate.min(last_gain) < NEAR * newton.point.value
                && newton.point.roughness.is_some();
            let info = if is_ready { newton.step_by_pairs(&sample)? } else { Some(newton.step()?) };
            let Some(info) = info else { break };
            newton.balance_classes();
            newton.record(info)?;
            newton.adapt(info, before);
            if newton.reached_goal() {
                return Ok(Approach::Near);
            }
            let gain = if is_ready { info.decrement.powi(2) } else { f64::INFINITY };
            if info.cut || info.iterations == 0 || newton.point.roughness.is_none() || gain > WORSE * last_gain {
                break;
            }
            last_gain = gain;
        }
        Ok(Approach::Moved)
    }
}

struct Sample<'a> {
    source: Source<'a>,
    family: Family,
    share: f64,
}

impl Newton<'_, '_> {
    /// `None` if the pairs are too many to gain by.
    fn step_by_pairs(&mut self, Sample { source, family, share }: &Sample<'_>) -> Result<Option<StepInfo>> {
        let (work, layout) = (self.work, self.objective.layout());
        let Some(rows) = source.in_memory() else { return Ok(None) };
        let at = Scored::new(*family, &self.point.coefficients[..]);
        let pass = DrawPairs { at, share: *share, seed: mix(self.control.seed, self.history.len() as u64) };
        let pairs = source.sweep(work, &View { is_rough: true, ..View::default() }, &pass)?.0;
        let cost = PAIR_COST * pairs.len() as f64 / (rows.len() * layout.outputs) as f64;
        work.add_passes(1.0);
        if cost > 1.0 {
            return Ok(None);
        }

        let factored = self.precondition()?;
        let multiply = |direction: &[f64]| {
            let mut product = pairs.product(work, &rows.features, layout, direction)?;
            self.penalty.add_gradient(work, 1.0, direction, &mut product);
            work.add_passes(cost);
            Ok(product)
        };
        let mut solver = ConjugateGradients::new(self.point.gradient.iter().map(|slope| -slope).collect());
        let is_accurate = |solver: &ConjugateGradients| solver.energy() < LEFT * solver.gain();
        solver.run(work, MOST_ITERATIONS, &|vector| factored.solve(work, vector), &multiply, &is_accurate)?;
        self.factored = Some(factored);

        let slope = work.dot(&solver.solution, &self.point.gradient);
        let mut info = StepInfo { decrement: (-slope).max(0.0).sqrt(), ..StepInfo::default() };
        let found = if slope < 0.0 { self.search(&solver.solution, slope, LOOSE)? } else { None };
        self.conclude_search(&mut info, found, -slope);
        self.memory.clear();
        // A proof needs the forecast itself to be low.
        let forecast = self.certifier().forecast();
        self.progress.estimate = if self.control.certify { forecast } else { forecast.min(-0.5 * slope) };
        Ok(Some(info))
    }
}
