//! A kernel machine's part in the pipeline: its design is the kernel's values at some centres.

use std::sync::Arc;

use osculate_engine::design::Precision;
use osculate_engine::loss::Family;
use osculate_engine::newton::State;
use osculate_engine::settings::positive;
use osculate_engine::solve::Problem;
use osculate_numerics::work::Work;

use super::auto::{self, Learned};
use super::pose::PosedKernel;
use super::{Centers, Gamma, KernelSettings};
use crate::capabilities::{Feature, Kind, Uses};
use crate::encode::Plan;
use crate::fit::{AlphaSearch, Method, Prepared, Solution, prepare};
use crate::inference::held_out_residuals;
use crate::model::{Intervals, Predictor};
use crate::pipeline::{Posed, SharedDesign, Steps, shared_fields};
use crate::{Alpha, Clip, Data, Kernel, Loss, Model, ModelKind, Options, Report, Result, Solver};

/// In haste, a sample gets this many centres times the root of its rows. From so many rows on, the default is fewer.
const HASTY_CENTERS: f64 = 10.0;
const HASTY_ROWS: f64 = 80_000.0;
/// A kernel is then learned with its whole effort only from so many rows.
const THOROUGH_ROWS: f64 = 2500.0;

impl Steps for KernelSettings {
    type Learned = Option<Learned>;

    fn uses(&self) -> Uses {
        Uses::new(if self.kernel == Kernel::Auto { Kind::LearnedKernel } else { Kind::Kernel })
            .with_solver(self.solver)
            .with_if(Feature::Gamma, self.gamma != Gamma::Median)
            .with_if(Feature::GammaByColumn, matches!(self.gamma, Gamma::ByColumn(_)))
            .with_if(Feature::GivenCenters, matches!(self.centers, Centers::Given(_)))
            .with_if(Feature::Unstandardised, !self.standardize)
    }

    shared_fields!();

    fn family(&self) -> Result<Family> {
        self.loss.family(self.options.link)
    }

    fn screen(&self) -> Option<Clip> {
        Some(self.clip)
    }

    fn as_pilot(&self) -> Self {
        Self { loss: Loss::Squared, alpha: Alpha::Auto, solver: Solver::Newton, ..self.clone() }
    }

    /// More rows then pay better than a centre for each row does.
    fn in_haste(&self, rows: f64) -> Self {
        let is_free = self.kernel != Kernel::Auto && !matches!(self.centers, Centers::Given(_));
        let few = (is_free && rows < HASTY_ROWS).then(|| (HASTY_CENTERS * rows.sqrt()) as usize);
        Self { n_centers: self.n_centers.or(few), effort: (rows / THOROUGH_ROWS).sqrt().min(1.0), ..self.clone() }
    }

    fn encode<'d>(&self, work: &Work<'_>, data: Data<'d>) -> Result<(Prepared<'d>, Option<Learned>)> {
        self.function()?;
        self.alpha.resolve(1.0)?;
        self.n_centers.map(|count| positive("n_centers", count as f64)).transpose()?;
        let plan = Plan {
            keeps_levels: self.kernel != Kernel::Auto,
            ..Plan::new(self.family()?, &self.options, &self.formula)
        };
        if self.kernel != Kernel::Auto {
            return Ok((prepare(work, data, &plan, false)?, None));
        }
        let (prepared, learned) = auto::learn(work, self, data, plan)?;
        Ok((prepared, Some(learned)))
    }

    fn pose<'a, 'w>(
        &'a self,
        work: &'a Work<'w>,
        prepared: &'a Prepared<'a>,
        learned: &'a Option<Learned>,
        report: &mut Report,
    ) -> Result<impl Posed<'a> + use<'a, 'w>> {
        let Some(learned) = learned else { return self.on_centers(work, prepared, None, report) };
        let posed = self.on_centers(work, prepared, Some(&learned.guide), report)?;
        report.path.clone_from(&learned.path);
        Ok(PosedKernel { learned: Some(learned), search: AlphaSearch::new(&learned.alpha), ..posed })
    }

    fn fit_several(&self, work: &Work<'_>, prepared: &Prepared<'_>, _: &Option<Learned>) -> Result<(Model, Report)> {
        let mut report = prepared.report();
        let mut posed = self.on_centers(work, prepared, None, &mut report)?;
        let PosedKernel { problem, search, .. } = &posed;
        let shared = SharedDesign { work, prepared, problem, search, solver: self.solver, options: &self.options };
        let (whitened, targets) = shared.solve(&mut report)?;
        let all: Vec<Vec<f64>> = whitened.into_iter().map(|coefficients| posed.dual(&coefficients)).collect();
        posed.problem.penalty = problem.penalty.with_alpha(report.alpha);
        Ok((posed.model(posed.problem.null.coefficients.clone())?.of_targets(&all, targets)?, report))
    }
}

