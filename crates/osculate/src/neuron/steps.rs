//! A neuron's part in the pipeline: its design is the encoded columns, and its loss deals with outliers.

use osculate_engine::design::{Rows, Source};
use osculate_engine::loss::{Curve, Family, Labels, Learned, Surrogate};
use osculate_engine::newton::{Control, State};
use osculate_engine::objective::{FEW_ROWS, RowObjective};
use osculate_engine::settings::{between, positive};
use osculate_engine::solve::Problem;
use osculate_numerics::work::Work;

use super::{NeuronSettings, diagnostics, sgd, single_index};
use crate::capabilities::{Feature, Kind, Uses};
use crate::clip::neuron::{self as clip, UNCLIPPED, UNTOUCHED};
use crate::encode::Plan;
use crate::fit::{AlphaSearch, Collinearity, Prepared, Solution, prepare};
use crate::inference::held_out_residuals;
use crate::model::Intervals;
use crate::pipeline::{Posed, Steps, shared_fields};
use crate::{Activation, Clip, Data, Model, Options, Report, Result, Solver};

struct PosedNeuron<'a, 'w> {
    /// With the level of clipping, and what SGD chose.
    settings: NeuronSettings,
    work: &'a Work<'w>,
    prepared: &'a Prepared<'a>,
    labels: Labels,
    /// That which the solver starts from.
    problem: Problem<'a>,
    /// The same with the activation that was learned, if one was.
    solved: Problem<'a>,
}

impl Steps for NeuronSettings {
    type Learned = ();

    fn uses(&self) -> Uses {
        Uses::new(Kind::Neuron)
            .with(Feature::Activation)
            .with_solver(self.solver)
            .with_if(Feature::L1, self.l1_ratio != 0.0)
            .with_if(Feature::LearnedActivation, self.learns_activation())
    }

    shared_fields!();

    fn family(&self) -> Result<Family> {
        Ok(Family::Surrogate(Surrogate { activation: self.activation, clip: UNCLIPPED }))
    }

    fn screen(&self) -> Option<Clip> {
        None
    }

    fn encode<'d>(&self, work: &Work<'_>, data: Data<'d>) -> Result<(Prepared<'d>, ())> {
        let mut prepared = self.prepare(work, data, self.alpha.resolve(1.0)? == Some(0.0))?;
        // Rows that are switched off leave a valley of optima. Copies and weights should end at the same one.
        let is_few = prepared.rows <= FEW_ROWS && self.solver == Solver::Newton && !self.alpha.is_chosen();
        if let Some(distinct) = prepared.source.in_memory().filter(|_| is_few).map(Rows::distinct) {
            let encoder = prepared.encoder.clone().into();
            let merged = Prepared::new(work, encoder, Source::Memory(distinct), prepared.dense_width == 0)?;
            prepared.source = merged.source;
            prepared.moments = merged.moments;
        }
        Ok((prepared, ()))
    }

    fn pose<'a, 'w>(
        &'a self,
        work: &'a Work<'w>,
        prepared: &'a Prepared<'a>,
        (): &'a (),
        _: &mut Report,
    ) -> Result<impl Posed<'a> + use<'a, 'w>> {
        let mut settings = self.clone();
        let mut objective = prepared.objective(work, self.has_intercept())?;
        let penalty = prepared.penalty(objective.layout, 0.0, self.l1_ratio, self.standardize)?;
        let labels = self.labels(work, &objective)?;
        let control;
        if self.learns_activation() {
            objective.family = Family::Learned(Learned { curve: Curve::IDENTITY, labels, is_surrogate: false });
            control = Control { tol: single_index::DEFAULT_TOL, seed: self.options.seed, ..Control::default() };
        } else {
            objective.family = Family::Surrogate(Surrogate { activation: self.activation, clip: labels.clip });
            control = self.options.control(if self.solver == Solver::Sgd {
                sgd::DEFAULT_TOL
            } else {
                Control::default().tol
            });
            settings.clip = if labels.clip < UNCLIPPED { Clip::Value(labels.clip) } else { Clip::Off };
        }
        if objective.family != prepared.encoder.response.family {
            objective = objective.recounted(work)?;
        }
        let problem = Problem::new(work, objective, penalty, control)?;
        Ok(PosedNeuron { settings, work, prepared, labels, solved: problem.clone(), problem })
    }
}

impl NeuronSettings {
    fn learns_activation(&self) -> bool {
        self.activation == Activation::Learned
    }

    /// A learned activation can stand in for an intercept, so its fit always has one.
    fn has_intercept(&self) -> bool {
        self.options.fit_intercept || self.learns_activation()
    }

    pub(super) fn check_numbers(&self) -> Result<()> {
        between("l1_ratio", self.l1_ratio, 0.0, 1.0)?;
        let numbers = [
            ("clip", if let Clip::Value(level) = self.clip { Some(level) } else { None }),
            ("radius", self.radius),
            ("learning_rate", self.learning_rate),
            ("batch_size", self.batch_size.map(|size| size as f64)),
        ];
        for (name, value) in numbers {
            value.map(|value| positive(name, value)).transpose()?;
        }
        Ok(())
    }

