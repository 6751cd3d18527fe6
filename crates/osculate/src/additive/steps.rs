//! An additive model's part in the pipeline: its design is a grid, and `select` chooses a strength for each term.

use std::collections::BTreeSet;
use std::sync::Arc;

use osculate_engine::loss::Family;
use osculate_engine::newton::{Control, State};
use osculate_engine::penalty::Penalty;
use osculate_engine::solve::Problem;
use osculate_numerics::work::Work;

use super::bases::BasisBuilder;
use super::fit::Fit;
use super::held_out::Trials;
use super::observations::Observations;
use super::reml::{Patience, RemlState};
use super::smooth_term::Role;
use super::{AdditiveSettings, approximation, held_out, monotone, pairs};
use crate::capabilities::{Feature, Kind, Uses};
use crate::encode::{Plan, Smooths};
use crate::fit::{Method, Prepared, Solution, Splitter};
use crate::model::Additive;
use crate::pipeline::{Posed, Steps, shared_fields};
use crate::wording::listing;
use crate::{Clip, Data, Error, Loss, Model, ModelKind, Note, Options, Report, Result, Solver, StandardErrors, Status};

/// With more than twice this many rows, the strengths are first tuned, and the pairs found, on a sample of this size.
const SAMPLE_ROWS: f64 = 100_000.0;
/// Below this share of the null model's loss, a fit that does not converge is taken to have told the classes apart.
const PERFECT: f64 = 0.05;

pub(super) struct PosedAdditive<'a, 'w> {
    pub settings: &'a AdditiveSettings,
    pub prepared: &'a Prepared<'a>,
    pub adjustments: Adjustments,
    pub bases: BasisBuilder<'a>,
    pub fit: Fit<'a, 'w>,
    pub reml: RemlState,
    /// Once the variances are chosen: the strength of each smooth, and the loss that they were chosen under.
    pub strengths: Vec<f64>,
    pub tuned_family: Family,
    /// For each node, the square of what levelling a thin tail took off it. Empty if none was levelled.
    pub tail_variances: Vec<f64>,
}

/// What an earlier attempt has shown to be needed.
#[derive(Clone, Default)]
pub(super) struct Adjustments {
    /// Plain coefficients that grow for ever. Their terms are given a variance.
    pub separating: BTreeSet<usize>,
    /// Whether written smooths get more nodes.
    pub is_fine: bool,
}

impl AdditiveSettings {
    /// Steps are measured from their bases, so a banded model needs one whatever the smooth model had.
    fn has_intercept(&self) -> bool {
        self.options.fit_intercept || self.bands.is_some()
    }
}

impl Steps for AdditiveSettings {
    type Learned = ();

    fn uses(&self) -> Uses {
        Uses::new(Kind::Additive)
            .with_solver(self.solver)
            .with_if(Feature::Monotone, !self.monotone.is_empty())
            .with_if(Feature::Bands, self.bands.is_some())
            .with_if(Feature::RobustErrors, self.errors.are_robust())
    }

    shared_fields!();

    fn family(&self) -> Result<Family> {
        self.loss.family(self.options.link)
    }

    fn screen(&self) -> Option<Clip> {
        Some(self.clip)
    }

    fn as_pilot(&self) -> Self {
        Self {
            loss: Loss::Squared,
            solver: Solver::Newton,
            errors: StandardErrors::Classical,
            bands: None,
            ..self.clone()
        }
    }

    /// Weights or offsets that were left out would give another tariff in silence.
    fn check_earlier(&self, earlier: &Model, data: Data<'_>) -> Result<()> {
        if self.bands.is_none() || earlier.kind() != ModelKind::Additive {
            return Ok(());
        }
        let work = self.options.work(None)?;
        let checked = earlier.on_data_of_additive_fit(&work, data, |prepared| earlier.check_keys(prepared, ""));
        if earlier.settings::<Self>()?.options.time_limit.is_none() {
            return checked;
        }
        let advice = Note::from(". If a time limit drew a sample, fit once with ").setting("bands");
        checked.map_err(|error| error.followed_by(advice))
    }

    fn after(self, earlier: Option<&Model>) -> Self {
        Self { smooth: earlier.filter(|_| self.bands.is_some()).cloned().map(Arc::new), ..self }
    }

