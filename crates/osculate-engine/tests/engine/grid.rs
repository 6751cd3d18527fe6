//! Penalised fits on a grid, against a plain dense solver that builds its own design matrix.

use std::sync::Arc;

use osculate_engine::Status;
use osculate_engine::design::{Axis, HessianBlock, Margin, SplineBasis, TensorBasis, View};
use osculate_engine::loss::Family;
use osculate_engine::newton::{Control, Found, State};
use osculate_engine::objective::Objective;
use osculate_engine::pass::Describe;
use osculate_engine::penalty::{Penalty, Prior};
use osculate_engine::solve::Problem;
use osculate_numerics::random::uniform;
use osculate_numerics::simd::vector::dot;
use osculate_numerics::testing::{assert_close, noise};
use osculate_numerics::work::Work;

use crate::support::objective;

const ROWS: usize = 400;
/// Of each of two positions, and the functions of each.
const KNOTS: usize = 7;
const FUNCTIONS: usize = 4;
/// A plain slope, a curve of each position, their surface and the intercept.
const SIZE: usize = 1 + 2 * FUNCTIONS + FUNCTIONS * FUNCTIONS + 1;
const ALPHA: f64 = 1.0 / ROWS as f64;
const FAMILIES: [Family; 3] = [Family::Squared, Family::Logistic, Family::Poisson];

struct Case {
    family: Family,
    /// Two positions and a number, for each row.
    cells: Vec<f64>,
    targets: Vec<f64>,
    functions: Vec<f64>,
    /// Infinite for the slope and the intercept.
    variances: Vec<f64>,
}

impl Case {
    fn new(family: Family, seed: u64) -> Self {
        let cell = |at: usize| uniform(seed, at as u64) * if at % 3 == 2 { 50.0 } else { (KNOTS - 1) as f64 };
        let cells: Vec<f64> = (0..3 * ROWS).map(cell).collect();
        let target = |(row, jitter): (&[f64], f64)| {
            let score = row[0].sin() + 0.2 * row[1] - 0.02 * row[2] + 1.5 * jitter;
            match family {
                Family::Logistic => f64::from(score > 0.0),
                Family::Poisson => score.exp().floor(),
                _ => score,
            }
        };
        let targets = cells.chunks(3).zip(noise(seed + 1, ROWS)).map(target).collect();
        let mut variances: Vec<f64> = noise(seed + 2, SIZE).iter().map(|power| 1e4f64.powf(*power)).collect();
        variances[0] = f64::INFINITY;
        variances[SIZE - 1] = f64::INFINITY;
        Self { family, cells, targets, functions: noise(seed + 3, KNOTS * FUNCTIONS), variances }
    }

    fn basis(&self, is_one_block: bool) -> Arc<SplineBasis> {
        let hats = |feature| Axis::LinearBSpline { feature, points: KNOTS, stretch: 1.0, apart: 0, inset: 0.0 };
        let axes = vec![Axis::Constant, Axis::Slope { feature: 2, shift: 25.0 }, hats(0), hats(1)];
        let one = Margin { nodes: 1, functions: None };
        let curves = Margin { nodes: KNOTS, functions: Some(self.functions[..].into()) };
        let lookup = |outer_axis: Option<usize>, inner_axis: usize| {
            let margin = |axis: Option<usize>| if axis >= Some(2) { curves.clone() } else { one.clone() };
            TensorBasis { outer_axis, inner_axis, outer: margin(outer_axis), inner: margin(Some(inner_axis)) }
        };
        let lookups = vec![lookup(None, 0), lookup(None, 1), lookup(None, 2), lookup(None, 3), lookup(Some(2), 3)];
        let blocks = if is_one_block { vec![vec![0, 1, 2, 3, 4]] } else { vec![vec![0, 1, 2, 3], vec![4]] };
        let blocks = blocks.into_iter().map(|lookups| HessianBlock { lookups, is_diagonal: false }).collect();
        Arc::new(SplineBasis::new(axes, lookups, blocks))
    }

