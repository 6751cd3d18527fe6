//! Runs several solvers on one problem from the same start, and measures their iterates off their clocks.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use osculate_engine::first_order;
use osculate_engine::newton::{Control, State};
use osculate_engine::objective::Objective;
use osculate_engine::settings::positive;
use osculate_engine::solve::Problem;
use osculate_numerics::work::Work;

use crate::capabilities::Feature;
use crate::estimator::with_settings;
use crate::fit::Solution;
use crate::pipeline::{self, Posed, Steps};
use crate::{Data, Error, Estimator, Event, Model, Observer, Report, Result, Solver, Status};

/// The excess at which a solver has finished, unless `tol` is given.
const FINISH: f64 = 1e-8;
/// Iterates are measured once the passes have grown by this factor, so a long run costs few measurements.
const SPACING: f64 = 1.02;

/// Who runs, and the budget of each.
#[derive(Clone, Debug)]
pub struct Race {
    /// In the order in which they run.
    pub solvers: Vec<Solver>,
    /// Passes over the data.
    pub max_passes: Option<f64>,
    /// Wall time.
    pub max_seconds: Option<f64>,
}

/// One iterate.
#[derive(Clone, Copy, Debug)]
pub struct Lap {
    /// The solver's own passes so far.
    pub passes: f64,
    /// The solver's own time so far.
    pub seconds: f64,
    /// (F - F*) / (F(null) - F*)
    pub excess: f64,
    /// What the test said of the model, if there is a test.
    pub test_error: Option<f64>,
}

/// What one solver did.
#[derive(Clone, Debug)]
pub struct Runner {
    /// The solver.
    pub solver: Solver,
    /// `MaxIter` if the budget ran out.
    pub status: Status,
    /// From the start to the last iterate within the budget.
    pub laps: Vec<Lap>,
}

impl Runner {
    /// Where it ended. There is always a lap, for the start.
    pub fn last(&self) -> &Lap {
        &self.laps[self.laps.len() - 1]
    }

    /// The first lap at or below `excess`.
    pub fn reaching(&self, excess: f64) -> Option<&Lap> {
        self.laps.iter().find(|lap| lap.excess <= excess)
    }
}

/// The outcome of a race.
#[derive(Clone, Debug)]
pub struct Standings {
    /// Of the Newton fit, made before the race, that gave F*. It has the rows, alpha and the notes on the data.
    pub reference: Report,
    /// F(null).
    pub null_objective: f64,
    /// What the test said of the optimum.
    pub test_error: Option<f64>,
    /// One for each solver.
    pub runners: Vec<Runner>,
}

/// Gives a model's error on other rows.
pub type Test<'a> = &'a dyn Fn(&Model) -> Result<f64>;
/// Makes the model that has some coefficients of a problem.
type Builder<'a> = &'a dyn Fn(Vec<f64>) -> Result<Model>;

impl Race {
    /// Runs each solver in turn on the estimator's problem. What all share (encoding the data, and choosing the penalty
    /// and any centres) is charged to none.
    pub fn run(
        &self,
        estimator: &Estimator,
        data: Data<'_>,
        test: Option<Test<'_>>,
        observer: Option<Observer<'_>>,
    ) -> Result<Standings> {
        self.max_passes.map(|passes| positive("max_passes", passes)).transpose()?;
        self.max_seconds.map(|seconds| positive("max_seconds", seconds)).transpose()?;
        let mut estimator = estimator.clone();
        if let Estimator::Kernel(settings) = &mut estimator {
            // Whether kernel values are kept is decided for the solver that needs the most memory.
            let greediest = self.solvers.iter().max_by_key(|&&solver| first_order::goes_by_rows(solver));
            settings.solver = greediest.copied().unwrap_or_default();
        }
        with_settings!(&estimator, settings => self.run_steps(&pipeline::completed(settings)?, data, test, observer))
    }

    fn run_steps(
        &self,
        steps: &impl Steps,
        data: Data<'_>,
        test: Option<Test<'_>>,
        observer: Option<Observer<'_>>,
    ) -> Result<Standings> {
        let uses = pipeline::uses(steps, data)?.with(Feature::Race);
        uses.check()?;
        self.solvers.iter().try_for_each(|&solver| uses.clone().with_solver(solver).check())?;
        let work = steps.options().work(observer)?;
        let (prepared, learned) = pipeline::encode(steps, &work, data, uses)?;
        let mut report = prepared.report();
        let mut posed = steps.pose(&work, &prepared, &learned, &mut report)?;
        let start = posed.select(&mut report)?.map(|start| State::at(start.point.coefficients));
        let build = |coefficients| posed.model(coefficients);
        self.run_on(&work, posed.problem(), report, start, steps.options().tol, test.map(|test| (test, &build as _)))
    }

    fn run_on(
        &self,
        work: &Work<'_>,
        problem: &Problem<'_>,
        report: Report,
        start: Option<State>,
        tol: Option<f64>,
        test: Option<(Test<'_>, Builder<'_>)>,
    ) -> Result<Standings> {
        let finish = tol.unwrap_or(FINISH);
        let exact = entered(problem, 1e-2 * finish, 500);
        let mut newton = exact.newton(work, start)?;
        let termination = newton.solve(&exact.penalty)?;
        if termination.status == Status::Separable {
            return Err(Error::data("the data is separable, so there is no optimum to race to: use alpha > 0"));
        }
        let (optimum, noise) = (newton.point.value, newton.point.noise);
        let reference = Solution::new(work, &exact, report, newton.into_found(termination));
        if !(problem.null.loss - optimum > 1e3 * noise) {
            return Err(Error::data("the model with no features is already optimal, so there is nothing to race for"));
        }
        let judge = Judge { work, problem, optimum, finish, test };
        let start = judge.measure(&problem.null.coefficients, 0.0, 0.0)?;
        Ok(Standings {
            test_error: judge.measure(&reference.coefficients, 0.0, 0.0)?.test_error,
            reference: reference.report,
            null_objective: problem.null.loss + problem.control.saturated,
            runners: self.solvers.iter().map(|&solver| self.time(&judge, solver, start)).collect::<Result<_>>()?,
        })
    }

