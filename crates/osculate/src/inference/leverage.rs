//! How much each row's own target moves its fitted value: the diagonal of the hat matrix.

use osculate_engine::objective::Objective;
use osculate_engine::pass::{RowLeverages, Weighting};
use osculate_engine::precondition::Linearisation;
use osculate_engine::solve::Dependence;
use osculate_numerics::work::Work;

use super::posterior::{LinearBread, Posterior};
use super::{Bread, Inference, absorb, table};
use crate::{Error, Result};

impl Inference<'_> {
    /// That of the fit as it is: a ridge lowers it, and a lasso leaves out the columns that it has dropped.
    pub fn leverages(&self, work: &Work<'_>) -> Result<Vec<f64>> {
        let Self { objective, penalty, coefficients, .. } = *self;
        if penalty.is_grouped() {
            return Err(Error::setting("leverage", "is not given under a group lasso"));
        }
        let point = &objective.evaluate(work, coefficients.to_vec())?;
        let linearisation = Linearisation { work, objective, point, penalty: &penalty.smooth_part() };
        let is_dropped = |&feature: &usize| penalty.has_l1() && coefficients[feature] == 0.0;
        let dropped: Vec<usize> = (0..objective.layout.features).filter(is_dropped).collect();
        let large = absorb::large_categories(&table::groups(&self.encoder.encoding), objective);
        let posterior = &match &large[..] {
            [_] if penalty.is_zero() => {
                Posterior::absorbing(&linearisation, objective, Weighting::Expected, &large, &[])?
            }
            _ => {
                let dependence = (penalty.least_ridge() > 0.0).then(Dependence::default);
                Posterior::new(&linearisation, objective, Weighting::Expected, &dropped, dependence)?
            }
        };
        let bread = LinearBread { objective, point, posterior };
        Ok(objective.sweep(work, &objective.view, &RowLeverages(bread.influence(work)?))?.0)
    }
}
