//! An additive model's part in the pipeline: its design is a grid, and `select` chooses a strength for each term.

use std::collections::BTreeSet;

use osculate_engine::loss::Family;
use osculate_engine::newton::{Control, State};
use osculate_engine::penalty::Penalty;
use osculate_engine::solve::Problem;
use osculate_numerics::work::Work;

use super::bases::BasisBuilder;
use super::conclusion::AdditivePosterior;
use super::fit::Fit;
use super::held_out::Trials;
use super::observations::Observations;
use super::reml::{Patience, RemlState};
use super::smooth_term::Role;
use super::{AdditiveSettings, held_out, monotone, pairs};
use crate::Status;
use crate::capabilities::{Feature, Kind, Uses};
use crate::encode::{Plan, Smooths};
use crate::fit::{Method, Prepared, Solution, Splitter, prepare};
use crate::model::Additive;
use crate::pipeline::{Posed, Steps, shared_fields};
use crate::wording::listing;
use crate::{Clip, Data, Error, Loss, Model, Options, Report, Result, Solver};

/// With more than twice this many rows, the strengths are first tuned, and the pairs found, on a sample of this size.
const SAMPLE_ROWS: f64 = 100_000.0;
/// Below this share of the null model's loss, a fit that does not converge is taken to have told the classes apart.
const PERFECT: f64 = 0.05;

pub(super) struct PosedAdditive<'a, 'w> {
    settings: &'a AdditiveSettings,
    prepared: &'a Prepared<'a>,
    pub bases: BasisBuilder<'a>,
    pub fit: Fit<'a, 'w>,
    pub reml: RemlState,
    /// Once the strengths are chosen.
    posterior: Option<AdditivePosterior>,
}

impl Steps for AdditiveSettings {
    type Learned = ();

    fn uses(&self) -> Uses {
        Uses::new(Kind::Additive).with_solver(self.solver).with_if(Feature::Monotone, !self.monotone.is_empty())
    }

    shared_fields!();

    fn family(&self) -> Result<Family> {
        self.loss.family(self.options.link)
    }

    fn screen(&self) -> Option<Clip> {
        Some(self.clip)
    }

    fn as_pilot(&self) -> Self {
        Self { loss: Loss::Squared, solver: Solver::Newton, ..self.clone() }
    }

    fn encode<'d>(&self, work: &Work<'_>, data: Data<'d>) -> Result<(Prepared<'d>, ())> {
        let plan = Plan { smooths: Smooths::AsWritten, ..Plan::new(self.family()?, &self.options, &self.formula) };
        Ok((prepare(work, data, &plan, true)?, ()))
    }

    fn pose<'a, 'w>(
        &'a self,
        work: &'a Work<'w>,
        prepared: &'a Prepared<'a>,
        (): &'a (),
        _: &mut Report,
    ) -> Result<impl Posed<'a> + use<'a, 'w>> {
        PosedAdditive::new(self, work, prepared, &BTreeSet::new())
    }
}

impl<'a, 'w> PosedAdditive<'a, 'w> {
    /// It has the terms that the settings name, and no pairs yet. Those in `shrunk` have a variance even if plain.
    pub fn new(
        settings: &'a AdditiveSettings,
        work: &'a Work<'w>,
        prepared: &'a Prepared<'a>,
        shrunk: &BTreeSet<String>,
    ) -> Result<Self> {
        let options = &settings.options;
        let objective = prepared.objective(work, options.fit_intercept)?;
        let observations = Observations::of(work, &objective, prepared)?;
        let mut bases = BasisBuilder::new(work, prepared, options.fit_intercept, observations)?;
        bases.constrain(&settings.monotone)?;
        let penalty = Penalty::none(objective.layout);
        let mut control = options.control(Control::default().tol);
        if settings.solver != Solver::Newton {
            // `max_iter` is then for the other solver alone.
            control.max_steps = Control::default().max_steps;
        }
        let mut problem = Problem::new(work, objective, penalty, control)?;
        problem.control.full_precision = false;
        let mut smooths = bases.smooths(options.fit_intercept)?;
        smooths[1..]
            .iter_mut()
            .filter(|smooth| shrunk.contains(&smooth.name))
            .for_each(|smooth| smooth.role = Role::Smooth);
        let mut fit = Fit::new(work, problem, &prepared.moments, &bases.axes, smooths, observations);
        fit.smooth_kink();
        let reml = RemlState::new(prepared.encoder.response.family, observations.multiplicity);
        Ok(Self { settings, prepared, bases, fit, reml, posterior: None })
    }