    /// Runs one solver with its own clock and its own count of passes.
    fn time(&self, judge: &Judge<'_, '_>, solver: Solver, start: Lap) -> Result<Runner> {
        let started = Instant::now();
        let measuring = Cell::new(Duration::ZERO);
        let clock = || (started.elapsed() - measuring.get()).as_secs_f64();
        let out_of_time = || self.max_seconds.is_some_and(|most| clock() > most);
        let mut observer = |event: Event<'_>| match judge.work.notify(event) {
            Ok(()) if !out_of_time() => ControlFlow::Continue(()),
            _ => ControlFlow::Break(()),
        };
        let mut log = Log { laps: vec![start], skipped: None, fault: None };
        let mut spectator = |coefficients: &[f64], passes: f64| {
            let seconds = clock();
            let paused = Instant::now();
            let most_passes = self.max_passes.unwrap_or(f64::MAX);
            let most_seconds = self.max_seconds.unwrap_or(f64::MAX);
            let within = passes <= most_passes && seconds <= most_seconds;
            let goes_on = within && log.record(judge, coefficients, passes, seconds) && passes < most_passes;
            measuring.set(measuring.get() + paused.elapsed());
            if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let outcome = {
            let threads = Some(judge.work.threads);
            let memory = Some(judge.work.memory.free() as u64);
            let work = Work::new(threads, memory, Some(&mut observer)).with_spectator(&mut spectator);
            run_solver(&work, entered(judge.problem, judge.finish, usize::MAX), solver)
        };
        // The budget cancels a solver just as the user does, whose wish this tells apart.
        judge.work.check()?;
        let status =
            outcome.or_else(|error| if error == Error::Cancelled { Ok(Status::MaxIter) } else { Err(error) })?;
        let laps = log.close(judge)?;
        let finished = laps.last().is_some_and(|lap| lap.excess <= judge.finish);
        Ok(Runner { solver, status: if finished { Status::Converged } else { status }, laps })
    }
}

/// The same problem with another stopping rule.
fn entered<'a>(problem: &Problem<'a>, tol: f64, max_steps: usize) -> Problem<'a> {
    Problem { control: Control { tol, max_steps, ..problem.control }, ..problem.clone() }
}

fn run_solver(work: &Work<'_>, mut problem: Problem<'_>, solver: Solver) -> Result<Status> {
    if solver.is_newton() {
        problem.control.follows_path = solver == Solver::NewtonPath;
        return Ok(problem.newton(work, None)?.solve(&problem.penalty)?.status);
    }
    Ok(first_order::solve(work, &problem, solver, None)?.termination.status)
}

/// Measures iterates, with passes of its own.
struct Judge<'a, 'w> {
    work: &'a Work<'w>,
    problem: &'a Problem<'a>,
    /// F* - F(saturated).
    optimum: f64,
    finish: f64,
    test: Option<(Test<'a>, Builder<'a>)>,
}

impl Judge<'_, '_> {
    fn measure(&self, coefficients: &[f64], passes: f64, seconds: f64) -> Result<Lap> {
        let (work, problem) = (self.work, self.problem);
        let mut unused = vec![0.0; problem.objective.layout().len()];
        let penalty = problem.penalty.add_gradient(work, 1.0, coefficients, &mut unused);
        let value = problem.objective.loss(work, coefficients)? + penalty;
        if !value.is_finite() {
            return Ok(Lap { passes, seconds, excess: f64::INFINITY, test_error: None });
        }
        let test_error = self.test.map(|(test, build)| test(&build(coefficients.to_vec())?)).transpose()?;
        let excess = (value - self.optimum).max(0.0) / (problem.null.loss - self.optimum);
        Ok(Lap { passes, seconds, excess, test_error })
    }
}

/// The laps of a solver that is still running.
struct Log {
    laps: Vec<Lap>,
    /// The latest iterate with its passes and seconds, if it was not measured. It may turn out to be the last.
    skipped: Option<(Vec<f64>, f64, f64)>,
    fault: Option<Error>,
}

impl Log {
    /// Returns whether the solver should go on.
    fn record(&mut self, judge: &Judge<'_, '_>, coefficients: &[f64], passes: f64, seconds: f64) -> bool {
        if self.laps.last().is_some_and(|last| passes < SPACING * last.passes) {
            self.skipped = Some((coefficients.to_vec(), passes, seconds));
            return true;
        }
        self.skipped = None;
        match judge.measure(coefficients, passes, seconds) {
            Ok(lap) => {
                self.laps.push(lap);
                lap.excess > judge.finish
            }
            Err(error) => {
                self.fault = Some(error);
                false
            }
        }
    }

    fn close(mut self, judge: &Judge<'_, '_>) -> Result<Vec<Lap>> {
        if let Some((coefficients, passes, seconds)) = self.skipped {
            self.laps.push(judge.measure(&coefficients, passes, seconds)?);
        }
        self.fault.map_or(Ok(self.laps), Err)
    }
}
