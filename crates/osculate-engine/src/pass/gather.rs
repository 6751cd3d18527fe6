//! Passes that bring rows back.

use serde::{Deserialize, Serialize};

use super::{Merge, Pass, Scored};
use crate::Result;
use crate::design::{Blocks, Features, Multiplier, Rows};

/// Copies some features of every row, with its weighted curvature in place of its weight.
#[derive(Serialize)]
pub struct GatherColumns<'a> {
    pub at: Scored<'a>,
    pub columns: Vec<u32>,
}

impl Pass for GatherColumns<'_> {
    const NAME: &'static str = "gather columns";
    type Total = Rows<'static>;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Rows<'static>> {
        let mut rows = Rows::default();
        let places = places(&self.columns, self.at.coefficients.len());
        self.at.for_each(blocks, |block, _, terms| {
            block.weigh(&mut terms.curvature);
            let features = block.features.select(&self.columns, &places);
            rows.append(&Rows { features, weights: terms.curvature[..].into(), ..Rows::default() });
            Ok(())
        })?;
        Ok(rows)
    }

    fn effort(&self) -> f64 {
        3.0
    }
}

/// Some of the features, or else all.
pub(super) struct Selection<'a>(Option<(&'a [u32], Vec<u32>)>);

impl<'a> Selection<'a> {
    pub fn new(columns: Option<&'a [u32]>, width: usize) -> Self {
        Self(columns.map(|columns| (columns, places(columns, width))))
    }

    /// `None` if all are wanted.
    pub fn of(&self, features: &Features<'_>) -> Option<Features<'static>> {
        self.0.as_ref().map(|(columns, places)| features.select(columns, places))
    }
}

/// Each feature's position in `columns`, as `Features::select` wants it.
pub fn places(columns: &[u32], width: usize) -> Vec<u32> {
    let mut places = vec![u32::MAX; width];
    columns.iter().zip(0..).for_each(|(&column, place)| places[column as usize] = place);
    places
}

/// The scores of every row in turn.
#[derive(Serialize)]
pub struct Scores<'a> {
    pub coefficients: &'a [f64],
    pub outputs: usize,
}

/// A total that joins lists in order.
#[derive(Default, Serialize, Deserialize)]
pub struct Joined(pub Vec<f64>);

impl Merge for Joined {
    fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

impl Pass for Scores<'_> {
    const NAME: &'static str = "scores";
    type Total = Joined;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Joined> {
        let (mut all, mut scores) = (Vec::new(), Vec::new());
        let mut multiplier = Multiplier::new(self.coefficients, self.outputs);
        blocks.for_each(self.outputs, |block| {
            multiplier.multiply(&block.features, &mut scores);
            block.complete(&mut scores);
            if self.outputs == 1 {
                all.extend_from_slice(&scores);
            } else {
                (0..block.len()).for_each(|row| all.extend(scores[row..].iter().step_by(block.len())));
            }
            Ok(())
        })?;
        Ok(Joined(all))
    }
}

/// The weighted curvature of each output, for each row that has weight in turn.
#[derive(Serialize, Deserialize)]
pub struct RowCurvatures<'a>(pub Scored<'a>);

impl Pass for RowCurvatures<'_> {
    const NAME: &'static str = "row curvatures";
    type Total = Joined;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Joined> {
        let mut all = Vec::new();
        self.0.for_each(blocks, |block, _, terms| {
            block.weigh(&mut terms.curvature);
            (0..block.len())
                .filter(|&row| block.weights[row] > 0.0)
                .for_each(|row| all.extend(terms.curvature[row..].iter().step_by(block.len())));
            Ok(())
        })?;
        Ok(Joined(all))
    }
}