    pub(super) fn prepare<'d>(&self, work: &Work<'_>, data: Data<'d>, unpenalised: bool) -> Result<Prepared<'d>> {
        self.check_numbers()?;
        let options = Options { fit_intercept: self.has_intercept(), ..self.options.clone() };
        prepare(work, data, &Plan::new(self.family()?, &options, &self.formula), unpenalised)
    }

    /// One level for all labels would bend a learned activation towards it, so that leaves the outliers out instead.
    fn labels(&self, work: &Work<'_>, objective: &RowObjective<'_>) -> Result<Labels> {
        Ok(match self.clip {
            Clip::Off => UNTOUCHED,
            Clip::Value(level) => Labels { clip: level, ..UNTOUCHED },
            Clip::Auto => {
                let found = clip::choose(work, objective, self.activation, self.options.seed)?;
                if self.learns_activation() {
                    Labels { clip: UNCLIPPED, ..found }
                } else {
                    Labels { outlier: UNCLIPPED, ..found }
                }
            }
        })
    }

    /// Also returns whether the coefficients were refined. The problem adopts any activation that is learned.
    fn minimise(
        &mut self,
        work: &Work<'_>,
        problem: &mut Problem<'_>,
        labels: Labels,
        start: Option<State>,
        report: Report,
    ) -> Result<(Solution, bool)> {
        if self.learns_activation() {
            self.learn_activation(work, problem, labels, start, report)
        } else {
            self.minimise_surrogate(work, problem, labels.clip, start, report)
        }
    }
}

impl<'a> Posed<'a> for PosedNeuron<'a, '_> {
    fn problem(&self) -> &Problem<'a> {
        &self.problem
    }

    fn select(&mut self, report: &mut Report) -> Result<Option<State>> {
        AlphaSearch::new(&self.settings.alpha).settle(self.work, &mut self.problem, self.prepared, report)
    }

    fn solve(&mut self, start: Option<State>, report: Report) -> Result<Solution> {
        let Self { settings, work, labels, problem, .. } = self;
        let has_newton_steps = settings.refine || settings.solver == Solver::Newton;
        let mut collinearity = None;
        if settings.radius.is_none() && has_newton_steps {
            collinearity = Collinearity::pin(work, problem, self.prepared)?;
        }
        self.solved = problem.clone();
        let (mut solution, refined) = settings.minimise(work, &mut self.solved, *labels, start, report)?;
        if let Some(collinearity) = collinearity {
            let mut newton = problem.newton(work, None)?;
            let mut termination = Default::default();
            newton.move_to(solution.coefficients, &problem.penalty)?;
            solution.report.notes.push(collinearity.settle(&mut newton, &mut termination)?);
            solution.coefficients = newton.point.coefficients;
            solution.report.gap += if settings.learns_activation() { 0.0 } else { termination.gap };
        }
        let level = labels.clip.min(labels.outlier);
        let diagnostics = diagnostics::diagnose(work, &self.solved.objective, &solution.coefficients, level, refined)?;
        solution.report.warnings.extend(diagnostics.warning().map(Into::into));
        solution.report.diagnostics = Some(diagnostics);
        Ok(solution)
    }

    fn model(&self, coefficients: Vec<f64>) -> Result<Model> {
        let Problem { objective, penalty, control, .. } = &self.solved;
        let options = self.settings.options.resolved(control);
        let resolved = NeuronSettings { alpha: penalty.alpha().into(), options, ..self.settings.clone() };
        if self.settings.has_intercept() == self.settings.options.fit_intercept {
            return Model::linear(&self.prepared.encoder, objective, coefficients, &resolved);
        }
        let absorbed = single_index::absorb_intercept(objective, &coefficients)?;
        let mut model = Model::linear(&self.prepared.encoder, &absorbed, coefficients, &resolved)?;
        model.set_coefficients(&model.coefficients(), &[0.0])?;
        Ok(model)
    }

    fn infer(self, solution: Solution) -> Result<(Model, Report)> {
        let Solution { coefficients, mut report, .. } = solution;
        let mut model = self.model(coefficients)?;
        model.centre_terms(&self.prepared.moments.mean);
        model.restate_path(&mut report);
        if self.settings.options.intervals {
            let refit = |part: &mut Problem<'_>| {
                // SGD would read the held-out rows too, and Newton comes to the same optimum.
                let mut settings = NeuronSettings { solver: Solver::Newton, ..self.settings.clone() };
                Ok(settings.minimise(self.work, part, self.labels, None, Report::default())?.0.coefficients)
            };
            let control = Control { seed: self.settings.options.seed, ..Control::default() };
            let residuals = held_out_residuals(self.work, &self.problem, self.prepared, control, refit)?;
            model.set_intervals(Some(Intervals::of_held_out(residuals)?));
        }
        Ok((model, report))
    }
}
