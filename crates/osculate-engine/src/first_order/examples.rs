//! Rows in memory, handed out one at a time with the features that the solver's variables multiply.

use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{MatMut, Par};
use osculate_numerics::simd::vector::dot;
use osculate_numerics::simd::{Real, prefetch};
use osculate_numerics::with_floats;

use super::space::Space;
use crate::design::{Features, Rows, TileScratch};
use crate::objective::KernelBasis;
use crate::{Error, Result};

/// Dense features are padded with zeros to a multiple of the longest vector.
const PADDING: usize = 8;
/// Rows whitened at once: enough for a matrix product to pay.
const WHITENED_ROWS: usize = 192;
/// What the sampler and the step rule keep for each row.
const ROW_BYTES: f64 = 88.0;

pub(super) struct Examples<'a> {
    pub rows: Rows<'a>,
    /// The squared length of each row, with the intercept's feature.
    pub sizes: Vec<f64>,
    /// The length of `Example::dense`.
    pub stride: usize,
    /// For each dense column.
    centers: Vec<f64>,
    /// For each dense column, and then for each sparse one unless all are 1.
    units: Vec<f64>,
    _memory: Vec<osculate_numerics::budget::Reserved>,
}

/// The features of one row, without the intercept's.
pub(super) struct Example {
    pub dense: Vec<f64>,
    /// Columns are counted from the first sparse one.
    pub sparse: Vec<(usize, f64)>,
}

impl<'a> Examples<'a> {
    /// Costs a pass, and one more for a kernel model.
    pub fn new(space: &Space<'a, '_>) -> Result<Self> {
        let work = space.work;
        let objective = &space.problem.objective;
        let source = objective
            .source
            .in_memory()
            .ok_or_else(|| Error::System("a row-by-row solver was given rows that are not in memory".into()))?;
        let mut rows = source.slice(0..source.len());
        let count = source.len() as f64;
        let bytes = count * (ROW_BYTES + 8.0 * space.layout.outputs as f64) + 170.0 * space.layout.len() as f64;
        let mut _memory = vec![
            work.memory
                .reserve(bytes, || "what a row-by-row solver keeps for each row; newton keeps nothing".into())?,
        ];
        if let Some(basis) = objective.basis.kernel() {
            let size = basis.factor.size;
            let values = size as f64 * (count * if basis.single_precision { 4.0 } else { 8.0 } + 8.0 * size as f64);
            _memory.push(work.memory.reserve(values, || {
                format!("{size} whitened kernel features of every row: use fewer centres, or newton, gd or nesterov")
            })?);
            let values = match basis.single_precision {
                true => whitened::<f32>(space, basis, &source.features)?.into(),
                false => whitened::<f64>(space, basis, &source.features)?.into(),
            };
            rows.features = Features::new(source.len(), values, size, None);
        }
        if objective.basis.splines().is_some() {
            let size = space.layout.features;
            _memory.push(work.memory.reserve(8.0 * size as f64 * count, || {
                format!("the values of {size} basis functions at every row: use newton, gd or nesterov")
            })?);
            rows.features = Features::new(
                source.len(),
                space.problem.objective.basis_values(space.work, &source.features)?.into(),
                size,
                None,
            );
        }
        let width = rows.features.dense_width;
        let profile = &objective.profile;
        let shift = |column: usize| profile.shift.as_ref().map_or(0.0, |shift| shift.dense[column]);
        let centers = (0..width).map(|column| shift(column) + profile.center.get(column).unwrap_or(&0.0)).collect();
        let units = if space.units.is_empty() { vec![1.0; width] } else { space.units.clone() };
        let mut examples =
            Self { rows, sizes: Vec::new(), stride: width.next_multiple_of(PADDING), centers, units, _memory };
        examples.sizes = examples.measure(space)?;
        Ok(examples)
    }

    fn measure(&self, space: &Space<'_, '_>) -> Result<Vec<f64>> {
        let mut example = self.blank();
        let constant = if space.layout.intercept { space.constant } else { 0.0 };
        let size = |row: usize| {
            if row.is_multiple_of(256) {
                space.work.check()?;
            }
            self.load(row, &mut example);
            let sparse: f64 = example.sparse.iter().map(|entry| entry.1 * entry.1).sum();
            Ok(dot(&example.dense, &example.dense) + sparse + constant * constant)
        };
        space.work.add_passes(1.0);
        (0..self.rows.len()).map(size).collect()
    }

