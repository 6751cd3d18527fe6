//! What goes with what. Every refusal of a feature, for a kind of model or beside another feature, comes from one
//! table.

mod table;

use osculate_engine::first_order::{goes_by_rows, takes_l1};
use osculate_engine::loss::Family;

use crate::{Error, Loss, Result, Solver};

/// The kinds of model, as far as they differ in what they can do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Linear,
    Additive,
    Kernel,
    LearnedKernel,
    Neuron,
}

/// Something that a call asks for, or that is true of its loss or its data.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Feature {
    // Terms and penalties.
    Formula,
    Crosses,
    Hashing,
    References,
    Monotone,
    Special,
    Bands,
    GivenAlpha,
    L1,
    L1Groups,
    Unstandardised,
    Gamma,
    GammaByColumn,
    GivenCenters,
    Activation,
    LearnedActivation,
    Link,
    Clip,
    // Solvers. One may be several of these.
    SolverOtherThanNewton,
    SolverOtherThanNewtonOrSgd,
    FirstOrderSolver,
    RowByRowSolver,
    SolverWithoutProximalStep,
    Race,
    Stream,
    TimeLimit,
    // Inference.
    Summary,
    RobustErrors,
    Clusters,
    Intervals,
    MeanIntervals,
    PredictionIntervals,
    // Uses of a model.
    Evaluation,
    Comparison,
    Stability,
    Residuals,
    Leverage,
    Anova,
    Path,
    MarginalEffects,
    Reasons,
    Export,
    Sql,
    RatingTable,
    // The loss.
    Classes,
    ScoreForEachClass,
    OrderedClasses,
    Shares,
    QuantileLoss,
    EstimatedTheta,
    CoxLoss,
    // The data.
    DerivedTarget,
    SeveralTargets,
    Text,
    Trials,
    RowsElsewhere,
    Dask,
}

/// The features that one call uses.
#[derive(Clone, Debug)]
pub struct Uses {
    pub(crate) kind: Kind,
    features: Vec<Feature>,
    /// These two are named in messages.
    loss: Loss,
    solver: Solver,
}

impl Uses {
    pub fn new(kind: Kind) -> Self {
        Self { kind, features: Vec::new(), loss: Loss::default(), solver: Solver::Newton }
    }

    pub fn with(self, feature: Feature) -> Self {
        self.with_if(feature, true)
    }

    pub fn with_if(mut self, feature: Feature, is_used: bool) -> Self {
        self.features.extend(is_used.then_some(feature));
        self
    }

    pub fn with_solver(self, solver: Solver) -> Self {
        Self { solver, ..self }
            .with_if(Feature::SolverOtherThanNewton, solver != Solver::Newton)
            .with_if(Feature::SolverOtherThanNewtonOrSgd, !matches!(solver, Solver::Newton | Solver::Sgd))
            .with_if(Feature::FirstOrderSolver, !solver.is_newton())
            .with_if(Feature::RowByRowSolver, goes_by_rows(solver))
            .with_if(Feature::SolverWithoutProximalStep, !takes_l1(solver))
    }

    pub(crate) fn with_family(self, family: &Family) -> Self {
        Self { loss: family.loss(), ..self }
            .with_if(Feature::Classes, family.classifies())
            .with_if(Feature::ScoreForEachClass, family.outputs() > 1)
            .with_if(Feature::OrderedClasses, family.thresholds().is_some())
            .with_if(Feature::Shares, !family.classifies() && family.probability_link().is_some())
            .with_if(Feature::CoxLoss, family.has_risk_sets())
            .with_if(Feature::QuantileLoss, family.quantile().is_some())
            .with_if(Feature::EstimatedTheta, family.theta().is_some() && !family.is_fixed())
    }

    /// Refuses the first feature that does not go with the rest.
    pub fn check(&self) -> Result<()> {
        let applies = |refusal: &&table::Refusal| {
            self.features.contains(&refusal.feature)
                && refusal.kinds.contains(&self.kind)
                && (refusal.beside.is_empty() || refusal.beside.iter().any(|other| self.features.contains(other)))
        };
        let Some(refusal) = table::REFUSALS.iter().find(applies) else { return Ok(()) };
        let problem = refusal.problem.replace("{solver}", self.solver.name()).replace("{loss}", self.loss.name());
        Err(Error::setting(table::name_of(refusal.feature), problem))
    }
}
