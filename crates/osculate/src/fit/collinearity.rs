//! Columns that others reproduce, by name.

use osculate_engine::newton::{Newton, Termination};
use osculate_engine::solve::{Dependence, Problem};
use osculate_numerics::work::Work;

use super::Prepared;
use crate::wording::listing;
use crate::{Note, Result};

pub(crate) struct Collinearity {
    pub dependence: Dependence,
    names: String,
}

impl Collinearity {
    /// With no penalty, pins such columns, if there are any.
    pub fn pin(work: &Work<'_>, problem: &mut Problem<'_>, prepared: &Prepared<'_>) -> Result<Option<Self>> {
        if !problem.penalty.is_zero() || !problem.objective.basis.is_identity() {
            return Ok(None);
        }
        prepared.check_faint_columns()?;
        let dependence = problem.pin_dependent_columns(work, &[])?;
        if dependence.anchors.is_empty() {
            return Ok(None);
        }
        let names = listing(prepared.encoder.encoding.names_of(&dependence.involved(&problem.objective)).iter());
        Ok(Some(Self { dependence, names }))
    }

    /// See `Dependence::settle`. Returns the note.
    pub fn settle(&self, newton: &mut Newton<'_, '_>, termination: &mut Termination) -> Result<Note> {
        Ok(self.note(self.dependence.settle(newton, termination)?))
    }

    /// Says which of the optima was kept.
    pub fn note(&self, has_least_norm: bool) -> Note {
        let which = if has_least_norm { "of minimum norm" } else { "in which the later ones have no effect" };
        format!("collinear or constant columns: {}. Of the equally good fits, this is the one {which}", self.names)
            .into()
    }
}