    pub fn blank(&self) -> Example {
        Example { dense: vec![0.0; self.stride], sparse: Vec::new() }
    }

    /// Centring and scaling on the way saves a copy of the data.
    #[inline(always)]
    pub fn load(&self, row: usize, example: &mut Example) {
        let features = &self.rows.features;
        let width = self.centers.len();
        with_floats!(&features.dense, values => {
            let columns = values[row * width..][..width].iter().zip(&self.centers).zip(&self.units);
            for (out, ((&value, center), unit)) in example.dense.iter_mut().zip(columns) {
                *out = (Into::<f64>::into(value) - center) * unit;
            }
        });
        let Some(matrix) = &features.sparse else { return };
        let entries = matrix.starts[row]..matrix.starts[row + 1];
        let units = &self.units[width..];
        let columns = matrix.columns[entries.clone()].iter().map(|&column| column as usize);
        example.sparse.clear();
        match &matrix.values {
            None => example.sparse.extend(columns.map(|column| (column, 1.0))),
            Some(values) => with_floats!(values, values => {
                example.sparse.extend(columns.zip(values[entries].iter().map(|&value| Into::<f64>::into(value))))
            }),
        }
        if !units.is_empty() {
            example.sparse.iter_mut().for_each(|(column, value)| *value *= units[*column]);
        }
    }

    /// Starts fetching a row that will be needed soon. The hardware follows on from the first lines of a long one.
    #[inline(always)]
    pub fn announce(&self, row: usize) {
        #[inline(always)]
        fn fetch<T>(values: &[T], start: usize, length: usize) {
            let line = 64 / size_of::<T>();
            (0..length.div_ceil(line).min(16) + 1).for_each(|index| prefetch(values, start + index * line));
        }
        let features = &self.rows.features;
        let width = self.centers.len();
        if width > 0 {
            with_floats!(&features.dense, values => fetch(values, row * width, width));
        }
        if let Some(matrix) = &features.sparse {
            let start = matrix.starts[row];
            let length = matrix.starts[row + 1] - matrix.starts[row];
            fetch(&matrix.columns, start, length);
            if let Some(values) = &matrix.values {
                with_floats!(values, values => fetch(values, start, length));
            }
        }
    }
}

/// L^-1 k(x) for every row, where L L' is the kernel matrix of the centres. On these, the RKHS penalty is a ridge.
fn whitened<T: Real>(space: &Space<'_, '_>, basis: &KernelBasis, features: &Features<'_>) -> Result<Vec<T>> {
    let work = space.work;
    let kernel = space.problem.objective.view.design.kernel();
    let factor = &basis.factor;
    let size = factor.size;
    let mut values = vec![T::of(0.0); features.rows * size];
    let share = features.rows.div_ceil(work.parts_for(values.len() as f64 * size as f64 / 16.0));
    work.each(values.chunks_mut(share * size), |part, values| {
        let mut scratch = TileScratch::default();
        let mut block = Vec::<f64>::new();
        for (first, out) in (part.index * share..).step_by(WHITENED_ROWS).zip(values.chunks_mut(WHITENED_ROWS * size)) {
            part.check()?;
            let rows = features.slice(first..first + out.len() / size);
            let tile = kernel.map(|kernel| kernel.tile(&rows, &mut scratch));
            block.clear();
            with_floats!(&tile.as_ref().unwrap_or(&rows).dense, tile => {
                block.extend(tile[..out.len()].iter().map(|&value| Into::<f64>::into(value)))
            });
            let columns = MatMut::from_column_major_slice_mut(&mut block, size, rows.rows);
            solve_lower_triangular_in_place(factor.view(), columns, Par::Seq);
            out.iter_mut().zip(&block).for_each(|(out, &value)| *out = T::of(value));
        }
        Ok(())
    })?;
    work.add_passes(1.0);
    Ok(values)
}
