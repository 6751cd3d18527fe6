//! The one way from data to a model of a table:
//!
//! ```text
//! check -> screen -> encode -> pose -> select -> solve -> infer -> Model
//! ```
//!
//! An estimator says how it poses its problem, and what `select` may vary. All else is shared.

mod on_samples;
mod several;

use osculate_engine::loss::Family;
use osculate_engine::newton::State;
use osculate_engine::solve::Problem;
use osculate_numerics::work::Work;
pub(crate) use several::SharedDesign;

use crate::capabilities::{Feature, Kind, Uses};
use crate::clip::{self, Refit};
use crate::fit::{Prepared, Solution};
use crate::formula::Outcome;
use crate::{Clip, Data, Missing, Model, Options, Report, Result, Run};

/// What the settings of an estimator bring to the pipeline.
pub(crate) trait Steps: Clone + Sync {
    /// What `encode` learns beside the rows.
    type Learned: Sync;

    /// The features that its own settings ask for.
    fn uses(&self) -> Uses;

    fn options(&self) -> &Options;

    fn with_options(&self, options: Options) -> Self;

    fn formula(&self) -> Option<&str>;

    /// The loss, as far as it is known before the data is.
    fn family(&self) -> Result<Family>;

    /// What the screen is to do about outliers, unless the loss deals with them itself.
    fn screen(&self) -> Option<Clip>;

    /// The same kind of model by least squares, with a penalty that is chosen. The screen judges labels by it.
    fn as_pilot(&self) -> Self {
        self.clone()
    }

    /// The settings for a sample of about so many rows, when time is short.
    fn in_haste(&self, _rows: f64) -> Self {
        self.clone()
    }

    /// Refuses an earlier model that cannot be built on with this data.
    fn check_earlier(&self, _earlier: &Model, _data: Data<'_>) -> Result<()> {
        Ok(())
    }

    /// With an earlier model, if its encoding is to build on one.
    fn after(self, _earlier: Option<&Model>) -> Self {
        self
    }

    fn encode<'d>(&self, work: &Work<'_>, data: Data<'d>) -> Result<(Prepared<'d>, Self::Learned)>;

    /// Gives the rows a design and a penalty.
    fn pose<'a, 'w>(
        &'a self,
        work: &'a Work<'w>,
        prepared: &'a Prepared<'a>,
        learned: &'a Self::Learned,
        report: &mut Report,
    ) -> Result<impl Posed<'a> + use<'a, 'w, Self>>;

    /// Unless its targets can share a design, each goes through the pipeline alone.
    fn fit_several(
        &self,
        work: &Work<'_>,
        prepared: &Prepared<'_>,
        learned: &Self::Learned,
    ) -> Result<(Model, Report)> {
        several::each_alone(work, prepared, |work, index| {
            fit_target(self, work, &prepared.for_target(work, index)?, learned, None)
        })
    }
}

/// The methods of `Steps` that only reach the fields which all settings have.
macro_rules! shared_fields {
    () => {
        fn options(&self) -> &Options {
            &self.options
        }

        fn with_options(&self, options: Options) -> Self {
            Self { options, ..self.clone() }
        }

        fn formula(&self) -> Option<&str> {
            self.formula.as_deref()
        }
    };
}
pub(crate) use shared_fields;

/// A problem on its way to a model.
pub(crate) trait Posed<'a> {
    fn problem(&self) -> &Problem<'a>;

    /// Settles the penalty. Returns where to start from, if it came near the optimum on the way.
    fn select(&mut self, report: &mut Report) -> Result<Option<State>>;

    /// Where an earlier model stands in this problem, if it is of any use.
    fn warm_start(&self, _earlier: &Model, _report: &mut Report) -> Option<State> {
        None
    }

    fn solve(&mut self, start: Option<State>, report: Report) -> Result<Solution>;

    /// The model that predicts with some coefficients of the problem, and knows nothing more.
    fn model(&self, coefficients: Vec<f64>) -> Result<Model>;

    /// The model of a solution, with its summary and what its intervals need.
    fn infer(self, solution: Solution) -> Result<(Model, Report)>;
}

pub(crate) fn fit<S: Steps>(steps: &S, data: Data<'_>, run: Run<'_>) -> Result<(Model, Report)> {
    let uses = uses(steps, data)?;
    uses.check()?;
    run.warm_start.iter().try_for_each(|earlier| steps.check_earlier(earlier, data))?;
    let fit = |steps: &S, data: Data<'_>, run: Run<'_>| match steps.screen() {
        // Where the screen could not work, there is no point in advising it either.
        Some(clip) if uses.clone().with(Feature::Clip).check().is_ok() => {
            clip::fit(steps, clip, steps.options(), data, run)
        }
        _ => steps.fit_unscreened(data, run),
    };
    match steps.options().time_limit {
        Some(limit) => on_samples::fit(steps, limit, data, run, fit),
        None => fit(steps, data, run),
    }
}

