//! All that a piecewise-linear fit of the labels on the scores needs to know of the rows.

use serde::{Deserialize, Serialize};

use super::{Pass, merge_fields};
use crate::Result;
use crate::design::Blocks;
use crate::loss::{Labels, segment};

#[derive(Serialize, Deserialize)]
pub struct Segments {
    pub coefficients: Vec<f64>,
    pub knots: Vec<f64>,
    pub labels: Labels,
    /// It is taken off the labels, so that their squares keep their digits.
    pub centre: f64,
}

/// Weighted sums over the rows of one segment, of the label y and the share f of the way along it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SegmentSums {
    pub weight: f64,
    pub f: f64,
    pub ff: f64,
    pub y: f64,
    pub fy: f64,
    pub yy: f64,
}
merge_fields!(SegmentSums: weight, f, ff, y, fy, yy);

impl Pass for Segments {
    const NAME: &'static str = "segments";
    type Total = Vec<SegmentSums>;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Self::Total> {
        let mut all = vec![SegmentSums::default(); self.knots.len() - 1];
        let mut scores = Vec::new();
        blocks.for_each(1, |block| {
            block.scores(&self.coefficients, 1, &mut scores);
            for ((&score, &target), &weight) in scores.iter().zip(block.targets.iter()).zip(block.weights.iter()) {
                let Some(label) = self.labels.of(target).filter(|_| weight > 0.0) else { continue };
                let at = segment(&self.knots, score);
                let y = label - self.centre;
                let f = (score - self.knots[at]) / (self.knots[at + 1] - self.knots[at]);
                let sums = &mut all[at];
                (sums.weight, sums.f, sums.ff) = (sums.weight + weight, sums.f + weight * f, sums.ff + weight * f * f);
                (sums.y, sums.fy, sums.yy) = (sums.y + weight * y, sums.fy + weight * f * y, sums.yy + weight * y * y);
            }
            Ok(())
        })?;
        Ok(all)
    }
}
