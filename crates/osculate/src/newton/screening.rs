//! Under an L1 penalty on very many columns, a step is a whole solve on the few that are likely to enter. Only the
//! check of the others then costs a pass over all the entries.

use super::{Control, Newton, Stride};
use crate::Result;
use crate::design::Selection;
use crate::objective::Kind;

/// The candidates are the features in use and this many times more, but at least the second number.
const ROOM: usize = 2;
const LEAST_ROOM: usize = 1000;
/// A copy of them pays if they are no more than this share of all.
const MOST_SHARE: f64 = 0.1;
/// The tolerance of a stage on the way to the penalty asked for, and the most steps of any solve.
const STAGE_TOL: f64 = 1e-2;
const MOST_STEPS: usize = 30;
/// A feature whose slope is no further than this above its L1 weight gains too little to start again for.
const SLIGHT_URGE: f64 = 1.01;

impl Newton<'_, '_> {
    /// `None` if that does not pay, or has been done for this penalty.
    pub(super) fn step_on_candidates(&mut self) -> Result<Option<Stride>> {
        let (work, full) = (self.work, self.penalty.layout());
        let most = (MOST_SHARE * full.features as f64) as usize;
        let suits = self.objective.shape().kind == Kind::Sparse && most >= LEAST_ROOM && self.path.is_none();
        let is_due = self.progress.estimate.is_infinite() && self.progress.stalls == 0;
        let Some(rows) = self.objective.by_rows().filter(|_| suits && is_due) else { return Ok(None) };
        let columns = self.most_wanted(|used| (ROOM * used).max(LEAST_ROOM), 0.0);
        let selection = Selection { columns, full };
        let found = if selection.columns.len() <= most { rows.restricted(work, &selection)? } else { None };
        let Some(objective) = found else { return Ok(None) };

        let tol = if self.progress.at_target { self.control.tol } else { self.control.tol.max(STAGE_TOL) };
        let control = Control { tol, max_steps: MOST_STEPS, observed: false, ..self.control }.rough();
        let (penalty, start) = (self.penalty.restricted(&selection.columns), selection.pick(&self.point.coefficients));
        let Ok(mut solver) = Newton::new(work, &*objective, &penalty, control, start, false) else { return Ok(None) };
        solver.damping = self.damping;
        work.without_spectator(|| solver.solve(&penalty))?;
        let point = self.evaluate(selection.expand(&solver.point.coefficients))?;
        let (gain, mut stride) = (self.point.value - point.value, Stride::default());
        if gain > 0.0 {
            self.advance(point);
            stride = Stride { decrement: (2.0 * gain).sqrt(), iterations: 1, length: 1.0, cut: false };
        }
        let is_left_out = |feature: &u32| selection.columns.binary_search(feature).is_err();
        let is_settled = !self.most_wanted(|_| full.features, SLIGHT_URGE).iter().any(is_left_out);
        self.progress.estimate =
            if is_settled { solver.progress.estimate.min(self.point.value) } else { f64::INFINITY };
        self.progress.direction = Vec::new();
        Ok(Some(stride))
    }
}
