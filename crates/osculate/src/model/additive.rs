//! What an additive model keeps beside the values at its nodes: its terms, and how sure they are.

use std::sync::Arc;

use osculate_engine::design::{Features, Grid, Place, Places};
use osculate_numerics::simd::vector::{add_scaled, dot};
use serde::{Deserialize, Serialize};

use super::file::{Reader, Writer, damaged};
use super::{Model, ModelKind, Predictor};
use crate::Result;
use crate::encode::Encoder;

/// Rows whose errors are found at once.
const BLOCK_ROWS: usize = 64;
/// A term with fewer degrees of freedom has shrunk to nothing.
const LEAST_EDF: f64 = 0.05;

/// One term of an additive model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AdditiveTerm {
    /// Its column, `a:b` for a pair that was found, or as the formula has it.
    pub name: String,
    /// Its effective degrees of freedom: near 0 if it has shrunk to nothing, and 1 for a straight line.
    pub edf: f64,
    /// The variance of a row's noise over the prior variance of the term. 0 for a term that is not penalised.
    pub strength: f64,
    /// The standard deviation of what it adds to the score, over the training rows.
    pub importance: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Additive {
    pub terms: Vec<AdditiveTerm>,
    /// Those of each term.
    #[serde(rename = "tiles")]
    pub lookups: Vec<Vec<usize>>,
    /// A model of several outputs has none.
    pub uncertainty: Option<Uncertainty>,
    /// With several targets, the terms of each. `terms` then sums them up.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub by_target: Vec<Vec<AdditiveTerm>>,
}

impl AdditiveTerm {
    /// False if it has shrunk to next to nothing.
    pub fn has_effect(&self) -> bool {
        self.edf >= LEAST_EDF
    }
    /// A pair that only other targets have.
    pub(super) fn absent(name: &str) -> Self {
        Self { name: name.into(), edf: 0.0, strength: f64::MAX, importance: 0.0 }
    }
}

/// The posterior covariance of the values at the nodes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Uncertainty {
    /// Independent of each other.
    pub roots: Vec<NodeCovariance>,
    /// The standard deviation at each node that the roots leave out, which is independent between lookup tables.
    #[serde(skip)]
    pub diagonal_sd: Vec<f64>,
    /// The whole standard error at each node, about its term's mean.
    #[serde(skip)]
    pub errors: Vec<f64>,
}

/// A vector of length `rank` for each node of some lookup tables. The dot product of two is their covariance.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct NodeCovariance {
    #[serde(rename = "tiles")]
    pub lookups: Vec<usize>,
    pub rank: usize,
    #[serde(skip)]
    pub values: Vec<f64>,
}

impl Model {
    /// `values` has the intercepts last, and `centres` each term's mean.
    pub(crate) fn additive(
        encoder: Encoder,
        grid: Arc<Grid>,
        values: Vec<f64>,
        settings: &impl Serialize,
        additive: Additive,
        centres: Vec<f64>,
    ) -> Result<Self> {
        let predictor = Predictor::Additive { grid, additive: Arc::new(additive) };
        let mut model = Self::new(ModelKind::Additive, encoder, predictor, values, settings)?;
        model.plan.centres = centres.into();
        Ok(model)
    }

    /// Their standard deviation in training, were the terms of an additive model independent.
    pub(crate) fn spread_of_scores(&self) -> f64 {
        self.additive_terms().iter().map(|term| term.importance.powi(2)).sum::<f64>().sqrt()
    }

    /// The terms of an additive model, as they were fitted. Empty for any other.
    pub fn additive_terms(&self) -> &[AdditiveTerm] {
        if let Predictor::Additive { additive, .. } = &self.plan.predictor { &additive.terms } else { &[] }
    }
}

impl Uncertainty {
    pub fn is_finite(&self) -> bool {
        self.errors.iter().all(|error| error.is_finite())
    }
    /// The covariance of some linear functions of the values at the nodes, a row at a time.
    pub fn covariance(&self, grid: &Grid, gradients: &[&[f64]]) -> Vec<f64> {
        let root_of = |slopes: &&[f64]| {
            let mut all: Vec<f64> = self.diagonal_sd.iter().zip(*slopes).map(|(sd, slope)| sd * slope).collect();
            for NodeCovariance { lookups, rank, values } in &self.roots {
                let mut sums = vec![0.0; *rank];
                let nodes = lookups.iter().flat_map(|&lookup| grid.span(&grid.lookups[lookup]));
                nodes
                    .zip(values.chunks_exact(*rank))
                    .filter(|&(node, _)| slopes[node] != 0.0)
                    .for_each(|(node, column)| add_scaled(&mut sums, slopes[node], column));
                all.extend(sums);
            }
            all
        };
        let roots: Vec<Vec<f64>> = gradients.iter().map(root_of).collect();
        roots.iter().flat_map(|left| roots.iter().map(|right| dot(left, right))).collect()
    }

