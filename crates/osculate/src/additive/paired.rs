//! A pilot with the pairs that pay, for another model to be blended with.

use osculate_engine::design::{Grid, LookupTable, Surfaces};
use osculate_engine::loss::Family;

use super::fit::Fit;

#[derive(Clone)]
pub(crate) struct Paired {
    pub family: Family,
    /// The effects of single columns and the intercepts, laid out as a pilot's fits are.
    pub shapes: Vec<f64>,
    pub surfaces: Surfaces,
    /// The inputs of each surface.
    pub pairs: Vec<[usize; 2]>,
}

impl Paired {
    /// From the `values` at the nodes of a fit whose last terms are these pairs.
    pub(super) fn new(fit: &Fit<'_, '_>, mut values: Vec<f64>, pairs: Vec<[usize; 2]>) -> Self {
        let grid = &fit.basis.grid;
        let lookups = &grid.lookups[grid.lookups.len() - pairs.len()..];
        let Some(first) = lookups.first().map(|lookup| lookup.start) else {
            return Self { family: fit.family(), shapes: values, surfaces: Surfaces::default(), pairs };
        };
        let lookups = lookups.iter().map(|lookup| LookupTable { start: lookup.start - first, ..*lookup }).collect();
        let surfaces = Surfaces {
            grid: Grid::new(grid.axes.clone(), lookups),
            values: values.drain(first * fit.outputs()..values.len() - fit.outputs()).collect(),
        };
        Self { family: fit.family(), shapes: values, surfaces, pairs }
    }
}
