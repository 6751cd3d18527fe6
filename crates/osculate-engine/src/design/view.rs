//! What is done to rows between their source and a pass: choosing among them, and the design.

use std::sync::Arc;

use osculate_numerics::matrix::{Csr, Floats};
use osculate_numerics::random::uniform;
use osculate_numerics::simd::dense::converted;
use serde::{Deserialize, Serialize};

use super::{Features, Rows};
use crate::design::{Grid, KernelMap, Located, Places, TileScratch};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct View {
    pub fold: Option<Fold>,
    pub thinning: Option<Thinning>,
    pub design: Design,
    /// Whether blocks are multiplied in single precision.
    pub is_rough: bool,
}

/// The features that passes see in place of the encoded columns.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Design {
    /// The columns as they are stored.
    #[default]
    Columns,
    Shifted(Arc<Shift>),
    /// Kernel values against some centres.
    Kernel(Arc<KernelMap>),
    /// The weights of a row on the nodes of an additive model. The last node is the intercept.
    Grid(Arc<Grid>),
    /// No features at all.
    Intercept,
}

impl Design {
    pub fn kernel(&self) -> Option<&KernelMap> {
        if let Self::Kernel(kernel) = self { Some(kernel) } else { None }
    }

    /// What a product with some rows costs, in products with one stored number.
    pub(super) fn entries(&self, rows: &Rows<'_>) -> usize {
        /// A row's place in a tile is found, and then read from scattered nodes.
        const TILE_ENTRIES: usize = 10;
        let added = match self {
            Self::Kernel(kernel) => kernel.len(),
            Self::Grid(grid) => TILE_ENTRIES * grid.lookups.len(),
            Self::Columns | Self::Shifted(_) | Self::Intercept => 0,
        };
        rows.features.entries() + added * rows.len()
    }
}

/// Rows held out of training: those whose number in some `order` falls between `from` and `to`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fold {
    pub seed: u64,
    pub from: f64,
    pub to: f64,
    /// Classes too rare to give up a row.
    pub spared: Vec<bool>,
    pub order: FoldOrder,
    /// Whether the view shows the rows held out, or the others.
    pub held: bool,
}

impl Fold {
    /// Whether a row's number is in its range.
    #[inline]
    pub fn has(&self, rows: &Rows<'_>, row: usize) -> bool {
        (self.from..self.to).contains(&match self.order {
            FoldOrder::Rows => uniform(self.seed, rows.first + row as u64),
            FoldOrder::Features => uniform(self.seed, rows.fingerprints(row).0),
            FoldOrder::Keys => rows.keys.positions[row].into(),
            FoldOrder::Strata => uniform(self.seed, rows.keys.strata[row].into()),
        })
    }
}

/// What gives each row its number from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum FoldOrder {
    /// A random draw of its own.
    Rows,
    /// A draw that it shares with the rows of equal features.
    Features,
    /// Its position, which comes from its group or time.
    Keys,
    /// A draw that it shares with its stratum.
    Strata,
}

/// A random sample: each row is kept with probability `rate` times its weight, at most 1.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Thinning {
    pub seed: u64,
    pub rate: f64,
    /// Whether kept rows stand in for the others. If not, sums over them never exceed the true ones.
    pub unbiased: bool,
}

/// Amounts taken off columns that lie so far from zero that products with them would lose their digits.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Shift {
    /// For each dense column.
    pub dense: Vec<f64>,
    /// For some sparse columns, which are thereby expanded.
    pub sparse: Vec<(usize, f64)>,
}

impl Shift {
    /// The amounts, by feature.
    pub fn entries(&self) -> impl Iterator<Item = (usize, f64)> + '_ {
        let sparse = self.sparse.iter().map(|&(column, amount)| (self.dense.len() + column, amount));
        self.dense.iter().copied().enumerate().chain(sparse).filter(|entry| entry.1 != 0.0)
    }

    fn apply<'a>(&self, features: &'a Features<'_>, scratch: &'a mut Vec<f64>) -> Features<'a> {
        let mut shifted = features.centred(&self.dense, false, scratch);
        if let Some(matrix) = features.sparse.as_ref().filter(|_| !self.sparse.is_empty()) {
            shifted.sparse = Some(Csr::from_rows(features.rows, matrix.width, |row, entries| {
                entries.extend(matrix.row(row));
                for &(column, amount) in &self.sparse {
                    match entries.binary_search_by_key(&column, |entry| entry.0) {
                        Ok(at) => entries[at].1 -= amount,
                        Err(at) => entries.insert(at, (column, -amount)),
                    }
                }
            }));
        }
        shifted
    }
}

#[derive(Default)]
pub(super) struct Scratch {
    weights: Vec<f64>,
    shifted: Vec<f64>,
    narrowed: Vec<f32>,
    tile: TileScratch,
    places: Places,
}

impl View {
    /// Every row, through a design.
    pub fn of(design: Design) -> Self {
        Self { design, ..Self::default() }
    }

    /// Whether a pass should copy out the rows that it needs, in place of giving the others no weight.
    pub(super) fn is_selective(&self) -> bool {
        self.thinning.is_some() || self.fold.as_ref().is_some_and(|fold| fold.held || self.design.kernel().is_some())
    }

    /// The weight that a row has in this view.
    #[inline]
    pub(super) fn weight(&self, rows: &Rows<'_>, row: usize) -> f64 {
        let weight = rows.weight(row);
        let number = rows.first + row as u64;
        if let Some(fold) = &self.fold {
            let is_within = fold.has(rows, row);
            let is_spared = is_within && fold.spared.get(rows.targets[row] as usize) == Some(&true);
            // To train on a spared row would split its group, so it is then in neither part.
            if (is_within && !is_spared) != fold.held || (is_spared && fold.order == FoldOrder::Keys) {
                return 0.0;
            }
        }
        match self.thinning {
            Some(Thinning { seed, rate, .. }) if uniform(seed, number) >= rate * weight => 0.0,
            Some(Thinning { rate, unbiased: true, .. }) => weight.max(rate.recip()),
            _ => weight,
        }
    }

    /// Turns rows into a block, which has weights. `weighed` says that theirs are already this view's.
    pub(super) fn block<'a>(&'a self, rows: &'a Rows<'_>, weighed: bool, scratch: &'a mut Scratch) -> Rows<'a> {
        let mut block = rows.slice(0..rows.len());
        block.features.streams = rows.features.streams;
        if self.fold.is_some() && !weighed {
            scratch.weights.clear();
            scratch.weights.extend((0..rows.len()).map(|row| self.weight(rows, row)));
            block.weights = scratch.weights[..].into();
        } else if rows.weights.is_empty() {
            scratch.weights.resize(rows.len(), 1.0);
            block.weights = scratch.weights[..].into();
        }
        match &self.design {
            Design::Columns => {}
            Design::Shifted(shift) => block.features = shift.apply(&rows.features, &mut scratch.shifted),
            Design::Kernel(kernel) => block.features = kernel.tile(&rows.features, &mut scratch.tile),
            Design::Grid(grid) => {
                grid.locate(&rows.features, &mut scratch.places);
                let located = Some(Located { grid, places: &scratch.places });
                block.features = Features { rows: rows.len(), located, ..Features::default() };
            }
            Design::Intercept => block.features = Features { rows: rows.len(), ..Features::default() },
        }
        if let (true, Floats::F64(values)) = (self.is_rough, &block.features.dense) {
            block.features.dense = converted(values, &mut scratch.narrowed).into();
            block.features.streams = false;
        }
        block.features.is_rough = self.is_rough;
        block
    }
}