    /// Has held-out rows say by how much the likelihood overrates the rows, where it may.
    pub fn find_inflation(&mut self) -> Result<()> {
        let interactions = self.interactions();
        let Self { settings, prepared, bases, fit, reml, .. } = self;
        let has_keys = prepared.keys.has_positions();
        if !has_keys {
            if settings.formula.is_some() || fit.observations.are_counted || fit.observation_count() > SAMPLE_ROWS {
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
        self.settings.interactions.or(self.settings.formula.as_ref().map(|_| 0))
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

    /// The plain terms whose coefficients grow for ever.
    fn separating_terms(&self, solution: &Solution) -> BTreeSet<String> {
        let Report { status, newton_steps, .. } = solution.report;
        let gave_up =
            status == Status::Stalled || (status == Status::MaxIter && newton_steps >= Control::default().max_steps);
        let is_perfect = self.fit.family().classifies() && solution.loss < PERFECT * self.fit.problem.null.loss;
        let runs_away = status == Status::Separable || (gave_up && is_perfect);
        let plain = |at: &usize| runs_away && *at > 0 && self.fit.smooths[*at].role == Role::Plain;
        let mut culprits: Vec<usize> =
            solution.separating.iter().map(|&feature| self.fit.basis.lookup_of(feature)).filter(plain).collect();
        if culprits.is_empty() {
            culprits = (0..self.fit.smooths.len()).filter(plain).collect();
        }
        culprits.into_iter().map(|at| self.fit.smooths[at].name.clone()).collect()
    }

    /// Starts again, with a variance for each of some more plain terms.
    fn shrink(&mut self, mut names: BTreeSet<String>) -> Result<()> {
        names.extend(
            self.fit.smooths.iter().filter(|smooth| smooth.role != Role::Plain).map(|smooth| smooth.name.clone()),
        );
        *self = Self::new(self.settings, self.fit.work, self.prepared, &names)?;
        Ok(())
    }

    fn resolved(&self) -> AdditiveSettings {
        let options = self.settings.options.resolved(&self.fit.problem.control);
        AdditiveSettings { loss: self.reml.family.loss(), options, ..self.settings.clone() }
    }
}

impl<'a> Posed<'a> for PosedAdditive<'a, '_> {
    fn problem(&self) -> &Problem<'a> {
        &self.fit.problem
    }

    fn select(&mut self, report: &mut Report) -> Result<Option<State>> {
        if !self.settings.options.fit_intercept && self.fit.smooths[1..].iter().all(|smooth| smooth.role != Role::Plain)
        {
            report
                .warnings
                .push("smooths average zero, so with no intercept and no plain term the scores do too".into());
        }
        self.find_inflation()?;
        self.tune_roughly()?;
        let Self { bases, fit, reml, .. } = self;
        reml.run(fit, Patience::FINAL)?;
        reml.prune(fit)?;
        fit.calibrate_pinball();
        self.posterior = Some(AdditivePosterior::new(fit, reml, bases)?);
        reml.sharpen(fit)?;
        fit.penalise();
        fit.problem.constraints = monotone::constraints(fit, &bases.directions);
        fit.problem.objective = fit.problem.objective.smoothed(0.0);
        report.alpha = fit.alpha();
        Ok(Some(std::mem::take(&mut fit.state)))
    }

    fn solve(&mut self, start: Option<State>, mut report: Report) -> Result<Solution> {
        let options = &self.settings.options;
        self.fit.problem.control.max_steps = options.max_iter.unwrap_or(Control::default().max_steps);
        let method = Method::new(self.settings.solver, options);
        let solution = method.solve(self.fit.work, &mut self.fit.problem, self.prepared, start, report.clone())?;
        let culprits = self.separating_terms(&solution);
        if culprits.is_empty() {
            return Ok(solution);
        }
        let names = listing(culprits.iter());
        report
            .warnings
            .push(format!("unpenalised, the coefficients of {names} would grow for ever, so they were shrunk").into());
        self.shrink(culprits)?;
        let start = self.select(&mut report)?;
        self.solve(start, report)
    }

    fn model(&self, coefficients: Vec<f64>) -> Result<Model> {
        let encoder = self.prepared.encoder.with_family(self.fit.family());
        let values = self.fit.basis.lift(&coefficients);
        Model::additive(encoder, self.fit.basis.grid.clone(), values, &self.resolved(), Additive::default(), Vec::new())
    }

    fn infer(self, solution: Solution) -> Result<(Model, Report)> {
        let resolved = self.resolved();
        let posterior =
            self.posterior.ok_or_else(|| Error::System("an additive model's strengths were never chosen".into()))?;
        posterior.conclude(self.fit, &self.bases, self.prepared, solution, &resolved)
    }
}