    fn problem(&self, work: &Work<'_>, is_one_block: bool, control: Control) -> Problem<'static> {
        let columns = objective(work, self.cells.clone(), self.targets.clone(), self.family);
        let moments = columns.sweep(work, &View::default(), &Describe { width: 3 }).unwrap();
        let objective = columns.on_grid(self.basis(is_one_block), &moments);
        let prior = |&variance: &f64| if variance.is_finite() { Prior::Variance(variance) } else { Prior::Free };
        let penalty = Penalty::of_priors(objective.layout, ALPHA, self.variances.iter().map(prior));
        let mut problem = Problem::new(work, objective, penalty, control).unwrap();
        problem.control.full_precision = false;
        problem
    }

    fn solve(&self, is_one_block: bool, control: Control) -> Found {
        let work = Work::serial();
        self.problem(&work, is_one_block, control).minimise(&work, None, &mut Vec::new()).unwrap()
    }

    /// A row of the design matrix, by straight lines between the knots.
    fn features(&self, row: &[f64]) -> Vec<f64> {
        let curves = |position: f64| -> Vec<f64> {
            let hat = |knot: usize| (1.0 - (position - knot as f64).abs()).max(0.0);
            self.functions.chunks(KNOTS).map(|values| (0..KNOTS).map(|knot| hat(knot) * values[knot]).sum()).collect()
        };
        let (first, second) = (curves(row[0]), curves(row[1]));
        let surface: Vec<f64> = first.iter().flat_map(|a| second.iter().map(move |b| a * b)).collect();
        [&[row[2] - 25.0], &first[..], &second, &surface, &[1.0]].concat()
    }

    /// F, and beside the rows of its Hessian its gradient.
    fn quadratic(&self, coefficients: &[f64]) -> (f64, Vec<Vec<f64>>) {
        let mut value = 0.0;
        let mut system = vec![vec![0.0; SIZE + 1]; SIZE];
        for (row, &y) in self.cells.chunks(3).zip(&self.targets) {
            let x = self.features(row);
            let t = dot(&x, coefficients);
            let p = 1.0 / (1.0 + (-t).exp());
            let (loss, slope, curvature) = match self.family {
                Family::Logistic => (t.exp().ln_1p() - y * t, p - y, p * (1.0 - p)),
                Family::Poisson => (t.exp() - y * t, t.exp() - y, t.exp()),
                _ => (0.5 * (t - y).powi(2), t - y, 1.0),
            };
            value += loss / ROWS as f64;
            for (line, left) in system.iter_mut().zip(&x) {
                line.iter_mut().zip(&x).for_each(|(entry, right)| *entry += curvature * left * right / ROWS as f64);
                line[SIZE] += slope * left / ROWS as f64;
            }
        }
        for (at, (coefficient, variance)) in coefficients.iter().zip(&self.variances).enumerate() {
            value += 0.5 * ALPHA * coefficient * coefficient / variance;
            system[at][at] += ALPHA / variance;
            system[at][SIZE] += ALPHA * coefficient / variance;
        }
        (value, system)
    }

    /// By half steps and then whole steps of Newton's method, with Gauss-Jordan elimination.
    fn optimum(&self) -> f64 {
        let mut coefficients = vec![0.0; SIZE];
        for step in 0..16 {
            let mut system = self.quadratic(&coefficients).1;
            for pivot in 0..SIZE {
                let line: Vec<f64> = system[pivot].iter().map(|entry| entry / system[pivot][pivot]).collect();
                for other in &mut system {
                    let factor = other[pivot];
                    other.iter_mut().zip(&line).for_each(|(entry, by)| *entry -= factor * by);
                }
                system[pivot] = line;
            }
            let length = if step < 8 { 0.5 } else { 1.0 };
            coefficients.iter_mut().zip(&system).for_each(|(coefficient, line)| *coefficient -= length * line[SIZE]);
        }
        self.quadratic(&coefficients).0
    }
}

#[test]
fn the_gradient_and_the_hessian_are_those_of_the_dense_design() {
    for family in FAMILIES {
        let (work, case) = (Work::serial(), Case::new(family, 1));
        let problem = case.problem(&work, true, Control::default());
        let at: Vec<f64> = noise(5, SIZE).iter().map(|value| 0.05 * value).collect();
        let (value, system) = case.quadratic(&at);
        let mut newton = problem.newton(&work, None).unwrap();
        newton.resume(State::at(at)).unwrap();
        assert_close(&[newton.point.value + problem.control.saturated], &[value], 1e-12);
        assert_close(&newton.point.gradient, &system.iter().map(|line| line[SIZE]).collect::<Vec<_>>(), 1e-12);

        let direction = noise(6, SIZE);
        let expected: Vec<f64> = system.iter().map(|line| dot(&direction, line)).collect();
        assert_close(&newton.hessian_product(&direction).unwrap(), &expected, 1e-11);
        let stored = newton.point.hessian.as_ref().unwrap().whole_product(&direction).unwrap();
        assert_close(
            &stored,
            &problem.objective.hessian_product(&work, &newton.point, 0.0, &direction).unwrap(),
            1e-11,
        );
    }
}

#[test]
fn both_solvers_prove_the_optimum_of_the_dense_solver() {
    for (family, seed) in FAMILIES.into_iter().flat_map(|family| [(family, 10), (family, 20)]) {
        let case = Case::new(family, seed);
        let optimum = case.optimum();
        for (is_one_block, follows_path) in [(true, false), (false, false), (false, true)] {
            let Found { point, termination, .. } =
                case.solve(is_one_block, Control { follows_path, ..Control::default() });
            let gap = case.quadratic(&point.coefficients).0 - optimum;
            assert!(termination.status == Status::Converged && termination.certified, "{family:?}: {termination:?}");
            assert!(gap <= termination.gap + 1e-15 && termination.gap < 1e-8, "{family:?}: {gap:e}, {termination:?}");
        }
    }
}

#[test]
fn a_certified_gap_is_never_below_the_truth() {
    let mut close = 0;
    for seed in 0..30 {
        let case = Case::new(FAMILIES[seed % 3], 100 + 10 * seed as u64);
        let optimum = case.optimum();
        for tol in [1e-1, 1e-3, 1e-5] {
            let Found { point, termination, .. } = case.solve(seed % 2 == 0, Control { tol, ..Control::default() });
            let gap = case.quadratic(&point.coefficients).0 - optimum;
            assert!(!termination.certified || gap <= termination.gap + 1e-15, "seed {seed}: {gap:e}, {termination:?}");
            close += usize::from(termination.certified && gap > 1e-12 && termination.gap < 10.0 * gap);
        }
    }
    assert!(close >= 30, "only {close} bounds were close");
}
