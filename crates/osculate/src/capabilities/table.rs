//! The table of refusals. All that it does not list works. docs/models.md shows it, and a test holds the two together.

use super::Feature::{self, *};
use super::Kind::{self, *};

pub(super) struct Refusal {
    pub feature: Feature,
    pub kinds: &'static [Kind],
    /// Unless this is empty, the feature is refused only beside one of these.
    pub beside: &'static [Feature],
    /// Worded to follow the name of the feature. It may name the `{solver}` and the `{loss}`.
    pub problem: &'static str,
}

const fn refuse(
    feature: Feature,
    kinds: &'static [Kind],
    beside: &'static [Feature],
    problem: &'static str,
) -> Refusal {
    Refusal { feature, kinds, beside, problem }
}

const ALL: &[Kind] = &[Linear, Additive, Kernel, LearnedKernel, Neuron];
/// Those whose intervals come from rows that were held out.
const HELD_OUT: &[Kind] = &[Kernel, LearnedKernel, Neuron];

/// The first that applies is the one reported.
pub(super) const REFUSALS: &[Refusal] = &[
    // Terms and penalties.
    refuse(Formula, ALL, &[Crosses, Hashing], "cannot go with crosses or hashing: write a:b for a cross"),
    refuse(Crosses, &[Additive], &[], "cannot be set on an additive model, which finds its own pairs"),
    refuse(Crosses, &[LearnedKernel], &[], "cannot be set with the kernel 'auto', which finds its own"),
    refuse(
        Hashing,
        &[Additive],
        &[],
        "cannot be set on an additive model, which shrinks the levels of a category of any size",
    ),
    refuse(Hashing, &[LearnedKernel], &[], "cannot be set with the kernel 'auto', which takes categories of any size"),
    refuse(References, ALL, &[Hashing], "cannot go with hashing, which keeps no levels"),
    refuse(References, &[LearnedKernel], &[], "has no effect with the kernel 'auto', which treats all levels alike"),
    refuse(Monotone, &[Kernel, LearnedKernel, Neuron], &[], "has no effect except on a linear or additive model"),
    refuse(
        Monotone,
        &[Linear],
        &[Crosses, Hashing],
        "cannot go with crosses or hashing: write a:b in a formula for a cross",
    ),
    refuse(Monotone, &[Linear], &[L1, Path], "cannot go with an L1 penalty or a path"),
    refuse(
        Monotone,
        &[Linear],
        &[Text, SeveralTargets],
        "needs an additive model where there is free text, or several targets",
    ),
    refuse(Special, ALL, &[Crosses, Hashing], "cannot go with crosses or hashing: write a:b in a formula for a cross"),
    refuse(Bands, &[Linear, Kernel, LearnedKernel, Neuron], &[], "is only for an additive model"),
    refuse(
        Bands,
        ALL,
        &[ScoreForEachClass, SeveralTargets],
        "needs one score for each row, and not one for each class or target",
    ),
    refuse(Bands, ALL, &[Text], "cannot have a column of text: leave it out, or make it a category"),
    refuse(Bands, ALL, &[Race], "has no effect on a race"),
    refuse(Monotone, ALL, &[ScoreForEachClass], "needs one score, and a softmax has one for each class"),
    refuse(GivenAlpha, &[Additive], &[], "has no effect on an additive model, which chooses a strength for each term"),
    refuse(L1, &[Additive], &[], "has no effect on an additive model, which chooses a strength for each term"),
    refuse(
        L1,
        &[Kernel, LearnedKernel],
        &[],
        "has no effect on a kernel model, whose penalty is the norm of its function",
    ),
    refuse(L1Groups, &[Additive, Kernel, LearnedKernel, Neuron], &[], "has no effect except on a linear model"),
    refuse(Path, &[Additive, Kernel, LearnedKernel, Neuron], &[], "is only for a linear model"),
    refuse(Path, ALL, &[SeveralTargets], "needs one target, and there are several"),
    refuse(
        Path,
        ALL,
        &[SolverOtherThanNewton, Clip, TimeLimit],
        "needs the newton solver, with no clip and no time limit",
    ),
    refuse(L1Groups, ALL, &[Hashing], "cannot go with hashing, which mixes the levels of all columns"),
    refuse(L1Groups, ALL, &[FirstOrderSolver, Race], "needs the newton solver"),
    refuse(
        Unstandardised,
        &[Additive],
        &[],
        "has no effect on an additive model, which chooses a strength for each term",
    ),
    refuse(
        Unstandardised,
        &[LearnedKernel],
        &[],
        "cannot be set with the kernel 'auto', which learns each column's transform",
    ),
    refuse(Gamma, &[LearnedKernel], &[], "cannot be set with the kernel 'auto', which learns the widths"),
    refuse(
        GammaByColumn,
        ALL,
        &[Formula, Special, Crosses, Hashing],
        "cannot be by column with a formula, special codes, crosses or hashing",
    ),
    refuse(GivenCenters, &[LearnedKernel], &[], "cannot be set with the kernel 'auto', which draws its own"),
    refuse(Link, &[Neuron], &[], "has no effect on a neuron, which has an activation in its place"),
    // Several targets.
    refuse(
        SeveralTargets,
        &[LearnedKernel],
        &[],
        "cannot be fitted with the kernel 'auto', which learns its metric for one target",
    ),
    refuse(SeveralTargets, &[Neuron], &[], "cannot be fitted by a neuron, which has one target"),
    refuse(
        SeveralTargets,
        ALL,
        &[Classes],
        "cannot be fitted with the {loss} loss, which is for one column of classes",
    ),
    refuse(
        SeveralTargets,
        ALL,
        &[CoxLoss],
        "cannot be fitted with the cox loss, whose target is one column of times: give the events apart",
    ),
    refuse(Trials, ALL, &[SeveralTargets], "needs one target, and there are several"),
    refuse(Intervals, ALL, &[SeveralTargets], "needs one target, and there are several"),
    refuse(RobustErrors, ALL, &[SeveralTargets], "needs one target, and there are several"),
    refuse(Clusters, ALL, &[SeveralTargets], "needs one target, and there are several"),
    refuse(Summary, ALL, &[SeveralTargets], "needs one target, and there are several"),
    refuse(Evaluation, ALL, &[SeveralTargets], "needs one target, and there are several"),
    refuse(Residuals, ALL, &[SeveralTargets], "need one target, and there are several"),
    refuse(MarginalEffects, ALL, &[SeveralTargets], "need one target, and there are several"),
    refuse(Anova, ALL, &[SeveralTargets], "needs one target, and there are several"),
    refuse(Leverage, ALL, &[SeveralTargets], "needs one target, and there are several"),
    refuse(Reasons, ALL, &[SeveralTargets], "needs one target, and there are several"),
    refuse(Race, ALL, &[SeveralTargets], "needs one target, and there are several"),
    // Outliers. A neuron cuts labels inside its loss, and so wherever they are.
    refuse(Clip, ALL, &[Classes, Shares], "is for amounts, and not for classes or shares"),
    refuse(Clip, ALL, &[CoxLoss], "is for amounts, and the cox loss sees only the order of the times"),
    refuse(
        Clip,
        &[Linear, Additive, Kernel, LearnedKernel],
        &[DerivedTarget],
        "needs a target that is a column as it is: transform it before the fit",
    ),
    refuse(
        Clip,
        &[Linear, Additive, Kernel, LearnedKernel],
        &[Dask],
        "needs the rows on this machine: compute the Dask collection first",
    ),
    // Solvers.
    refuse(Activation, ALL, &[Race], "cannot be set in a race, which is for convex problems"),
    refuse(Race, ALL, &[Monotone], "cannot keep a term monotone, as only newton does"),
    refuse(Race, ALL, &[QuantileLoss, OrderedClasses, CoxLoss], "cannot have the {loss} loss, as only newton fits it"),
    refuse(Race, ALL, &[EstimatedTheta], "cannot have the {loss} loss unless theta is given, as only newton fits it"),
    refuse(Clip, ALL, &[Race], "has no effect on a race, which fits the labels as they are"),
    refuse(SolverOtherThanNewtonOrSgd, &[Neuron], &[], "must be newton or sgd for a neuron, not '{solver}'"),
    refuse(
        LearnedActivation,
        ALL,
        &[FirstOrderSolver],
        "can be learned only by the newton solver, and not by sgd or partial_fit",
    ),
    refuse(FirstOrderSolver, &[LearnedKernel], &[], "cannot be set with the kernel 'auto', which only Newton fits"),
    refuse(
        SolverOtherThanNewton,
        ALL,
        &[QuantileLoss, OrderedClasses],
        "must be newton for the {loss} loss, not {solver}",
    ),
    refuse(
        SolverOtherThanNewton,
        ALL,
        &[EstimatedTheta],
        "must be newton for the {loss} loss, unless theta is given, not {solver}",
    ),
    refuse(FirstOrderSolver, ALL, &[CoxLoss], "must be newton or newton-path for the cox loss, not {solver}"),
    refuse(SolverOtherThanNewton, ALL, &[Monotone], "must be newton for a monotone term, not {solver}"),
    refuse(L1, &[Neuron], &[FirstOrderSolver], "needs the newton solver"),
    refuse(
        L1,
        ALL,
        &[SolverWithoutProximalStep],
        "must be 0 with the solver '{solver}', which has no proximal form: use newton, gd, nesterov, saga, svrg or \
         katyusha",
    ),
    refuse(RowByRowSolver, &[Neuron], &[RowsElsewhere], "sgd needs the rows in memory: use newton"),
    refuse(
        RowByRowSolver,
        ALL,
        &[RowsElsewhere],
        "'{solver}' draws single rows at random, and these rows are on disk or on other machines: use newton, gd or \
         nesterov, or hold the data in memory",
    ),
    refuse(
        TimeLimit,
        ALL,
        &[Dask],
        "needs the rows on this machine: compute the Dask collection, or a sample of it, first",
    ),
    refuse(TimeLimit, ALL, &[Race, Stream], "has no effect on a race or on partial_fit"),
    // Inference.
    refuse(Summary, &[Kernel, LearnedKernel, Neuron], &[], "is only for a linear or additive model"),
    refuse(Anova, HELD_OUT, &[], "is only for linear or additive models"),
    refuse(RobustErrors, HELD_OUT, &[], "has no effect except on a linear or additive model"),
    refuse(Clusters, HELD_OUT, &[], "has no effect except on a linear or additive model"),
    refuse(
        RobustErrors,
        &[Additive],
        &[ScoreForEachClass],
        "cannot be set on an additive softmax, which has only tests",
    ),
    refuse(Clusters, &[Additive], &[ScoreForEachClass], "cannot be set on an additive softmax, which has only tests"),
    refuse(
        Intervals,
        HELD_OUT,
        &[Classes, Shares],
        "of a kernel model are for new observations, and so need a target that is a number, not a class or a share",
    ),
    refuse(
        Intervals,
        ALL,
        &[ScoreForEachClass],
        "needs one prediction for each row: a number, or the chance of one of two classes or of ordered ones",
    ),
    refuse(Intervals, ALL, &[Stream], "cannot be given with partial_fit, which holds no rows out"),
    refuse(
        MeanIntervals,
        HELD_OUT,
        &[],
        "must be 'prediction' for a kernel model or a neuron, which has no interval for its mean",
    ),
    refuse(PredictionIntervals, ALL, &[Classes, Shares], "must be 'mean' for a class or a share"),
    refuse(PredictionIntervals, ALL, &[CoxLoss], "must be 'mean' for a relative hazard"),
    refuse(
        Intervals,
        HELD_OUT,
        &[CoxLoss],
        "of a kernel model are for new observations, and a relative hazard is none",
    ),
    refuse(
        Comparison,
        ALL,
        &[CoxLoss],
        "needs a loss for each row, which the cox loss lacks: compare the concordances",
    ),
    refuse(
        Residuals,
        ALL,
        &[ScoreForEachClass, OrderedClasses],
        "need one prediction for each row: a number, or the chance of one of two classes",
    ),
    refuse(
        Stability,
        ALL,
        &[ScoreForEachClass, SeveralTargets],
        "needs one score for each row, and not one for each class or target",
    ),
    refuse(MarginalEffects, ALL, &[CoxLoss], "are changes of a mean or a chance, and a relative hazard is neither"),
    refuse(Leverage, &[Additive, Kernel, LearnedKernel, Neuron], &[], "is only for a linear model"),
    refuse(
        Leverage,
        ALL,
        &[ScoreForEachClass, OrderedClasses, QuantileLoss, CoxLoss],
        "is not defined for the {loss} loss",
    ),
    // Uses of a model.
    refuse(
        Sql,
        &[Kernel, LearnedKernel],
        &[],
        "cannot be made of a kernel model, since each row would meet every centre: use ONNX",
    ),
    refuse(
        RatingTable,
        &[Kernel, LearnedKernel],
        &[],
        "cannot be made of a kernel model, since its score is no sum over columns: use ONNX",
    ),
    refuse(
        Export,
        ALL,
        &[Hashing],
        "cannot have hashed columns, since the model keeps no list of their levels: fit it without hashing",
    ),
    refuse(
        Export,
        ALL,
        &[Text],
        "cannot have a column of text, since SQL and ONNX cannot cut it into the same words: leave the column out, or make it a category",
    ),
];

