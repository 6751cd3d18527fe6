//! The theory, shown by counts.

use osculate_engine::Status;
use osculate_engine::loss::Family;
use osculate_engine::newton::{Accuracy, Control, Newton, STEP_ERROR};
use osculate_engine::objective::Point;
use osculate_engine::precondition::{Planner, Preconditioner};
use osculate_engine::solve::Problem;
use osculate_numerics::simd::vector::{add_scaled, dot};
use osculate_numerics::testing::{assert_close, noise};
use osculate_numerics::work::Work;

use crate::support::{objective, ridge};

const WIDTH: usize = 12;

/// Columns of scales 1 to 1e-4 that all matter, and classes that overlap.
fn with_problem(rows: usize, preconditioner: Preconditioner, test: impl FnOnce(&Work<'_>, &Problem<'_>)) {
    let (plain, truth) = (noise(1, rows * WIDTH), noise(2, WIDTH));
    let labels = plain.chunks(WIDTH).zip(noise(3, rows)).map(|(row, jitter)| dot(row, &truth) + 2.0 * jitter > 0.0);
    let scaled = plain.iter().enumerate().map(|(at, x)| x * 1e-4f64.powf((at % WIDTH) as f64 / 11.0)).collect();
    let work = Work::serial();
    let objective = objective(&work, scaled, labels.map(f64::from).collect(), Family::Logistic);
    test(&work, &ridge(&work, objective, 1e-9, Control { preconditioner, ..Control::default() }));
}

fn optimum(work: &Work<'_>, problem: &Problem<'_>) -> Point {
    let mut newton = problem.newton(work, None).unwrap();
    newton.control.tol = 1e-14;
    newton.solve(&problem.penalty).unwrap();
    newton.point
}

/// Moves the solver, and returns the Newton step there.
fn newton_step(newton: &mut Newton<'_, '_>, at: Vec<f64>) -> Vec<f64> {
    let penalty = newton.penalty.clone();
    newton.move_to(at, &penalty).unwrap();
    let mut step: Vec<f64> = newton.point.gradient.iter().map(|slope| -slope).collect();
    newton.hessian(&penalty).unwrap().solve(&mut step);
    step
}

fn hessian_norm(newton: &Newton<'_, '_>, vector: &[f64]) -> f64 {
    dot(vector, &newton.hessian_product(vector).unwrap()).sqrt()
}

#[test]
fn spoiled_steps_still_halve_the_excess() {
    with_problem(800, Preconditioner::Exact, |work, problem| {
        let (best, mut newton) = (optimum(work, problem), problem.newton(work, None).unwrap());
        let mut at: Vec<f64> = best.coefficients.iter().map(|value| 0.95 * value).collect();
        let mut last = f64::INFINITY;
        for seed in 0..7 {
            let (step, error) = (newton_step(&mut newton, at.clone()), noise(10 + seed, WIDTH + 1));
            let excess = newton.point.value - best.value;
            assert!(excess <= last / 2.0, "{excess} after {last}");
            last = excess;
            add_scaled(&mut at, 1.0, &step);
            add_scaled(&mut at, STEP_ERROR * hessian_norm(&newton, &step) / hessian_norm(&newton, &error), &error);
        }
    });
}

#[test]
fn a_start_from_which_plain_newton_diverges_converges() {
    with_problem(800, Preconditioner::Exact, |work, problem| {
        let (best, mut plain) = (optimum(work, problem), problem.newton(work, None).unwrap());
        let start: Vec<f64> = best.coefficients.iter().map(|value| -8.0 * value).collect();
        let mut at = start.clone();
        for _ in 0..20 {
            let step = newton_step(&mut plain, at.clone());
            add_scaled(&mut at, 1.0, &step);
        }
        assert!(!(plain.point.value < 100.0 * best.value));
        let mut newton =
            Newton::new(work, &problem.objective, &problem.penalty, problem.control, start, false).unwrap();
        assert_eq!(newton.solve(&problem.penalty).unwrap().status, Status::Converged);
        assert_close(&newton.point.coefficients, &best.coefficients, 1e-8);
    });
}

#[test]
fn conjugate_gradients_reach_the_accuracy_that_the_theory_needs() {
    for preconditioner in [Preconditioner::Sample, Preconditioner::Diagonal] {
        with_problem(5000, preconditioner, |work, problem| {
            let mut newton = problem.newton(work, None).unwrap();
            let exact = newton_step(&mut newton, problem.null.coefficients.clone());
            let downhill = newton.point.gradient.iter().map(|slope| -slope).collect();
            newton.move_to(problem.null.coefficients.clone(), &problem.penalty).unwrap();
            let mut error = newton.solve_systems(vec![downhill], Accuracy::Step).unwrap().concat();
            add_scaled(&mut error, -1.0, &exact);
            assert!(hessian_norm(&newton, &error) <= STEP_ERROR * hessian_norm(&newton, &exact));
        });
    }
}

fn softmax(work: &Work<'_>, width: usize) -> Problem<'static> {
    let classes = (0..2000).map(|row| f64::from(row % 10)).collect();
    ridge(
        work,
        objective(work, noise(1, 2000 * width), classes, Family::Softmax { classes: 10 }),
        1e-3,
        Control::default(),
    )
}

#[test]
fn the_planner_moves_to_a_stronger_form_once_iterations_have_cost_as_much() {
    let work = Work::serial();
    let mut planner = Planner::new(&work, &softmax(&work, 150).objective, Preconditioner::Auto, 0).unwrap();
    planner.reconsider(1);
    assert!(!planner.is_close());
    (0..2).for_each(|_| planner.reconsider(1_000_000));
    assert!(planner.is_close());
}

#[test]
fn balancing_the_classes_keeps_the_point_true() {
    let work = Work::serial();
    let problem = softmax(&work, 3);
    let control = Control { max_steps: 1, ..problem.control };
    let mut newton = Newton::new(&work, &problem.objective, &problem.penalty, control, noise(2, 40), false).unwrap();
    newton.solve(&problem.penalty).unwrap();
    assert!(newton.point.coefficients.chunks(10).all(|row| row.iter().sum::<f64>().abs() < 1e-14));
    let fresh = problem.penalised(&work, &problem.objective, newton.point.coefficients.clone()).unwrap();
    assert_close(&newton.point.gradient, &fresh.gradient, 1e-12);
    assert_close(&[newton.point.value], &[fresh.value], 1e-12);
}
