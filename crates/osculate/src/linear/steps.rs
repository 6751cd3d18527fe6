//! A linear model's part in the pipeline: its design is the encoded columns.

use osculate_engine::loss::Family;
use osculate_engine::newton::{Control, State};
use osculate_engine::settings::between;
use osculate_engine::solve::Problem;
use osculate_numerics::work::Work;

use super::LinearSettings;
use crate::additive::solve_in_order;
use crate::capabilities::{Feature, Kind, Uses};
use crate::encode::Plan;
use crate::fit::{AlphaSearch, Method, Prepared, Solution, prepare};
use crate::inference::{Goodness, Inference, free_coefficients, held_out_residuals};
use crate::model::{Deviance, Experience, Intervals, Signature};
use crate::pipeline::{Posed, SharedDesign, Steps, shared_fields};
use crate::wording::counted;
use crate::{Alpha, Clip, Data, Error, Model, Note, Options, Report, Result, StandardErrors, Summary};

/// With more coefficients than this for each row, a penalised model predicts clearly better than one without.
const CROWDED: f64 = 0.2;

pub(super) struct PosedLinear<'a, 'w> {
    settings: &'a LinearSettings,
    work: &'a Work<'w>,
    prepared: &'a Prepared<'a>,
    pub problem: Problem<'a>,
    search: AlphaSearch,
}

impl Steps for LinearSettings {
    type Learned = ();

    fn uses(&self) -> Uses {
        Uses::new(Kind::Linear)
            .with_solver(self.solver)
            .with_if(Feature::Monotone, !self.monotone.is_empty())
            .with_if(Feature::L1, self.l1_ratio != 0.0)
            .with_if(Feature::L1Groups, self.l1_groups.is_some())
            .with_if(Feature::RobustErrors, self.has_robust_errors())
    }

    shared_fields!();

    fn family(&self) -> Result<Family> {
        self.loss.family(self.options.link)
    }

    fn screen(&self) -> Option<Clip> {
        Some(self.clip)
    }

    fn as_pilot(&self) -> Self {
        Self { alpha: Alpha::Auto, standardize: true, formula: self.formula.clone(), ..Self::default() }
    }

    fn encode<'d>(&self, work: &Work<'_>, data: Data<'d>) -> Result<(Prepared<'d>, ())> {
        between("l1_ratio", self.l1_ratio, 0.0, 1.0)?;
        if self.l1_groups.is_some() && self.l1_ratio == 0.0 {
            return Err(Error::setting(
                "l1_groups",
                "has no effect unless the penalty has an L1 share: an L1 ratio of 1 gives the group lasso",
            ));
        }
        let monotone = self.monotone.iter().map(|(column, _)| column.clone()).collect();
        let plan = Plan { monotone, ..Plan::new(self.family()?, &self.options, &self.formula) };
        Ok((prepare(work, data, &plan, self.alpha.resolve(1.0)? == Some(0.0))?, ()))
    }

    fn pose<'a, 'w>(
        &'a self,
        work: &'a Work<'w>,
        prepared: &'a Prepared<'a>,
        (): &'a (),
        report: &mut Report,
    ) -> Result<impl Posed<'a> + use<'a, 'w>> {
        if prepared.encoder.encoding.has_text() && !self.alpha.is_chosen() {
            report.notes.push(
                Note::from("the best penalty for text depends on how much it tells, so ")
                    .advice("alpha", "auto")
                    .then(" to choose it"),
            );
        }
        PosedLinear::new(self, work, prepared)
    }

    fn fit_several(&self, work: &Work<'_>, prepared: &Prepared<'_>, (): &()) -> Result<(Model, Report)> {
        let mut posed = PosedLinear::new(self, work, prepared)?;
        let mut report = prepared.report();
        let PosedLinear { problem, search, .. } = &posed;
        let shared = SharedDesign { work, prepared, problem, search, solver: self.solver, options: &self.options };
        let (mut all, targets) = shared.solve(&mut report)?;
        all.iter_mut().for_each(|coefficients| problem.objective.profile.move_intercepts(coefficients, 1, -1.0));
        posed.problem.penalty = problem.penalty.with_alpha(report.alpha);
        let mut model = posed.model(posed.problem.null.coefficients.clone())?.of_targets(&all, targets)?;
        model.centre_terms(&prepared.moments.mean);
        Ok((model, report))
    }
}

impl LinearSettings {
    fn has_robust_errors(&self) -> bool {
        self.errors.is_some_and(StandardErrors::are_robust)
    }
}

impl<'a, 'w> PosedLinear<'a, 'w> {
    pub fn new(settings: &'a LinearSettings, work: &'a Work<'w>, prepared: &'a Prepared<'a>) -> Result<Self> {
        let objective = prepared.objective(work, settings.options.fit_intercept)?;
        let penalty = settings.penalty(prepared, objective.layout, 0.0)?;
        let control =
            Control { preconditioner: settings.preconditioner, ..settings.options.control(Control::default().tol) };
        let problem = Problem::new(work, objective, penalty, control)?;
        Ok(Self { settings, work, prepared, problem, search: AlphaSearch::new(&settings.alpha) })
    }

