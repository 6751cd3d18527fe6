//! Each solver ends where Newton does.

use osculate::{Column, KernelSettings, Report, Run, Status};

use super::*;

const LOSSES: [Loss; 7] = [
    Loss::Squared,
    Loss::LogCosh { scale: 1.0 },
    Loss::Poisson,
    Loss::Gamma,
    Loss::Tweedie { power: 1.5 },
    Loss::Logistic,
    Loss::Softmax,
];

fn assert_optimal(report: &Report, newton: &Report, null: f64, tol: f64, case: &str) {
    let gap = report.objective - newton.objective;
    assert_eq!((report.status, report.newton_steps), (Status::Converged, 0), "{case}: {:?}", report.message);
    assert!(gap.abs() <= tol * (null - newton.objective), "{case}: a gap of {gap:e}");
    assert!(!report.certified || gap <= report.gap + 1e-14, "{case}: {gap:e} is above the bound {:e}", report.gap);
}

/// Fits with each solver in turn, and returns the reports.
fn assert_all_agree(base: &LinearSettings, data: &Dataset<'_>, solvers: &[Solver], case: &str) -> Vec<Report> {
    let newton = changed!(base.clone(), solver = Solver::Newton).fit(data).unwrap().1;
    let featureless = changed!(base.clone(), solver = Solver::Newton, alpha = 1e30.into(), l1_ratio = 0.0);
    let null = featureless.fit(data).unwrap().1.objective;
    let fit = |&solver: &Solver| {
        let mut settings = changed!(base.clone(), solver = solver);
        settings.options.tol = Some(if solver == Solver::Sgd { 1e-3 } else { 1e-8 });
        settings.options.max_iter = Some(5000);
        let report = settings.fit(data).unwrap().1;
        assert_optimal(&report, &newton, null, settings.options.tol.unwrap(), &format!("{solver}, {case}"));
        report
    };
    solvers.iter().map(fit).collect()
}

#[test]
fn every_solver_proves_the_optimum_of_every_loss_dense_and_sparse() {
    for loss in LOSSES {
        for sparse in [false, true] {
            let case = format!("{loss}, sparse: {sparse}");
            let reports = assert_all_agree(&settings(loss, Solver::Newton), &dataset(loss, sparse), &SOLVERS, &case);
            assert!(reports.iter().all(|report| report.certified), "{case}");
        }
    }
}

#[test]
fn weights_offsets_and_no_intercept() {
    let weights: Vec<f64> = (0..ROWS).map(|row| [0.0, 0.2, 1.0, 9.0][row % 4]).collect();
    let offsets: Vec<f64> = (0..ROWS as u64).map(|row| uniform(4, row) - 0.5).collect();
    for (loss, sparse, fit_intercept) in [(Loss::Poisson, true, true), (Loss::Logistic, false, false)] {
        let data = dataset(loss, sparse).with_weights(&weights[..]).unwrap().with_offsets(&offsets[..]).unwrap();
        let mut settings = settings(loss, Solver::Newton);
        settings.options.fit_intercept = fit_intercept;
        assert_all_agree(&settings, &data, &SOLVERS, loss.name());
    }
}

#[test]
fn a_standardised_table_of_wild_numbers_and_categories_is_easy() {
    let cells = cells();
    let column = |at: usize| cells.iter().skip(at).step_by(WIDTH);
    let table = Table::from_columns(vec![
        Column::numbers("huge", column(0).map(|cell| 1e9 + 1e4 * cell).collect::<Vec<_>>()),
        Column::numbers("tiny", column(1).map(|cell| 1e-6 * cell).collect::<Vec<_>>()),
        Column::categories("sign", column(2).map(|&cell| if cell > 0.0 { "plus" } else { "other" })),
    ]);
    let data = Dataset::new(table.unwrap(), target(Loss::Softmax)).unwrap();
    let settings = changed!(settings(Loss::Softmax, Solver::Newton), standardize = true);
    let reports = assert_all_agree(&settings, &data, &SOLVERS, "a table");
    assert!(reports[4].history.len() < 100, "SAGA took {} epochs", reports[4].history.len());
}

#[test]
fn sparse_columns_are_standardised_too() {
    let scaled: Vec<f64> =
        cells().iter().enumerate().map(|(at, cell)| cell * 10f64.powi((at % WIDTH) as i32)).collect();
    let data = Dataset::new(sparse_table(&scaled), target(Loss::Logistic)).unwrap();
    let settings = changed!(settings(Loss::Logistic, Solver::Newton), standardize = true);
    assert_all_agree(&settings, &data, &SOLVERS, "scaled sparse columns");
}

#[test]
fn counts_that_span_four_decades_do_not_overflow() {
    let counts: Vec<f64> = cells().chunks(WIDTH).map(|row| (2.0 * row[0] + row[1]).exp().round()).collect();
    let data = Dataset::new(Table::dense(cells(), WIDTH).unwrap(), Target::numbers(counts)).unwrap();
    let settings = changed!(settings(Loss::Poisson, Solver::Newton), alpha = 0.3.into());
    assert_all_agree(&settings, &data, &SOLVERS, "large counts");
}

