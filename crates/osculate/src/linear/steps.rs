//! A linear model's part in the pipeline: its design is the encoded columns.

use osculate_engine::loss::Family;
use osculate_engine::newton::{Control, State};
use osculate_engine::settings::between;
use osculate_engine::solve::Problem;
use osculate_numerics::work::Work;

use super::LinearSettings;
use crate::capabilities::{Feature, Kind, Uses};
use crate::encode::Plan;
use crate::fit::{AlphaSearch, Method, Prepared, Solution, prepare};
use crate::inference::Inference;
use crate::pipeline::{Posed, SharedDesign, Steps, shared_fields};
use crate::{Alpha, Clip, Data, Error, Model, Options, Report, Result, StandardErrors};

struct PosedLinear<'a, 'w> {
    settings: &'a LinearSettings,
    work: &'a Work<'w>,
    prepared: &'a Prepared<'a>,
    problem: Problem<'a>,
    search: AlphaSearch,
}

impl Steps for LinearSettings {
    type Learned = ();

    fn uses(&self) -> Uses {
        Uses::new(Kind::Linear)
            .with_solver(self.solver)
            .with_if(Feature::L1, self.l1_ratio != 0.0)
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
        let plan = Plan::new(self.family()?, &self.options, &self.formula);
        Ok((prepare(work, data, &plan, self.alpha.resolve(1.0)? == Some(0.0))?, ()))
    }

    fn pose<'a, 'w>(
        &'a self,
        work: &'a Work<'w>,
        prepared: &'a Prepared<'a>,
        (): &'a (),
        _: &mut Report,
    ) -> Result<impl Posed<'a> + use<'a, 'w>> {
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
        self.errors.is_some_and(|errors| errors != StandardErrors::Classical)
    }
}

impl<'a, 'w> PosedLinear<'a, 'w> {
    fn new(settings: &'a LinearSettings, work: &'a Work<'w>, prepared: &'a Prepared<'a>) -> Result<Self> {
        let objective = prepared.objective(work, settings.options.fit_intercept)?;
        let penalty = prepared.penalty(objective.layout, 0.0, settings.l1_ratio, settings.standardize)?;
        let control =
            Control { preconditioner: settings.preconditioner, ..settings.options.control(Control::default().tol) };
        let problem = Problem::new(work, objective, penalty, control)?;
        Ok(Self { settings, work, prepared, problem, search: AlphaSearch::new(&settings.alpha) })
    }
}

impl<'a> Posed<'a> for PosedLinear<'a, '_> {
    fn problem(&self) -> &Problem<'a> {
        &self.problem
    }

    fn select(&mut self, report: &mut Report) -> Result<Option<State>> {
        self.search.settle(self.work, &mut self.problem, self.prepared, report)
    }

    fn warm_start(&self, earlier: &Model) -> Option<State> {
        earlier.start_for(&self.prepared.encoder, &self.problem.objective).map(State::at)
    }

    fn solve(&mut self, start: Option<State>, report: Report) -> Result<Solution> {
        let method = Method::new(self.settings.solver, &self.settings.options);
        method.solve(self.work, &mut self.problem, self.prepared, start, report)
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
        let Solution { coefficients, separating, mut report, .. } = solution;
        let Self { settings, prepared, .. } = self;
        let inference = Inference {
            encoder: &prepared.encoder,
            objective: &self.problem.objective,
            penalty: &self.problem.penalty,
            coefficients: &coefficients,
            separating: &separating,
            errors: settings.errors.unwrap_or_default(),
            clusters: prepared.keys.clusters(),
        };
        // A summary that nothing depends on is left out if it would be dear.
        let is_needed = settings.options.intervals || inference.clusters > 0 || settings.has_robust_errors();
        let is_wanted = is_needed || (settings.errors.is_some() && inference.is_brief());
        let inferred = match is_wanted.then(|| inference.run(self.work, settings.options.intervals)) {
            Some(Err(Error::Memory(_))) if !is_needed => None,
            found => found.transpose()?,
        };

        let mut model = self.model(coefficients)?;
        model.set_separating(separating);
        if let Some((summary, intervals)) = inferred {
            model.set_summary(summary);
            model.set_intervals(intervals);
        }
        model.centre_terms(&prepared.moments.mean);
        model.restate_path(&mut report);
        Ok((model, report))
    }
}
