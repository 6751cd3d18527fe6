//! From how a solver ended to what the report says.

use osculate_engine::newton::{Control, Termination, allowed_gap};
use osculate_engine::objective::Point;
use osculate_numerics::work::Work;

use crate::{Note, Report, Status, Step};

impl Report {
    /// Records how a solver ended. The point's value is less F(saturated), and has the penalty.
    pub(crate) fn conclude(
        &mut self,
        work: &Work<'_>,
        control: &Control,
        termination: &Termination,
        point: &Point,
        history: Vec<Step>,
    ) {
        self.status = termination.status;
        self.gap = termination.gap;
        self.certified = termination.certified;
        self.objective = point.value + control.saturated;
        self.passes = work.passes();
        self.seconds = work.seconds();
        self.history = history;
        self.entry_step = termination.entry_step;
        if let Some(last) = self.history.last_mut().filter(|last| last.alpha == self.alpha) {
            last.objective = self.objective;
            last.gap = self.gap;
            last.passes = self.passes;
            last.seconds = self.seconds;
        }
        let gap = self.gap;
        let allowed = allowed_gap(control.tol, control.null, point);
        let distance = format!(
            "with a gap of {} {gap:.1e}, where tol allows {allowed:.1e}",
            if self.certified { "at most" } else { "about" }
        );
        let steps = self.history.len();
        self.message = match self.status {
            Status::MaxIter if gap <= allowed => {
                Some(out_of_steps("the fit", steps, "before it could confirm its estimate of the gap"))
            }
            Status::MaxIter => Some(out_of_steps("the fit did not converge: it", steps, &distance)),
            Status::Stalled => Some(
                format!(
                    "the fit stalled before it converged, {distance}. Rounding may be the limit: raise tol or alpha"
                )
                .into(),
            ),
            _ => None,
        };
    }
}

/// Says that `subject` reached the most steps, in some `circumstance`.
pub(crate) fn out_of_steps(subject: &str, steps: usize, circumstance: &str) -> Note {
    let reached = Note::from(format!("{subject} reached ")).setting("max_iter");
    reached.then(format!(" ({steps}) {circumstance}. Raise ")).setting("max_iter")
}