impl PosedKernel<'_, '_> {
    /// The centres kept, in the order in which they were drawn.
    fn order(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.kept.len()).collect();
        order.sort_by_key(|&place| self.kept[place]);
        order
    }

    /// The coefficients of the centres as the problem orders them, in any blend with simpler models.
    fn unwhitened(&self, whitened: &[f64]) -> Vec<f64> {
        let mut dual = self.problem.objective.raw(whitened).into_owned();
        self.learned.iter().for_each(|learned| learned.blend(&mut dual));
        dual
    }

    /// The coefficients of the centres in that order, for whitened ones.
    fn dual(&self, whitened: &[f64]) -> Vec<f64> {
        let layout = self.problem.objective.layout;
        let dual = self.unwhitened(whitened);
        let of_centers = self.order().into_iter().flat_map(|place| &dual[place * layout.outputs..][..layout.outputs]);
        of_centers.chain(&dual[layout.weights()..]).copied().collect()
    }

    /// `importances` are for a learned kernel.
    fn model_with(&self, whitened: &[f64], importances: Vec<f64>) -> Result<Model> {
        let Problem { objective, penalty, control, .. } = &self.problem;
        let settings = self.settings;
        let has_one_gamma = settings.kernel != Kernel::Auto && !matches!(settings.gamma, Gamma::ByColumn(_));
        let resolved = KernelSettings {
            loss: objective.family.loss(),
            alpha: penalty.alpha().into(),
            gamma: if has_one_gamma { self.map.function.gamma.into() } else { settings.gamma.clone() },
            n_centers: Some(self.kept.len()),
            options: settings.options.resolved(control),
            ..settings.clone()
        };
        let map = Arc::new(self.map.on(self.map.centers.take(&self.order()), Precision::Double));
        let predictor = match self.learned {
            Some(Learned { embedding, sample, .. }) => Predictor::LearnedKernel {
                embedding: embedding.clone(),
                map,
                importances: importances.into(),
                means: embedding.means(sample).into(),
            },
            None => Predictor::Kernel(map),
        };
        let family = self.learned.map_or(objective.family, |learned| learned.family(objective.family));
        let encoder = self.prepared.encoder.with_family(family);
        Model::new(ModelKind::Kernel, encoder, predictor, self.dual(whitened), &resolved)
    }
}

impl<'a> Posed<'a> for PosedKernel<'a, '_> {
    fn problem(&self) -> &Problem<'a> {
        &self.problem
    }

    fn select(&mut self, report: &mut Report) -> Result<Option<State>> {
        self.search.settle(self.work, &mut self.problem, self.prepared, report)
    }

    fn solve(&mut self, start: Option<State>, report: Report) -> Result<Solution> {
        let method = Method::new(self.settings.solver, &self.settings.options);
        method.solve(self.work, &mut self.problem, self.prepared, start, report)
    }

    fn model(&self, coefficients: Vec<f64>) -> Result<Model> {
        self.model_with(&coefficients, Vec::new())
    }

    fn infer(self, solution: Solution) -> Result<(Model, Report)> {
        let Self { work, prepared, .. } = self;
        let mut importances = Vec::new();
        if let Some(learned) = self.learned {
            let dual = self.unwhitened(&solution.coefficients);
            let columns = (&*prepared.encoder.encoding, &*learned.embedding);
            importances = auto::importances(work, columns, self.map.clone(), &dual, &learned.sample)?;
        }
        let mut model = self.model_with(&solution.coefficients, importances)?;
        if self.settings.options.intervals {
            let refit = |part: &mut Problem<'_>| Ok(part.minimise(work, None, &mut Vec::new())?.point.coefficients);
            let control = self.settings.options.control(self.problem.control.tol);
            let residuals = match self.learned {
                Some(learned) => learned.held_out(&model.encoder().response).calibrate(work)?,
                None => held_out_residuals(work, &self.problem, prepared, control, refit)?,
            };
            model.set_intervals(Some(Intervals::of_held_out(residuals)?));
        }
        Ok((model, solution.report))
    }
}
