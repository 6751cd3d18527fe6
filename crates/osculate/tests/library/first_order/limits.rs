//! Budgets, refusals and cancellation.

use std::ops::ControlFlow;
use std::sync::Mutex;

use osculate::internal::{Spool, Store};
use osculate::{Error, Event, KernelSettings, Result, Run, Status};

use super::*;

#[test]
fn a_solver_that_runs_out_of_epochs_says_so_with_a_true_bound() {
    let data = dataset(Loss::Logistic, true);
    let optimum = settings(Loss::Logistic, Solver::Newton).fit(&data).unwrap().1.objective;
    for solver in SOLVERS {
        let mut settings = settings(Loss::Logistic, solver);
        settings.options.max_iter = Some(2);
        let report = settings.fit(&data).unwrap().1;
        assert_eq!((report.status, report.history.len()), (Status::MaxIter, 2), "{solver}");
        assert!(report.message.unwrap().to_string().contains("max_iter (2)"));
        assert!(report.certified && report.gap >= report.objective - optimum, "{solver}");
    }
}

#[test]
fn crawling_is_not_taken_for_convergence() {
    // The column that explains the target is so faint that the objective barely moves.
    let faint: Vec<f64> =
        cells().iter().enumerate().map(|(at, cell)| cell * if at % WIDTH == 0 { 1e-6 } else { 1.0 }).collect();
    let data = Dataset::new(Table::dense(faint, WIDTH).unwrap(), target(Loss::Squared)).unwrap();
    for (solver, alpha) in [(Solver::Gd, 0.0), (Solver::Saga, 0.0), (Solver::Svrg, 1e-16)] {
        let mut settings = changed!(settings(Loss::Squared, solver), alpha = alpha.into());
        (settings.options.max_iter, settings.options.tol) = (Some(300), Some(1e-4));
        assert_ne!(settings.fit(&data).unwrap().1.status, Status::Converged, "{solver}");
    }
}

#[test]
fn checks_are_a_small_part_of_a_long_run() {
    let mut settings = changed!(settings(Loss::Logistic, Solver::Sgd), alpha = 1e-6.into());
    (settings.options.max_iter, settings.options.tol) = (Some(400), Some(1e-8));
    let report = settings.fit(&dataset(Loss::Logistic, true)).unwrap().1;
    assert!(report.history.len() == 400 && report.passes < 450.0, "{} passes", report.passes);
}

#[test]
fn solvers_with_no_proximal_form_refuse_l1_by_name() {
    for solver in [Solver::Sgd, Solver::Sag] {
        let settings = changed!(settings(Loss::Squared, solver), l1_ratio = 0.5);
        let message = settings.fit(&dataset(Loss::Squared, false)).unwrap_err().to_string();
        assert!(message.starts_with("l1_ratio") && message.contains(&format!("'{solver}'")), "{message}");
    }
}

#[derive(Default)]
struct Shelf(Mutex<Vec<Vec<u8>>>);

impl Store for Shelf {
    fn append(&self, bytes: &[u8]) -> Result<usize> {
        let mut batches = self.0.lock().unwrap();
        batches.push(bytes.to_vec());
        Ok(batches.len() - 1)
    }

    fn read(&self, index: usize, bytes: &mut Vec<u8>) -> Result<()> {
        bytes.clone_from(&self.0.lock().unwrap()[index]);
        Ok(())
    }
}

#[test]
fn only_full_gradient_solvers_take_stored_rows() {
    let (shelf, data) = (Shelf::default(), dataset(Loss::Squared, false));
    let mut spool = Spool::new(&shelf, 0);
    spool.push(data.clone()).unwrap();
    let fit = |solver| settings(Loss::Squared, solver).fit_with((&spool).into(), Run::default());
    let optimum = settings(Loss::Squared, Solver::Newton).fit(&data).unwrap().1.objective;
    assert!((fit(Solver::Nesterov).unwrap().1.objective - optimum).abs() < 1e-8);
    assert!(fit(Solver::Saga).unwrap_err().to_string().contains("'saga' draws single rows"));
}

#[test]
fn whitened_features_respect_the_memory_limit() {
    let x: Vec<f64> = (0..8000).map(|index| uniform(5, index)).collect();
    let y: Vec<f64> = x.chunks(4).map(|row| row[0] * row[1]).collect();
    let data = Dataset::new(Table::dense(x, 4).unwrap(), Target::numbers(y)).unwrap();
    let mut settings = changed!(KernelSettings::default(), alpha = 1e-2.into(), n_centers = Some(50));
    (settings.options.memory_limit, settings.solver) = (Some(720_000), Solver::Nesterov);
    assert_eq!(settings.fit(&data).unwrap().1.status, Status::Converged);
    settings.solver = Solver::Svrg;
    assert!(matches!(settings.fit(&data), Err(Error::Memory(message)) if message.to_string().contains("whitened")));
}

#[test]
fn the_observer_hears_each_epoch_and_can_cancel() {
    for solver in SOLVERS {
        let mut epochs = 0;
        let mut observer = |event: Event<'_>| {
            epochs += usize::from(matches!(event, Event::Step(_)));
            if epochs == 3 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let (data, run) = (dataset(Loss::Logistic, false), changed!(Run::default(), observer = Some(&mut observer)));
        assert_eq!(settings(Loss::Logistic, solver).fit_with((&data).into(), run).unwrap_err(), Error::Cancelled);
    }
}

#[test]
fn the_seed_fixes_the_bits() {
    let fit = |seed| {
        let mut settings = settings(Loss::Logistic, Solver::Saga);
        settings.options.seed = seed;
        settings.fit(&dataset(Loss::Logistic, true)).unwrap().0.coefficients()
    };
    assert_eq!(fit(1), fit(1));
    assert_ne!(fit(1), fit(2));
}
