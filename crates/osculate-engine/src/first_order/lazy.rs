//! Proximal steps, and many of them at once.
//!
//! A variable whose column a row lacks still moves: by the penalty, and by the drift, which is constant until a row
//! has that column. Those moves are put off until the variable is next needed, and then made in closed form.

use crate::penalty::shrink;

pub(super) struct Stepper {
    pub step: f64,
    /// The proximal map is `decay * shrink(value, threshold)`.
    pub decay: f64,
    pub threshold: f64,
    /// For k steps: decay^k, its sum over 1..=k, and the sum of those sums.
    powers: Vec<[f64; 3]>,
}

impl Stepper {
    /// It can catch up on at most `span` steps.
    pub fn new(step: f64, ridge: f64, lasso: f64, span: usize) -> Self {
        let decay = (1.0 + step * ridge).recip();
        let next = |&[power, sum, sums]: &[f64; 3]| {
            // The floor keeps products clear of slow subnormal numbers.
            let power = if power > 1e-100 { power * decay } else { 0.0 };
            Some([power, sum + power, sums + sum + power])
        };
        let powers = std::iter::successors(Some([1.0, 0.0, 0.0]), next).take(span + 1).collect();
        Self { step, decay, threshold: step * lasso, powers }
    }

    #[inline(always)]
    pub fn once(&self, value: f64, slope: f64) -> f64 {
        let moved = value - self.step * slope;
        self.decay * if self.threshold > 0.0 { shrink(moved, self.threshold) } else { moved }
    }

    /// The value after `steps` steps against `slope`, and the sum of the values after each.
    #[inline(always)]
    pub fn repeated(&self, value: f64, slope: f64, steps: usize) -> (f64, f64) {
        if self.threshold > 0.0 {
            return self.across_zero(value, slope, steps);
        }
        self.linear(value, self.step * slope, steps)
    }

    #[inline(always)]
    fn linear(&self, value: f64, pull: f64, steps: usize) -> (f64, f64) {
        let [power, sum, sums] = self.powers[steps];
        (power * value - sum * pull, sum * value - sums * pull)
    }

    /// The path is monotone, and linear on each side of zero, where it may also come to rest.
    fn across_zero(&self, mut value: f64, slope: f64, mut steps: usize) -> (f64, f64) {
        let pull = self.step * slope;
        let mut total = 0.0;
        while steps > 0 && (value != 0.0 || pull.abs() > self.threshold) {
            let side = if value == 0.0 { -pull.signum() } else { value.signum() };
            let pull = pull + side * self.threshold;
            let stays = |&[power, sum, _]: &[f64; 3]| side * (power * value - sum * pull) > 0.0;
            let run = if stays(&self.powers[steps]) { steps } else { self.powers[1..=steps].partition_point(stays) };
            let (reached, sum) = self.linear(value, pull, run);
            value = reached;
            total += sum;
            steps -= run;
            if steps > 0 {
                value = self.once(value, slope);
                total += value;
                steps -= 1;
            }
        }
        (value, total)
    }
}