/// The setting that asks for a feature, or else a few words for it.
pub(super) fn name_of(feature: Feature) -> &'static str {
    match feature {
        Formula => "formula",
        Crosses => "crosses",
        Hashing => "hash_bits",
        References => "reference",
        Monotone => "monotone",
        Special => "special",
        Bands => "bands",
        GivenAlpha => "alpha",
        L1 => "l1_ratio",
        L1Groups => "l1_groups",
        Unstandardised => "standardize",
        Gamma | GammaByColumn => "gamma",
        GivenCenters => "centers",
        Activation | LearnedActivation => "activation",
        Link => "link",
        Clip => "clip",
        SolverOtherThanNewton
        | SolverOtherThanNewtonOrSgd
        | FirstOrderSolver
        | RowByRowSolver
        | SolverWithoutProximalStep => "solver",
        Race => "a race",
        Stream => "partial_fit",
        TimeLimit => "time_limit",
        Summary => "a summary",
        RobustErrors => "robust",
        Clusters => "cluster",
        Intervals => "intervals",
        MeanIntervals | PredictionIntervals => "kind",
        Evaluation => "an evaluation",
        Comparison => "against",
        Stability => "the stability index",
        Residuals => "residuals",
        Leverage => "leverage",
        Anova => "an anova",
        Path => "a path",
        MarginalEffects => "marginal effects",
        Reasons => "reasons",
        Export => "an export",
        Sql => "an SQL query",
        RatingTable => "a rating table",
        Classes | ScoreForEachClass | OrderedClasses | Shares | QuantileLoss | EstimatedTheta | CoxLoss => "loss",
        DerivedTarget => "formula",
        SeveralTargets => "several targets",
        Text => "text_features",
        Trials => "trials",
        RowsElsewhere | Dask => "the data",
    }
}