    fn encode<'d>(&self, work: &Work<'_>, data: Data<'d>) -> Result<(Prepared<'d>, ())> {
        let plan = Plan {
            smooths: Smooths::AsWritten,
            monotone: self.monotone.iter().map(|(column, _)| column.clone()).collect(),
            is_provisional: self.bands.is_some(),
            ..Plan::new(self.family()?, &self.options, &self.formula)
        };
        let prepared = super::prepare_smooths(work, data, &plan)?;
        match &self.bands {
            Some(banding) => Ok((banding.encode(work, data, self, prepared)?, ())),
            None => Ok((prepared, ())),
        }
    }

    fn pose<'a, 'w>(
        &'a self,
        work: &'a Work<'w>,
        prepared: &'a Prepared<'a>,
        (): &'a (),
        report: &mut Report,
    ) -> Result<impl Posed<'a> + use<'a, 'w>> {
        let posed = PosedAdditive::new(self, work, prepared, Adjustments::default())?;
        if !self.has_intercept() && posed.fit.smooths[1..].iter().all(|smooth| smooth.role != Role::Plain) {
            report
                .warnings
                .push("smooths average zero, so with no intercept and no plain term the scores do too".into());
        }
        Ok(posed)
    }
}

impl<'a, 'w> PosedAdditive<'a, 'w> {
    /// It has the terms that the settings name, and no pairs yet.
    pub fn new(
        settings: &'a AdditiveSettings,
        work: &'a Work<'w>,
        prepared: &'a Prepared<'a>,
        adjustments: Adjustments,
    ) -> Result<Self> {
        let options = &settings.options;
        let has_intercept = settings.has_intercept();
        let objective = prepared.objective(work, has_intercept)?;
        let observations = Observations::of(work, &objective, prepared)?;
        let mut bases = BasisBuilder::new(work, prepared, has_intercept, observations)?;
        bases.is_fine = adjustments.is_fine;
        bases.constrain(&settings.monotone, &prepared.moments, settings.bands.is_some())?;
        let penalty = Penalty::none(objective.layout);
        let mut control = options.control(Control::default().tol);
        if settings.solver != Solver::Newton {
            // `max_iter` is then for the other solver alone.
            control.max_steps = Control::default().max_steps;
        }
        let mut problem = Problem::new(work, objective, penalty, control)?;
        problem.control.full_precision = false;
        let smooths = bases.smooths(has_intercept)?;
        let mut fit = Fit::new(work, problem, &prepared.moments, &bases.axes, smooths, observations);
        let shrunk: BTreeSet<String> =
            adjustments.separating.iter().map(|&at| fit.smooths[fit.basis.lookup_of(at)].name.clone()).collect();
        for smooth in fit.smooths[1..].iter_mut().filter(|smooth| shrunk.contains(&smooth.name)) {
            smooth.role = Role::Smooth;
            smooth.was_plain = true;
        }
        fit.smooth_kink();
        let reml = RemlState::new(prepared.encoder.response.family, observations.multiplicity);
        Ok(Self {
            settings,
            prepared,
            adjustments,
            bases,
            tuned_family: fit.family(),
            fit,
            reml,
            strengths: Vec::new(),
            tail_variances: Vec::new(),
        })
    }

    /// Has held-out rows say by how much the likelihood overrates the rows, where it may.
    pub fn find_inflation(&mut self) -> Result<()> {
        let interactions = self.interactions();
        let Self { settings, prepared, bases, fit, reml, .. } = self;
        let has_keys = prepared.keys.has_positions();
        if !has_keys {
            if settings.is_written() || fit.observations.are_counted || fit.observation_count() > SAMPLE_ROWS {
                return Ok(());
            }
            fit.restart()?;
            if !held_out::few_rows_dominate(fit) {
                return Ok(());
            }
        }
        let on_columns = Problem { objective: fit.columns.clone(), ..fit.problem.clone() };
        let trials = Trials::new(fit, interactions, Splitter::all_parts(fit.work, &on_columns, prepared)?)?;
        reml.inflation = match has_keys || held_out::one_row_dominates(fit) {
            true => trials.largest_inflation(reml.inflation, bases)?,
            false => trials.least_inflation(reml.inflation, bases)?,
        };

        Ok(())
    }

    fn interactions(&self) -> Option<usize> {
        self.settings.interactions.or(self.settings.is_written().then_some(0))
    }

    /// Finds the pairs, and brings the strengths near their best.
    pub fn tune_roughly(&mut self) -> Result<()> {
        let interactions = self.interactions();
        let Self { settings, prepared, bases, fit, reml, .. } = self;
        let work = fit.work;
        let all = fit.columns.clone();
        let rows = all.sums.rows as f64;
        let bytes = SAMPLE_ROWS * (12.0 * prepared.encoder.encoding.inputs.len() as f64 + 40.0);
        let sample_memory = work.memory.try_reserve(bytes).filter(|_| rows > 2.0 * SAMPLE_ROWS);
        if sample_memory.is_some() {
            *fit = fit.on_rows(all.on_rows(work, all.gather(work, SAMPLE_ROWS / rows, settings.options.seed)?)?);
        }
        if !fit.state.is_evaluated() {
            fit.restart()?;
        }
        reml.pin_dependent(fit)?;
        reml.run(fit, Patience::ROUGH)?;
        if interactions != Some(0) {
            pairs::search(fit, reml, bases, interactions, &pairs::Effort::THOROUGH)?;
        }
        if sample_memory.is_some() {
            *fit = fit.on_rows(all);
            if fit.family().has_log_link() {
                // A row that the sample lacked may lie on a flat stretch, from which a plain step overshoots.
                fit.state.damping = 1.0;
            }
            fit.restart()?;
            reml.pin_dependent(fit)?;
        }
        Ok(())
    }