#[test]
fn no_penalty() {
    let settings = changed!(settings(Loss::Gamma, Solver::Newton), alpha = 0.0.into());
    assert_all_agree(&settings, &dataset(Loss::Gamma, false), &SOLVERS, "no penalty");
}

#[test]
fn proximal_solvers_find_the_zeros_of_newton() {
    let proximal = [Solver::Gd, Solver::Nesterov, Solver::Saga, Solver::Svrg, Solver::Katyusha];
    for (loss, sparse, l1_ratio) in
        [(Loss::Squared, false, 1.0), (Loss::Logistic, true, 1.0), (Loss::Softmax, true, 0.5)]
    {
        let (data, base) = (dataset(loss, sparse), settings(loss, Solver::Newton));
        let base = changed!(base, alpha = 0.03.into(), l1_ratio = l1_ratio);
        assert_all_agree(&base, &data, &proximal, loss.name());
        let zeros = |solver| -> Vec<bool> {
            let model = changed!(base.clone(), solver = solver).fit(&data).unwrap().0;
            model.coefficients().iter().map(|&coefficient| coefficient == 0.0).collect()
        };
        let expected = zeros(Solver::Newton);
        assert!(expected.contains(&true) && expected.contains(&false));
        proximal.into_iter().for_each(|solver| assert_eq!(zeros(solver), expected, "{solver}, {loss}"));
    }
}

#[test]
fn kernel_models() {
    let data = dataset(Loss::Logistic, false);
    let fit = |solver, alpha: f64, tol| {
        let mut settings =
            changed!(KernelSettings::default(), loss = Loss::Logistic, solver = solver, alpha = alpha.into());
        (settings.n_centers, settings.options.tol) = (Some(30), Some(tol));
        settings.fit(&data).unwrap().1
    };
    let (newton, null) = (fit(Solver::Newton, 3e-3, 1e-10), fit(Solver::Newton, 1e30, 1e-10).objective);
    for solver in SOLVERS {
        let tol = if solver == Solver::Sgd { 1e-2 } else { 1e-7 };
        assert_optimal(&fit(solver, 3e-3, tol), &newton, null, tol, solver.name());
    }
}

#[test]
fn one_column_matches_the_closed_form_of_ridge() {
    // The mean of x is 10, its variance 2 and its covariance with y 3, so the slope is 3 / (2 + alpha).
    let table = Table::dense(vec![8.0, 9.0, 10.0, 11.0, 12.0], 1).unwrap();
    let data = Dataset::new(table, Target::numbers(vec![1.0, 2.0, 4.0, 5.0, 7.0])).unwrap();
    for solver in SOLVERS.into_iter().filter(|&solver| solver != Solver::Sgd) {
        let model = changed!(settings(Loss::Squared, solver), alpha = 1.0.into()).fit(&data).unwrap().0;
        assert!((model.coefficients()[0] - 1.0).abs() < 1e-3 && (model.intercepts()[0] + 6.2).abs() < 1e-2, "{solver}");
    }
}

#[test]
fn a_warm_start_at_the_optimum_needs_no_epoch() {
    let data = dataset(Loss::Logistic, false);
    let model = settings(Loss::Logistic, Solver::Newton).fit(&data).unwrap().0;
    let run = changed!(Run::default(), warm_start = Some(&model));
    let report = settings(Loss::Logistic, Solver::Saga).fit_with((&data).into(), run).unwrap().1;
    assert_eq!((report.status, report.history.len()), (Status::Converged, 0));
}

#[test]
fn a_sparse_matrix_follows_the_path_of_its_dense_copy() {
    // Enough rows that variables are settled in the middle of an epoch.
    let cells = cells().repeat(6);
    let y: Vec<f64> = cells.chunks(WIDTH).map(|row| row[0] - row[1]).collect();
    for (solver, l1_ratio) in [(Solver::Sgd, 0.0), (Solver::Saga, 0.7), (Solver::Svrg, 1.0), (Solver::Katyusha, 0.7)] {
        let mut settings = changed!(settings(Loss::LogCosh { scale: 1.0 }, solver), l1_ratio = l1_ratio);
        (settings.options.fit_intercept, settings.options.max_iter) = (false, Some(1));
        let [dense, sparse] = [Table::dense(&cells, WIDTH).unwrap(), sparse_table(&cells)].map(|table| {
            settings.fit(&Dataset::new(table, Target::numbers(&y[..])).unwrap()).unwrap().0.coefficients()
        });
        assert!(dense[0] > 0.5 && dense.iter().zip(sparse).all(|(a, b)| (a - b).abs() < 1e-9), "{solver}");
    }
}
