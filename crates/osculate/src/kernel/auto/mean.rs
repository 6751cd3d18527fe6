//! The additive part of the score: the pilot's shapes, each times a share that is learned.

use osculate_engine::design::Places;
use osculate_numerics::simd::vector::{add_scaled, dot};

use super::adam::AdamParameter;
use super::coordinate::moments;
use crate::additive::Pilot;

const FIRST_SHARE: f64 = 0.5;
const RATE: f64 = 0.02;
/// The prior standard deviation of a column's share about the common one.
const OWN_PRIOR: f64 = 0.3;

pub(super) struct Mean {
    /// The pilot's fits, with each shape's mean moved into the intercepts.
    pub fits: [Vec<f64>; 3],
    /// The sum of the variances of the shapes.
    pub variance: f64,
    /// The share that all columns have, and then what each has beside that.
    shares: Vec<AdamParameter>,
}

/// The additive scores of a block of rows, as one problem of a single score.
pub(super) struct Scores {
    pub means: Vec<f64>,
    /// For each column, how each row's mean changes with its share.
    slopes: Vec<Vec<f64>>,
}

/// One of a pilot's fits, with each shape's mean moved into the intercepts, and the sum of the variances of the shapes.
pub(super) fn centred(pilot: &Pilot, fit: &[f64]) -> (Vec<f64>, f64) {
    let mut values = fit.to_vec();
    let outputs = pilot.family.outputs();
    let mut variance = 0.0;
    for (lookup, node_weights) in pilot.grid.lookups.iter().zip(&pilot.node_weights).skip(1) {
        for output in 0..outputs {
            let nodes = pilot.grid.span(lookup).map(|node| node * outputs + output);
            let (mean, spread) = moments(&nodes.clone().map(|at| values[at]).collect::<Vec<_>>(), node_weights);
            nodes.for_each(|at| values[at] -= mean);
            values[pilot.grid.lookups[0].start * outputs + output] += mean;
            variance += spread * spread / outputs as f64;
        }
    }
    (values, variance)
}

impl Mean {
    pub fn new(pilot: &Pilot) -> Self {
        let fits = [0, 1, Pilot::OWN].map(|fit| centred(pilot, &pilot.fits[fit]));
        let variance = fits.iter().map(|fit| fit.1).sum::<f64>() / fits.len() as f64;
        let fits = fits.map(|fit| fit.0);
        let mut shares = vec![AdamParameter::default(); pilot.grid.lookups.len()];
        shares[0] = AdamParameter::at(FIRST_SHARE);
        Self { fits, variance, shares }
    }

    /// The intercept is whole.
    pub fn share(&self, lookup: usize) -> f64 {
        if lookup == 0 { 1.0 } else { self.shares[0].value + self.shares[lookup].value }
    }

    /// For a softmax, they are the log-odds of `class` against the others.
    pub fn scores(&self, pilot: &Pilot, fit: usize, places: &Places, class: usize) -> Scores {
        let rows = places.0[0].len();
        let outputs = pilot.family.outputs();
        let mut means = vec![0.0; rows * outputs];
        let mut slopes = Vec::new();
        for (at, lookup) in pilot.grid.lookups.iter().enumerate() {
            let mut part = vec![0.0; rows * outputs];
            pilot.grid.add_scores(lookup, places, &self.fits[fit], outputs, &mut part);
            add_scaled(&mut means, self.share(at), &part);
            slopes.extend((at > 0).then_some(part));
        }
        if outputs > 1 {
            for row in 0..rows {
                let rivals = || (0..outputs).filter(|&other| other != class).map(|other| other * rows + row);
                let top = rivals().map(|at| means[at]).fold(f64::MIN, f64::max);
                let odds: Vec<f64> = rivals().map(|at| (means[at] - top).exp()).collect();
                let total: f64 = odds.iter().sum();
                for part in &mut slopes {
                    let theirs: f64 = rivals().zip(&odds).map(|(at, odds)| odds * part[at]).sum();
                    part[row] = part[class * rows + row] - theirs / total;
                }
                means[row] = means[class * rows + row] - top - total.ln();
            }
            slopes.iter_mut().chain([&mut means]).for_each(|values| values.truncate(rows));
        }
        Scores { means, slopes }
    }

    /// `derivatives` is the gradient by each column's share.
    pub fn gather(&mut self, derivatives: &[f64]) {
        self.shares[0].gradient += derivatives.iter().sum::<f64>();
        self.shares[1..].iter_mut().zip(derivatives).for_each(|(share, derivative)| share.gradient += derivative);
    }

    /// Adds `share` of the gradient of the prior.
    pub fn add_prior(&mut self, share: f64) {
        self.shares[1..].iter_mut().for_each(|own| own.gradient -= share * own.value / OWN_PRIOR.powi(2));
    }

    pub fn parameters(&mut self) -> impl Iterator<Item = (&mut AdamParameter, f64)> {
        self.shares.iter_mut().map(|parameter| (parameter, RATE))
    }

    /// Keeps each share from 0 to 1.
    pub fn clamp(&mut self) {
        let common = self.shares[0].value.clamp(0.0, 1.0);
        self.shares.iter_mut().for_each(|own| own.value = own.value.clamp(-common, 1.0));
        self.shares[1..].iter_mut().for_each(|own| own.value = own.value.min(1.0 - common));
        self.shares[0].value = common;
    }
}

impl Scores {
    pub fn backward(&self, by_means: &[f64]) -> Vec<f64> {
        self.slopes.iter().map(|slopes| dot(slopes, by_means)).collect()
    }
}
