//! A learned activation, and a neuron's two losses for it.

use serde::{Deserialize, Serialize};

use super::{Activation, Derivatives, Dispersion, MeanFunction, RowLoss};

pub const MOST_KNOTS: usize = 48;

/// A line through some points that never falls. Beyond its ends it goes straight on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "Vec<(f64, f64)>", try_from = "Vec<(f64, f64)>")]
pub struct Curve {
    count: usize,
    knots: [f64; MOST_KNOTS],
    values: [f64; MOST_KNOTS],
}

impl TryFrom<Vec<(f64, f64)>> for Curve {
    type Error = &'static str;

    fn try_from(points: Vec<(f64, f64)>) -> Result<Self, Self::Error> {
        let rises = |pair: &[(f64, f64)]| {
            let (run, rise) = (pair[1].0 - pair[0].0, pair[1].1 - pair[0].1);
            run > 0.0 && rise >= 0.0 && run.is_finite() && (rise / run).is_finite()
        };
        if !(2..=MOST_KNOTS).contains(&points.len()) || !points.windows(2).all(rises) {
            return Err("the points of the activation do not make a rising line");
        }
        let mut curve = Self { count: points.len(), knots: [0.0; MOST_KNOTS], values: [0.0; MOST_KNOTS] };
        points.into_iter().enumerate().for_each(|(at, point)| (curve.knots[at], curve.values[at]) = point);
        Ok(curve)
    }
}

impl From<Curve> for Vec<(f64, f64)> {
    fn from(curve: Curve) -> Self {
        curve.points().collect()
    }
}

/// The segment between rising `knots` that holds `score`. The first and the last have no outer end.
#[inline]
pub fn segment(knots: &[f64], score: f64) -> usize {
    knots[1..knots.len() - 1].partition_point(|&knot| knot <= score)
}

impl Curve {
    pub const IDENTITY: Self = {
        let mut points = [0.0; MOST_KNOTS];
        points[1] = 1.0;
        Self { count: 2, knots: points, values: points }
    };

    /// Each knot with its value.
    pub fn points(&self) -> impl Iterator<Item = (f64, f64)> + '_ {
        (0..self.count).map(|at| (self.knots[at], self.values[at]))
    }

    fn slope(&self, segment: usize) -> f64 {
        (self.values[segment + 1] - self.values[segment]) / (self.knots[segment + 1] - self.knots[segment])
    }

    /// The value and the slope at `score`.
    pub fn at(&self, score: f64) -> (f64, f64) {
        let at = segment(&self.knots[..self.count], score);
        let slope = self.slope(at);
        (self.values[at] + if slope == 0.0 { 0.0 } else { slope * (score - self.knots[at]) }, slope)
    }

    /// A score between the end knots at which it is nearest to `value`.
    fn inverse(&self, value: f64) -> f64 {
        let at = segment(&self.values[..self.count], value);
        let run = (value - self.values[at]) / self.slope(at);
        (self.knots[at] + run.max(0.0)).min(self.knots[at + 1])
    }
}

/// What a neuron does with large labels.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Labels {
    /// They are cut at this size.
    pub clip: f64,
    /// Beyond this size, their rows are ignored.
    #[serde(rename = "wild")]
    pub outlier: f64,
}

impl Labels {
    #[inline]
    pub fn of(self, target: f64) -> Option<f64> {
        (target.abs() <= self.outlier).then(|| target.min(self.clip).max(-self.clip))
    }
}

/// Half the squared error with Gauss-Newton curvature, or else the paper's surrogate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Learned {
    pub curve: Curve,
    pub labels: Labels,
    pub is_surrogate: bool,
}

impl RowLoss for Learned {
    fn fill(&self, targets: &[f64], scores: &[f64], terms: &mut Derivatives) {
        let Curve { count, knots, values } = &self.curve;
        let slopes: [f64; MOST_KNOTS] =
            std::array::from_fn(|at| if at + 1 < *count { self.curve.slope(at) } else { 0.0 });
        // The integral of the curve less its first value, up to each knot.
        let mut areas = [0.0; MOST_KNOTS];
        for at in 1..*count {
            let height = (values[at - 1] - values[0] + (values[at] - values[0])) / 2.0;
            areas[at] = areas[at - 1] + height * (knots[at] - knots[at - 1]);
        }
        for (row, (&target, &score)) in targets.iter().zip(scores).enumerate() {
            let at = segment(&knots[..*count], score);
            let run = score - knots[at];
            let slope = slopes[at];
            let residual = |label: f64| values[at] - label + slope * run;
            (terms.value[row], terms.slope[row], terms.curvature[row]) = match self.labels.of(target) {
                None => (0.0, 0.0, 0.0),
                Some(label) if self.is_surrogate => {
                    let area = areas[at] + run * (values[at] - values[0] + slope * run / 2.0);
                    (area + (values[0] - label) * (score - knots[0]), residual(label), slope)
                }
                Some(label) => (residual(label).powi(2) / 2.0, residual(label) * slope, slope * slope),
            };
        }
    }

    fn concordance(&self) -> Option<f64> {
        None
    }

    fn mean_function(&self) -> MeanFunction {
        MeanFunction::Activation(Activation::Learned)
    }

    fn dispersion(&self) -> Dispersion {
        Dispersion::Pearson
    }

    fn saturated(&self, target: f64) -> f64 {
        let Some(label) = self.labels.of(target).filter(|_| self.is_surrogate) else { return 0.0 };
        let Curve { knots, values, .. } = &self.curve;
        let best = self.curve.inverse(label);
        let last = segment(&knots[..self.curve.count], best);
        let area = |from: f64, to: f64, run: f64| (from - label + (to - label)) / 2.0 * run;
        let whole = (0..last).map(|at| area(values[at], values[at + 1], knots[at + 1] - knots[at]));
        whole.sum::<f64>() + area(values[last], self.curve.at(best).0, best - knots[last])
    }

    fn is_excess(&self) -> bool {
        !self.is_surrogate
    }

    fn damp(&self, _: &[f64], damping: f64, terms: &mut Derivatives) {
        terms.curvature.iter_mut().for_each(|curvature| *curvature = curvature.max(damping / 2.0));
    }
}
