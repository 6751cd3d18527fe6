//! Gives levels that training lacked the mean effect of the training rows. They get coefficients of their own in a
//! wider model, which predicts and is exported as any other is.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use osculate_engine::design::{Axis, Grid};

use super::{Model, PredictionPlan, Predictor};
use crate::encode::{Encoder, Mixture, crossed};

/// The wider plan, whose coefficients are yet to be found, and each of them as a mixture of those that were fitted.
#[derive(Debug)]
pub(crate) struct Widening {
    pub plan: PredictionPlan,
    pub mixtures: Vec<Mixture>,
}

impl Widening {
    /// A kernel sees an unseen level as none of the others, and needs no such thing.
    fn of(plan: &PredictionPlan) -> Option<Self> {
        if plan.predictor.kernel().is_some() {
            return None;
        }
        let (encoding, of_sparse) = plan.encoder.encoding.with_unseen()?;
        let dense = encoding.widths().0;
        let (predictor, mixtures) = match &plan.predictor {
            Predictor::Additive { grid, additive } => {
                let (grid, mixtures) = widened(grid, &of_sparse);
                (Predictor::Additive { grid: grid.into(), additive: additive.clone() }, mixtures)
            }
            _ => {
                let own = |at: usize| vec![(at, 1.0)];
                let sparse = of_sparse.iter().map(|mixture| shifted(mixture, dense));
                (Predictor::Linear, (0..dense).map(own).chain(sparse).chain([own(plan.width())]).collect())
            }
        };
        let encoder = Encoder { encoding: encoding.into(), ..plan.encoder.clone() };
        Some(Self { plan: PredictionPlan::new(encoder, predictor, Vec::new()), mixtures })
    }

    /// From slopes in its own coefficients to slopes in the `count` that were fitted, for one output.
    pub fn pulled_back(&self, slopes: &[f64], count: usize) -> Vec<f64> {
        let mut fitted = vec![0.0; count];
        for (mixture, slope) in self.mixtures.iter().zip(slopes) {
            mixture.iter().for_each(|&(at, share)| fitted[at] += share * slope);
        }
        fitted
    }

    pub fn coefficients(&self, fitted: &[f64]) -> Vec<f64> {
        let outputs = self.plan.outputs();
        let mean = |mixture: &Mixture, output: usize| {
            mixture.iter().map(|(at, share)| share * fitted[at * outputs + output]).sum::<f64>()
        };
        self.mixtures.iter().flat_map(|mixture| (0..outputs).map(move |output| mean(mixture, output))).collect()
    }
}

fn shifted(mixture: &Mixture, by: usize) -> Mixture {
    mixture.iter().map(|&(at, share)| (by + at, share)).collect()
}

/// The grid on the wider features, and each of its nodes as a mixture of the old.
fn widened(grid: &Grid, of_sparse: &[Mixture]) -> (Grid, Vec<Mixture>) {
    let mut axes = grid.axes.clone();
    let mut along: Vec<Vec<Mixture>> = Vec::new();
    for axis in &mut axes {
        let mut mixtures: Vec<Mixture> = (0..axis.nodes()).map(|node| vec![(node, 1.0)]).collect();
        match axis {
            Axis::Levels { features } => {
                let nodes: HashMap<usize, usize> = features.iter().map(|&feature| feature as usize).zip(0..).collect();
                let on_axis = |(mixture, feature): (&Mixture, u32)| {
                    let own = mixture.iter().map(|(at, share)| Some((*nodes.get(at)?, *share)));
                    Some((feature, own.collect::<Option<Mixture>>()?))
                };
                (*features, mixtures) = of_sparse.iter().zip(0..).filter_map(on_axis).unzip();
            }
            Axis::Pooled { of, nodes, count } => {
                let pooled = |mixture: &Mixture| match mixture[..] {
                    [(level, 1.0)] => nodes[level],
                    _ => {
                        mixtures.push(mixture.iter().map(|&(level, share)| (nodes[level] as usize, share)).collect());
                        mixtures.len() as u32 - 1
                    }
                };
                *nodes = along[*of].iter().map(pooled).collect();
                *count = mixtures.len();
            }
            Axis::Times { of, by, count, .. } => {
                mixtures = crossed(&along[*of], grid.axes[*of].nodes(), &along[*by]);
                *count = mixtures.len();
            }
            _ => {}
        }
        along.push(mixtures);
    }
    let mut lookups = grid.lookups.clone();
    let mut in_order: Vec<_> = lookups.iter_mut().collect();
    in_order.sort_by_key(|lookup| lookup.start);
    let mut mixtures = Vec::new();
    for lookup in in_order {
        let outer = lookup.outer.map_or(vec![vec![(0, 1.0)]], |outer| along[outer].clone());
        let own = crossed(&along[lookup.inner], grid.axes[lookup.inner].nodes(), &outer);
        let start = std::mem::replace(&mut lookup.start, mixtures.len());
        mixtures.extend(own.iter().map(|mixture| shifted(mixture, start)));
    }
    (Grid::new(axes, lookups), mixtures)
}

impl PredictionPlan {
    pub fn widening(&self) -> Option<&Widening> {
        self.widening.get_or_init(|| Widening::of(self).map(Arc::new)).as_deref()
    }
}

impl Model {
    /// For scores, terms and exports. Its errors are not those of its coefficients.
    pub(crate) fn with_unseen_levels(&self) -> Cow<'_, Self> {
        let Some(widening) = self.plan.widening() else { return Cow::Borrowed(self) };
        let plan = PredictionPlan {
            coefficients: widening.coefficients(&self.plan.coefficients),
            centres: self.plan.centres.clone(),
            threshold: self.plan.threshold,
            widening: None.into(),
            ..widening.plan.clone()
        };
        Cow::Owned(Self::bare(plan, self.header.clone(), self.threads))
    }
}