    /// The plain coefficients that grow for ever.
    fn separating(&self, solution: &Solution) -> BTreeSet<usize> {
        let Report { status, newton_steps, .. } = solution.report;
        let gave_up =
            status == Status::Stalled || (status == Status::MaxIter && newton_steps >= Control::default().max_steps);
        let is_perfect = self.fit.family().classifies() && solution.loss < PERFECT * self.fit.problem.null.loss;
        let runs_away = status == Status::Separable || (gave_up && is_perfect);
        let is_plain = |feature: &usize| {
            let at = self.fit.basis.lookup_of(*feature);
            runs_away && at > 0 && self.fit.smooths[at].role == Role::Plain
        };
        let culprits: BTreeSet<usize> = solution.separating.iter().copied().filter(is_plain).collect();
        if culprits.is_empty() && runs_away { (0..self.fit.basis.len()).filter(is_plain).collect() } else { culprits }
    }

    /// Starts again on a finer grid, unless that would be too large.
    fn refine(&mut self, report: &mut Report) -> Result<Option<Option<State>>> {
        let adjustments = Adjustments { is_fine: true, ..self.adjustments.clone() };
        let finer = Self::new(self.settings, self.fit.work, self.prepared, adjustments);
        match finer.and_then(|mut finer| Ok((finer.select(report)?, finer))) {
            Ok((start, finer)) => {
                *self = finer;
                Ok(Some(start))
            }
            Err(Error::Memory(_) | Error::Setting { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(super) fn resolved(&self) -> AdditiveSettings {
        let options = self.settings.options.resolved(&self.fit.problem.control);
        AdditiveSettings { loss: self.reml.family.loss(), options, ..self.settings.clone() }
    }
}

impl<'a> Posed<'a> for PosedAdditive<'a, '_> {
    fn problem(&self) -> &Problem<'a> {
        &self.fit.problem
    }

    fn select(&mut self, report: &mut Report) -> Result<Option<State>> {
        self.find_inflation()?;
        self.tune_roughly()?;
        self.reml.run(&mut self.fit, Patience::FINAL)?;
        if !self.adjustments.is_fine
            && approximation::is_too_coarse(&self.fit, &self.bases, &self.reml.edfs)
            && let Some(start) = self.refine(report)?
        {
            return Ok(start);
        }
        let Self { bases, fit, reml, .. } = self;
        reml.prune(fit)?;
        pairs::drop_idle_cycles(fit, reml, bases)?;
        self.level_thin_tails()?;
        let Self { bases, fit, reml, .. } = self;
        fit.calibrate_pinball();
        self.strengths = fit.strengths()?;
        self.tuned_family = fit.family();
        reml.sharpen(fit)?;
        fit.penalise();
        fit.problem.constraints = monotone::constraints(fit, bases);
        fit.problem.objective = fit.problem.objective.smoothed(0.0);
        report.alpha = fit.alpha();
        let start = std::mem::take(&mut fit.state);
        fit.state.point.hessian.clone_from(&start.point.hessian);
        Ok(Some(start))
    }

    fn solve(&mut self, start: Option<State>, mut report: Report) -> Result<Solution> {
        let options = &self.settings.options;
        self.fit.problem.control.max_steps = options.max_iter.unwrap_or(Control::default().max_steps);
        let method = Method::new(self.settings.solver, options);
        let solution = method.solve(self.fit.work, &mut self.fit.problem, self.prepared, start, report.clone())?;
        let culprits = self.separating(&solution);
        if culprits.is_empty() {
            return Ok(solution);
        }
        let names =
            BTreeSet::from_iter(culprits.iter().map(|&at| &self.fit.smooths[self.fit.basis.lookup_of(at)].name));
        let names = listing(names.into_iter());
        report
            .warnings
            .push(format!("unpenalised, the coefficients of {names} would grow for ever, so they were shrunk").into());
        let mut adjustments = self.adjustments.clone();
        adjustments.separating.extend(culprits);
        *self = Self::new(self.settings, self.fit.work, self.prepared, adjustments)?;
        let start = self.select(&mut report)?;
        self.solve(start, report)
    }

    fn model(&self, coefficients: Vec<f64>) -> Result<Model> {
        let encoder = self.prepared.encoder.with_family(self.fit.family());
        let values = self.fit.basis.lift(&coefficients);
        Model::additive(encoder, self.fit.basis.grid.clone(), values, &self.resolved(), Additive::default(), Vec::new())
    }

    fn infer(self, solution: Solution) -> Result<(Model, Report)> {
        self.conclude(solution)
    }
}
