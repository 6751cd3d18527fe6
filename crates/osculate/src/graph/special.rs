//! Functions that some database or runtime lacks, or that would fail a whole query outside their domain. Here they
//! give a missing value instead.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use osculate_engine::link::Arithmetic;

use super::Relation::{AtMost, Below, Equal};
use super::{Binary, Graph, Id, Unary};

/// The step and the points of a midpoint rule for erfc. Its error is about exp(-(pi / step)^2), which is 1e-17.
const ERFC_STEP: f64 = 0.5;
const ERFC_POINTS: usize = 13;
/// Within this of zero, so many terms of its series give e^x - 1 to 1e-13, as the difference does beyond.
const SERIES_RANGE: f64 = 1e-3;
const SERIES_TERMS: u32 = 4;

impl Graph {
    pub fn log(&mut self, of: Id) -> Id {
        let zero = self.constant(0.0);
        let missing = self.missing();
        let positive = self.choose((zero, Below, of), of, missing);
        self.apply(Unary::Log, positive)
    }

    /// The ratio of x to the rounded (1 + x) - 1 gives back the digits that the sum lost.
    pub fn log1p(&mut self, of: Id) -> Id {
        let one = self.constant(1.0);
        let sum = self.with_constant(of, Binary::Add, 1.0);
        let logarithm = self.log(sum);
        let kept = self.with_constant(sum, Binary::Subtract, 1.0);
        let ratio = self.divide(of, kept);
        let corrected = self.times(logarithm, ratio);
        self.choose((sum, Equal, one), of, corrected)
    }

    pub fn sqrt(&mut self, of: Id) -> Id {
        let zero = self.constant(0.0);
        let missing = self.missing();
        let allowed = self.choose((zero, AtMost, of), of, missing);
        self.apply(Unary::Sqrt, allowed)
    }

    fn unless_zero(&mut self, of: Id) -> Id {
        let zero = self.constant(0.0);
        let missing = self.missing();
        if self.as_constant(of).is_some_and(|value| value != 0.0) {
            of
        } else {
            self.choose((of, Equal, zero), missing, of)
        }
    }

    pub fn divide(&mut self, left: Id, right: Id) -> Id {
        let right = self.unless_zero(right);
        self.combine(left, Binary::Divide, right)
    }

    pub fn modulo(&mut self, left: Id, right: Id) -> Id {
        let turns = self.divide(left, right);
        let whole = self.apply(Unary::Floor, turns);
        let taken = self.times(whole, right);
        self.combine(left, Binary::Subtract, taken)
    }

    pub fn power(&mut self, base: Id, exponent: Id) -> Id {
        let zero = self.constant(0.0);
        let missing = self.missing();
        let allowed = match self.as_constant(exponent) {
            Some(power) if power.fract() == 0.0 && power >= 0.0 => base,
            Some(power) if power.fract() == 0.0 => self.unless_zero(base),
            Some(power) => self.choose((zero, if power > 0.0 { AtMost } else { Below }, base), base, missing),
            None => {
                let whole = self.apply(Unary::Floor, exponent);
                let not_zero = self.unless_zero(base);
                let of_negative = self.choose((whole, Equal, exponent), base, missing);
                let of_others = self.choose((exponent, Below, zero), not_zero, base);
                self.choose((base, Below, zero), of_negative, of_others)
            }
        };
        self.combine(allowed, Binary::Power, exponent)
    }

    pub fn least(&mut self, left: Id, right: Id) -> Id {
        self.choose((left, Below, right), left, right)
    }

    pub fn greatest(&mut self, left: Id, right: Id) -> Id {
        self.choose((left, Below, right), right, left)
    }

    /// exp(-|x|), which never overflows.
    fn decay(&mut self, of: Id) -> Id {
        let size = self.apply(Unary::Abs, of);
        let negative = self.line(0.0, -1.0, size);
        self.apply(Unary::Exp, negative)
    }

    /// The sigmoids of -x and of x.
    pub fn sigmoids(&mut self, of: Id) -> [Id; 2] {
        let zero = self.constant(0.0);
        let one = self.constant(1.0);
        let small = self.decay(of);
        let total = self.with_constant(small, Binary::Add, 1.0);
        [(one, small), (small, one)].map(|(below, above)| {
            let part = self.choose((of, Below, zero), below, above);
            self.combine(part, Binary::Divide, total)
        })
    }

    pub fn softplus(&mut self, of: Id) -> Id {
        let zero = self.constant(0.0);
        let small = self.decay(of);
        let ramp = self.greatest(of, zero);
        let rounding = self.log1p(small);
        self.combine(ramp, Binary::Add, rounding)
    }

    /// The standard normal distribution function. For z > 0, erfc z is 2 z / pi times the integral over t > 0 of
    /// exp(-z^2 - t^2) / (z^2 + t^2). The midpoint rule gives that but for the residue at the pole t = iz.
    pub fn normal_cdf(&mut self, of: Id) -> Id {
        let zero = self.constant(0.0);
        let one = self.constant(1.0);
        let size = self.apply(Unary::Abs, of);
        let z = self.line(0.0, FRAC_1_SQRT_2, size);
        let square = self.times(z, z);
        let point = |index: usize| {
            let t = (index as f64 + 0.5) * ERFC_STEP;
            let denominator = self.with_constant(square, Binary::Add, t * t);
            (ERFC_STEP / PI * (-t * t).exp(), self.combine(z, Binary::Divide, denominator))
        };
        let points: Vec<_> = (0..ERFC_POINTS).map(point).collect();
        let rule = self.sum(0.0, points);
        let scale = self.decay(square);
        let phase = self.line(0.0, 2.0 * PI / ERFC_STEP, z);
        let integral = self.times(rule, scale);
        let [residue, _] = self.sigmoids(phase);
        let tail = self.combine(integral, Binary::Add, residue);
        let rest = self.combine(one, Binary::Subtract, tail);
        self.choose((of, Below, zero), tail, rest)
    }
}

impl Arithmetic for Graph {
    fn line(&mut self, constant: f64, slope: f64, of: Id) -> Id {
        self.line(constant, slope, of)
    }

    fn exp(&mut self, of: Id) -> Id {
        self.apply(Unary::Exp, of)
    }

    fn at_most(&mut self, of: Id, bound: f64) -> Id {
        let bound = self.constant(bound);
        self.least(of, bound)
    }

    fn exp_m1(&mut self, of: Id) -> Id {
        let size = self.apply(Unary::Abs, of);
        let small = self.constant(SERIES_RANGE);
        let factor = (2..=SERIES_TERMS).rev().fold(self.constant(1.0), |rest, term| {
            let product = self.times(of, rest);
            self.line(1.0, f64::from(term).recip(), product)
        });
        let series = self.times(of, factor);
        let power = self.apply(Unary::Exp, of);
        let difference = self.line(-1.0, 1.0, power);
        self.choose((size, Below, small), series, difference)
    }

    fn sigmoids(&mut self, of: Id) -> [Id; 2] {
        self.sigmoids(of)
    }

    fn normal_cdf(&mut self, of: Id) -> Id {
        self.normal_cdf(of)
    }
}