/// The features that the settings and the data use, as far as they are known before the data is read.
pub(crate) fn uses(steps: &impl Steps, data: Data<'_>) -> Result<Uses> {
    Ok(data.add_to(uses_of_settings(steps)).with_family(&steps.family()?))
}

fn has_derived_target(steps: &impl Steps) -> bool {
    steps.formula().is_some_and(|text| Outcome::of(text).is_ok_and(|outcome| outcome.is_derived()))
}

pub(crate) fn uses_of_settings(steps: &impl Steps) -> Uses {
    let options = steps.options();
    steps
        .uses()
        .with_if(Feature::Formula, steps.formula().is_some())
        .with_if(Feature::DerivedTarget, has_derived_target(steps))
        .with_if(Feature::Crosses, !options.crosses.is_empty())
        .with_if(Feature::Hashing, options.hash_bits.is_some())
        .with_if(Feature::References, !options.references.is_empty())
        .with_if(Feature::Special, !options.special.is_empty())
        .with_if(Feature::Link, options.link.is_some())
        .with_if(Feature::Trials, options.trials_column.is_some())
        .with_if(Feature::TimeLimit, options.time_limit.is_some())
        .with_if(Feature::Intervals, options.intervals)
        .with_if(Feature::Clip, steps.screen().is_some_and(|clip| clip != Clip::Off))
}

/// The settings, with what a formula says of the target and the intercept, and with a rule for missing cells.
pub(crate) fn completed<S: Steps>(steps: &S) -> Result<S> {
    let mut options = steps.options().under(steps.formula())?;
    // The intercept of a partial likelihood only centres the scores.
    options.fit_intercept |= steps.family()?.has_risk_sets();
    if options.missing == Missing::Auto {
        options.missing = if matches!(steps.uses().kind, Kind::Additive | Kind::LearnedKernel) {
            Missing::Fill
        } else {
            Missing::Error
        };
    }
    Ok(steps.with_options(options))
}

/// Encodes the data, and checks `uses` again with what that has shown.
pub(crate) fn encode<'d, S: Steps>(
    steps: &S,
    work: &Work<'_>,
    data: Data<'d>,
    uses: Uses,
) -> Result<(Prepared<'d>, S::Learned)> {
    let (prepared, learned) = steps.encode(work, data)?;
    uses.with_family(&prepared.encoder.response.family)
        .with_if(Feature::SeveralTargets, !prepared.targets.names.is_empty())
        .with_if(Feature::Text, prepared.encoder.encoding.has_text())
        .with_if(Feature::Clusters, prepared.keys.has_clusters)
        .check()?;
    Ok((prepared, learned))
}

impl<S: Steps> Refit for S {
    fn fit_unscreened(&self, data: Data<'_>, run: Run<'_>) -> Result<(Model, Report)> {
        let steps = completed(self)?.after(run.warm_start);
        let work = steps.options().work(run.observer)?;
        let (prepared, learned) = encode(&steps, &work, data, uses(&steps, data)?)?;
        let (mut model, mut report) = match prepared.targets.names.is_empty() {
            true => fit_target(&steps, &work, &prepared, &learned, run.warm_start)?,
            false => steps.fit_several(&work, &prepared, &learned)?,
        };
        let prepared = model.measure_baseline(&work, data, prepared)?;
        model.measure_levels(&work, data, prepared)?;
        report.passes = work.passes();
        report.seconds = work.seconds();
        Ok((model, report))
    }

    fn pilot(&self, options: Options) -> Box<dyn Refit + '_> {
        Box::new(self.as_pilot().with_options(options))
    }
}

pub(crate) fn fit_target<S: Steps>(
    steps: &S,
    work: &Work<'_>,
    prepared: &Prepared<'_>,
    learned: &S::Learned,
    earlier: Option<&Model>,
) -> Result<(Model, Report)> {
    let mut report = prepared.report();
    let mut posed = steps.pose(work, prepared, learned, &mut report)?;
    let start = posed.select(&mut report)?.or_else(|| posed.warm_start(earlier?, &mut report));
    let solution = posed.solve(start, report)?;
    posed.infer(solution)
}
