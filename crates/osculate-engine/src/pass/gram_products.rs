//! Products of a Gram matrix with some directions, summed from the same rows, so that no digits cancel.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use serde::{Deserialize, Serialize};

use super::{Gram, Pass};
use crate::Result;
use crate::design::Blocks;
use crate::risk::Centres;

#[derive(Serialize, Deserialize)]
pub struct GramProducts<'a> {
    /// Of the full form, with no Hadamard transform.
    pub gram: Gram<'a>,
    /// Side by side, as the outputs of one product.
    pub directions: Vec<f64>,
    /// For a loss with risk sets, those of the directions.
    pub centres: Option<Centres>,
}

impl Pass for GramProducts<'_> {
    const NAME: &'static str = "gram products";
    /// The products, laid out like the directions, and the square of each direction's product with each product.
    type Total = (Vec<f64>, Vec<f64>);

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Self::Total> {
        let outputs = self.gram.layout.outputs;
        let count = self.directions.len() / self.gram.layout.len();
        let mut images = vec![0.0; self.directions.len()];
        let mut cross = vec![0.0; count * count];
        let mut scratch = Vec::new();
        let mut changes = Vec::new();
        let mut pulls = Vec::new();
        let mut departures = Vec::new();
        self.gram.for_each(blocks, |block, features, center, terms, chances| {
            let rows = block.len();
            let features = features.centred(center, false, &mut scratch);
            let mut stiffness = terms.stiffness().to_vec();
            for row in 0..rows {
                let weight = if outputs > 1 { block.weights[row] } else { 1.0 } * self.gram.draw(block, row, chances);
                stiffness[row..].iter_mut().step_by(rows).for_each(|stiffness| *stiffness *= weight);
            }
            features.multiply(&self.directions, outputs * count, &mut changes);
            pulls.clear();
            for (direction, changes) in changes.chunks_exact_mut(outputs * rows).enumerate() {
                block.silence(changes);
                // The second centring restores the digits of a class that has nearly all of the probability.
                (0..2).for_each(|_| terms.centre(changes));
                let departures = self
                    .centres
                    .as_ref()
                    .map_or(&*changes, |centres| centres.departures(block, direction, changes, &mut departures));
                pulls.extend(departures.iter().zip(&stiffness).map(|(change, stiffness)| change * stiffness));
                self.centres.iter().for_each(|centres| centres.level(block, direction, changes));
            }
            features.add_transposed(&pulls, outputs * count, &mut images);
            let [left, right] =
                [&changes, &pulls].map(|side| MatRef::from_column_major_slice(side, outputs * rows, count));
            let cross = MatMut::from_column_major_slice_mut(&mut cross, count, count);
            matmul(cross, Accum::Add, left.transpose(), right, 1.0, Par::Seq);
        })?;
        Ok((images, cross))
    }

    fn effort(&self) -> f64 {
        (self.directions.len() / self.gram.layout.columns()) as f64
    }

    fn bytes(&self) -> usize {
        16 * self.directions.len()
    }
}