    /// The variance of each row's score.
    pub fn variances(&self, grid: &Grid, features: &Features<'_>) -> Vec<f64> {
        let mut variances = vec![0.0; features.rows];
        let mut places = Places::default();
        let mut index_streams = Vec::<Place>::new();
        let mut sums = Vec::new();
        for (first, variances) in (0..).step_by(BLOCK_ROWS).zip(variances.chunks_mut(BLOCK_ROWS)) {
            let rows = variances.len();
            grid.locate(&features.slice(first..first + rows), &mut places);
            for lookup in &grid.lookups {
                sums.clear();
                sums.resize(rows, 0.0);
                grid.add_scores(lookup, &places, &self.diagonal_sd, 1, &mut sums);
                variances.iter_mut().zip(&sums).for_each(|(variance, error)| *variance += error * error);
            }
            for NodeCovariance { lookups, rank, values } in &self.roots {
                index_streams.clear();
                lookups.iter().map(|&lookup| &grid.lookups[lookup]).fold(0, |nodes, lookup| {
                    grid.index_streams(lookup, &places, nodes, &mut index_streams);
                    nodes + grid.span(lookup).len()
                });
                for (row, variance) in variances.iter_mut().enumerate() {
                    sums.clear();
                    sums.resize(*rank, 0.0);
                    for place in index_streams[row..].iter().step_by(rows) {
                        let touched = values[place.node * rank..].chunks_exact(*rank).zip(place.weights);
                        touched
                            .filter(|node| node.1 != 0.0)
                            .for_each(|(column, weight)| add_scaled(&mut sums, weight, column));
                    }
                    *variance += dot(&sums, &sums);
                }
            }
        }
        variances
    }
}

impl Additive {
    /// Degrees of freedom add up, as those of a softmax do. A term's strength is the least that any target gave it.
    pub(super) fn of_targets(by_target: Vec<Vec<AdditiveTerm>>, lookups: Vec<Vec<usize>>) -> Self {
        let summed = |at: usize| {
            let each = || by_target.iter().map(move |terms| &terms[at]);
            AdditiveTerm {
                name: by_target[0][at].name.clone(),
                edf: each().map(|term| term.edf).sum(),
                strength: each().map(|term| term.strength).fold(f64::MAX, f64::min),
                importance: (each().map(|term| term.importance.powi(2)).sum::<f64>() / by_target.len() as f64).sqrt(),
            }
        };
        Self { terms: (0..lookups.len()).map(summed).collect(), lookups, uncertainty: None, by_target }
    }

    pub(super) fn for_target(&self, index: usize) -> Self {
        let terms = self.by_target.get(index).unwrap_or(&self.terms).clone();
        Self { terms, lookups: self.lookups.clone(), ..Self::default() }
    }

    pub(super) fn write(&self, file: &mut Writer) {
        file.json("additive", self);
        if let Some(Uncertainty { roots, diagonal_sd, errors }) = &self.uncertainty {
            file.numbers("additive.roots", roots.iter().flat_map(|root| root.values.iter().copied()), None);
            file.numbers("additive.loose", diagonal_sd.iter().copied(), None);
            file.numbers("additive.errors", errors.iter().copied(), None);
        }
    }

    pub(super) fn read(file: &Reader<'_>, grid: &Grid) -> Result<Self> {
        let mut additive: Self = file.json("additive")?;
        let are_tiles = |lookups: &Vec<usize>| lookups.iter().all(|&lookup| lookup < grid.lookups.len());
        let mut is_sound = additive.lookups.len() == additive.terms.len()
            && additive.lookups.iter().all(are_tiles)
            && additive.by_target.iter().all(|terms| terms.len() == additive.terms.len());
        if let Some(Uncertainty { roots, diagonal_sd, errors }) = &mut additive.uncertainty {
            (*diagonal_sd, *errors) = (file.floats("additive.loose")?, file.floats("additive.errors")?);
            is_sound &= [diagonal_sd.len(), errors.len()] == [grid.nodes(); 2]
                && roots.iter().all(|root| are_tiles(&root.lookups));
            let mut values = file.floats("additive.roots")?.into_iter();
            for root in roots.iter_mut().filter(|root| are_tiles(&root.lookups)) {
                let nodes: usize = root.lookups.iter().map(|&lookup| grid.span(&grid.lookups[lookup]).len()).sum();
                root.values = values.by_ref().take(nodes.saturating_mul(root.rank)).collect();
                is_sound &= root.rank > 0 && nodes > 0 && root.values.len() == nodes.saturating_mul(root.rank);
            }
        }
        if is_sound { Ok(additive) } else { Err(damaged("its terms do not match its nodes")) }
    }
}
