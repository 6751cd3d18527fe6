//! First-order solvers.

use crate::fit::{Problem, Solution};
use crate::work::Work;
use crate::{Error, Report, Result, Solver};

pub(crate) fn solve(_: &Work<'_>, _: &Problem<'_>, solver: Solver, _: Option<Vec<f64>>, _: Report) -> Result<Solution> {
    Err(Error::setting("solver", format!("{solver} is not built yet")))
}
