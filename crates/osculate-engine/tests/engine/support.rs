//! Problems on rows of plain numbers.

use std::sync::Arc;

use osculate_engine::design::{Features, Layout, Rows, Source, View};
use osculate_engine::loss::Family;
use osculate_engine::newton::Control;
use osculate_engine::objective::{Profile, RowObjective};
use osculate_engine::pass::Describe;
use osculate_engine::penalty::Penalty;
use osculate_engine::solve::Problem;
use osculate_numerics::work::Work;

/// The loss of row-major `cells`, with an intercept.
pub fn objective(work: &Work<'_>, cells: Vec<f64>, targets: Vec<f64>, family: Family) -> RowObjective<'static> {
    let width = cells.len() / targets.len();
    let features = Features::new(targets.len(), cells.into(), width, None);
    let source = Source::Memory(Rows { features, targets: targets.into(), ..Rows::default() });
    let moments = source.sweep(work, &View::default(), &Describe { width }).unwrap().0;
    let layout = Layout { features: width, outputs: family.outputs(), intercept: true };
    RowObjective::new(work, Arc::new(source), family, layout, Profile::new(&moments, width, true, None)).unwrap()
}

pub fn ridge(work: &Work<'_>, objective: RowObjective<'static>, alpha: f64, control: Control) -> Problem<'static> {
    let penalty = Penalty::new(objective.layout, alpha, 0.0);
    Problem::new(work, objective, penalty, control).unwrap()
}