    /// A summary that nothing depends on is left out if it would be dear.
    fn errors(&self, coefficients: &[f64], separating: &[usize]) -> Result<Option<(Summary, Option<Intervals>)>> {
        let Self { settings, work, prepared, problem, .. } = self;
        let is_needed = settings.options.intervals || prepared.keys.has_clusters || settings.has_robust_errors();
        let errors = settings.errors.unwrap_or_default();
        let mut inference = Inference {
            encoder: &prepared.encoder,
            objective: &problem.objective,
            penalty: &problem.penalty,
            coefficients,
            separating,
            errors,
            keys: &prepared.keys,
            are_counts: false,
        };
        if !(is_needed || (settings.errors.is_some() && inference.is_brief())) {
            return Ok(None);
        }
        inference.are_counts = errors == StandardErrors::Auto && prepared.are_counts(work, &problem.objective)?;
        match inference.run(work, settings.options.intervals) {
            Err(Error::Memory(_)) if !is_needed => Ok(None),
            found => found.map(Some),
        }
    }

    fn deviance(&self, coefficients: &[f64]) -> Result<Option<Deviance>> {
        let Problem { objective, penalty, .. } = &self.problem;
        if !penalty.is_zero() {
            return Ok(None);
        }
        let thresholds = objective.family.thresholds().map_or(0, |thresholds| thresholds.as_slice().len() - 1);
        let df = (free_coefficients(objective.layout, penalty.anchored()) + thresholds) as f64;
        let measure =
            || Goodness::measure(self.work, objective, &self.prepared.encoder.response, coefficients, false, df);
        let goodness = Deviance::needs_rows(objective.family).then(measure).transpose()?;
        Ok(Some(Deviance::new(objective, df, goodness.as_ref())))
    }

    /// Where the fit with no penalty has little to say of new observations, rows that are held out say it.
    fn with_residuals(&self, intervals: Intervals, summary: &Summary) -> Result<Intervals> {
        let Self { settings, work, prepared, problem, .. } = self;
        let is_crowded =
            !problem.penalty.is_zero() && problem.objective.layout.len() as f64 > CROWDED * summary.rows as f64;
        if !(Intervals::have_observations(problem.objective.family) && (is_crowded || intervals.is_withheld())) {
            return Ok(intervals);
        }
        let refit = |part: &mut Problem<'_>| Ok(part.minimise(work, None, &mut Vec::new())?.point.coefficients);
        let control = settings.options.control(problem.control.tol);
        Ok(intervals.with_residuals(held_out_residuals(work, problem, prepared, control, refit)?))
    }
}

impl<'a> Posed<'a> for PosedLinear<'a, '_> {
    fn problem(&self) -> &Problem<'a> {
        &self.problem
    }

    fn select(&mut self, report: &mut Report) -> Result<Option<State>> {
        self.search.settle(self.work, &mut self.problem, self.prepared, report)
    }

    fn warm_start(&self, earlier: &Model, report: &mut Report) -> Option<State> {
        let Some((start, lacking)) = earlier.start_for(&self.prepared.encoder, &self.problem.objective) else {
            report
                .notes
                .push("the warm start was not used, as its features, loss or classes are not those of this fit".into());
            return None;
        };
        if lacking > 0 {
            report
                .notes
                .push(format!("the warm start lacks {}, which began at zero", counted(lacking, "feature")).into());
        }
        Some(State::at(start))
    }

    fn solve(&mut self, start: Option<State>, report: Report) -> Result<Solution> {
        let Self { settings, work, prepared, .. } = *self;
        let method = Method::new(settings.solver, &settings.options);
        let solve = |problem: &mut Problem<'a>, report| method.solve(work, problem, prepared, start, report);
        match settings.monotone.is_empty() {
            true => solve(&mut self.problem, report),
            false => solve_in_order(work, (&mut self.problem, prepared), (method, &settings.monotone), solve, report),
        }
    }

    fn model(&self, coefficients: Vec<f64>) -> Result<Model> {
        let Problem { objective, penalty, control, .. } = &self.problem;
        let resolved = LinearSettings {
            loss: objective.family.loss(),
            alpha: penalty.alpha().into(),
            options: self.settings.options.resolved(control),
            ..self.settings.clone()
        };
        Model::linear(&self.prepared.encoder, objective, coefficients, &resolved)
    }

    fn infer(self, solution: Solution) -> Result<(Model, Report)> {
        let Solution { coefficients, separating, loss, mut report } = solution;
        let Self { prepared, problem, .. } = &self;
        let inferred = self.errors(&coefficients, &separating)?;
        let deviance = self.deviance(&coefficients)?;
        let mut model = self.model(coefficients)?;
        model.set_separating(separating);
        model.set_experience(Experience::of_columns(self.work, prepared, &problem.objective)?);
        model.set_signature(Signature::new(prepared, &problem.objective, loss, problem.null.loss).keeping(deviance));
        if let Some((mut summary, intervals)) = inferred {
            summary.notes.extend(self.settings.monotone_note());
            let intervals = intervals.map(|intervals| self.with_residuals(intervals, &summary)).transpose()?;
            model.set_summary(summary);
            model.set_intervals(intervals);
        }
        model.centre_terms(&prepared.moments.mean);
        model.restate_path(&mut report);
        Ok((model, report))
    }
}
