//! The fast paths against their naive twins.

use osculate_numerics::random::uniform;

use super::lazy::Stepper;
use super::sampler::Sampler;
use crate::design::{Features, Rows};

#[test]
fn steps_put_off_equal_steps_taken_one_by_one() {
    for case in 0..2000 {
        let pick = |stream| uniform(stream, case);
        let ridge = [0.0, 1e-12, 0.3][case as usize % 3];
        let lasso = [0.0, 0.5][case as usize % 2];
        let start = if pick(1) < 0.2 { 0.0 } else { 4.0 * pick(2) - 2.0 };
        let slope = 3.0 * pick(3) - 1.5;
        let steps = (60.0 * pick(4)) as usize;
        let mut value = start;
        let mut sum = 0.0;
        for _ in 0..steps {
            let moved: f64 = value - 0.1 * slope;
            value = moved.signum() * (moved.abs() - 0.1 * lasso).max(0.0) / (1.0 + 0.1 * ridge);
            sum += value;
        }
        let lazy = Stepper::new(0.1, ridge, lasso, 60).repeated(start, slope, steps);
        assert!((lazy.0 - value).abs() < 1e-12 && (lazy.1 - sum).abs() < 1e-10, "case {case}");
        assert_eq!(lazy.0 == 0.0, value == 0.0, "case {case}");
    }
}

#[test]
fn boosted_draws_are_unbiased() {
    let weights = [1.0, 0.0, 5.0, 2.0];
    let stiffness = [1.0, f64::NAN, 0.1, 40.0];
    let features = Features { rows: 4, ..Features::default() };
    let rows = Rows { features, targets: vec![0.0; 4].into(), weights: weights[..].into(), ..Rows::default() };
    let sampler = Sampler::new(&rows, |row| stiffness[row]);
    let mut means = [0.0; 4];
    for draw in (0..100_000).map(|index| sampler.draw(&rows, 7, index)) {
        means[draw.row] += draw.boost / 1e5;
    }
    assert!(means.iter().zip(weights).all(|(mean, weight)| (mean - weight / 8.0).abs() <= 0.03 * mean), "{means:?}");
    assert!(sampler.smoothness <= 2.0 * (1.0 + 0.5 + 80.0) / 8.0);
}
