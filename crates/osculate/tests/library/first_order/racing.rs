//! Races: their bookkeeping, and the rates that they show.

use osculate::internal::{Race, Standings};
use osculate::{Estimator, KernelSettings, Model, Status};

use super::*;

const EVERYONE: [Solver; 3] = [Solver::Newton, Solver::Gd, Solver::Saga];

fn race(solvers: &[Solver], max_passes: f64) -> Race {
    Race { solvers: solvers.to_vec(), max_passes: Some(max_passes), max_seconds: None }
}

/// Least squares on 8 rows whose curvatures fall evenly from 1 to 1 / `condition`, each with a like share of the
/// excess. The penalty is the least of them, so that no solver gains by curvature that it is not told of.
fn passes_at(condition: f64, solver: Solver) -> f64 {
    let wave = |row: usize, column: usize| if (row & (column + 1)).count_ones().is_multiple_of(2) { 1.0 } else { -1.0 };
    let cell = |at: usize| wave(at / 4, at % 4) * condition.powf(-((at % 4) as f64) / 6.0);
    let y: Vec<f64> = (0..8).map(|row| (0..5).map(|column| wave(row, column)).sum()).collect();
    let table = Table::dense((0..32).map(cell).collect::<Vec<_>>(), 4).unwrap();
    let data = Dataset::new(table, Target::numbers(y)).unwrap();
    let mut settings = changed!(LinearSettings::default(), alpha = condition.recip().into());
    (settings.options.fit_intercept, settings.options.tol) = (false, Some(1e-4));
    let standings = race(&[solver], 1e6).run(&Estimator::Linear(settings.clone()), (&data).into(), None, None).unwrap();
    standings.runners[0].reaching(1e-4).unwrap().passes
}

#[test]
fn passes_grow_with_the_condition_number_as_theory_says() {
    let rates = [
        (Solver::Gd, 1.0, 0.2),
        (Solver::Sag, 1.0, 0.2),
        (Solver::Saga, 1.0, 0.2),
        (Solver::Svrg, 1.0, 0.2),
        (Solver::Nesterov, 0.5, 0.15),
        (Solver::Katyusha, 0.5, 0.15),
        (Solver::Newton, 0.0, 0.15),
    ];
    for (solver, rate, margin) in rates {
        let passes = [1e2, 1e3, 1e4, 1e5].map(|condition| passes_at(condition, solver));
        let centred_decades = [-1.5, -0.5, 0.5, 1.5];
        let slope = passes.iter().zip(centred_decades).map(|(passes, at)| passes.log10() * at).sum::<f64>() / 5.0;
        assert!((slope - rate).abs() < margin, "{solver}: slope {slope:.2} from {passes:?}");
    }
}

fn logistic_race(max_passes: f64, tested: bool) -> Standings {
    let (data, settings) = (dataset(Loss::Logistic, false), settings(Loss::Logistic, Solver::Newton));
    let test = |model: &Model| Ok(model.evaluate(&data)?.get("log_loss").unwrap());
    race(&EVERYONE, max_passes)
        .run(&Estimator::Linear(settings.clone()), (&data).into(), tested.then_some(&test), None)
        .unwrap()
}

#[test]
fn laps_are_the_iterates_of_a_fit_and_measuring_costs_no_pass() {
    let (standings, data) = (logistic_race(12.0, true), dataset(Loss::Logistic, false));
    let mut settings = settings(Loss::Logistic, Solver::Gd);
    settings.options.max_iter = Some(11);
    let (model, report) = settings.fit(&data).unwrap();
    let (descent, optimum) = (&standings.runners[1], standings.reference.objective);
    let last = descent.laps.last().unwrap();
    // One pass at the start, then one for each step.
    assert_eq!((descent.status, last.passes, descent.laps.len()), (Status::MaxIter, 12.0, 12));
    assert!((last.excess - (report.objective - optimum) / (standings.null_objective - optimum)).abs() < 1e-12);
    assert!((last.test_error.unwrap() - model.evaluate(&data).unwrap().get("log_loss").unwrap()).abs() < 1e-12);
    for runner in &standings.runners {
        assert!((runner.laps[0].excess - 1.0).abs() < 1e-12 && runner.laps.iter().all(|lap| lap.passes <= 12.0));
    }
}

#[test]
fn a_solver_stops_at_the_finish() {
    for runner in logistic_race(1e4, false).runners {
        let [.., before, last] = runner.laps[..] else { panic!("{} made no step", runner.solver) };
        assert!(runner.status == Status::Converged && last.excess <= 1e-8 && before.excess > 1e-8, "{}", runner.solver);
    }
}

#[test]
fn a_budget_of_seconds_ends_a_solver_that_would_never_finish() {
    let (data, mut settings) = (dataset(Loss::Logistic, false), settings(Loss::Logistic, Solver::Newton));
    settings.options.tol = Some(0.0);
    let race = Race { solvers: vec![Solver::Sgd], max_passes: None, max_seconds: Some(0.02) };
    let runner = &race.run(&Estimator::Linear(settings.clone()), (&data).into(), None, None).unwrap().runners[0];
    assert!(runner.status == Status::MaxIter && runner.laps.iter().all(|lap| lap.seconds <= 0.02));
}

#[test]
fn newton_wins_on_a_weakly_penalised_kernel() {
    let data = dataset(Loss::Logistic, false);
    let settings =
        changed!(KernelSettings::default(), loss = Loss::Logistic, alpha = 1e-7.into(), n_centers = Some(30));
    let standings =
        race(&EVERYONE, 60.0).run(&Estimator::Kernel(settings.clone()), (&data).into(), None, None).unwrap();
    let reached: Vec<bool> = standings.runners.iter().map(|runner| runner.reaching(1e-4).is_some()).collect();
    assert_eq!(reached, [true, false, false]);
}
