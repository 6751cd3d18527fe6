//! Applies an encoding to a table.

use std::borrow::Cow;
use std::collections::HashMap;

use osculate_engine::design::Features;
use osculate_numerics::matrix::{Csr, Floats, all_are};
use osculate_numerics::with_floats;
use osculate_numerics::work::Work;

use super::batch::{Batch, NO_FEATURE, Unseen, bad_number, split_columns};
use super::terms::{Basis, Number};
use super::{Encoding, Term};
use crate::data::{Cells, find_wanted, not_finite};
use crate::{Column, Error, Missing, Result, Table, Values};

/// A short level in the list of its column, and in the table that finds it.
const LEVEL_BYTES: f64 = 150.0;
/// An entry in a sum of matrices, whose value is in double precision and then in single.
const SUMMED_BYTES: usize = 16;

impl Encoding {
    /// Refuses the first entry of a matrix that is NaN or infinite.
    pub fn check_finite(&self, features: &Features<'_>) -> Result<()> {
        let all_finite =
            |values: &Floats<'_>| with_floats!(values, values => all_are(values, |value| value.is_finite()));
        if all_finite(&features.dense) && features.sparse.iter().flat_map(|matrix| &matrix.values).all(all_finite) {
            return Ok(());
        }
        let first_in = |row| Some((row, features.row(row).find(|entry| !entry.1.is_finite())?));
        let Some((row, (feature, value))) = (0..features.rows).find_map(first_in) else { return Ok(()) };
        let name = self.names_of(&[feature]).concat();
        if feature < features.dense_width {
            return Err(bad_number(value, row, &name));
        }
        Err(Error::data(format!("an entry of the sparse matrix is {}", not_finite(value))).in_row(row).in_column(name))
    }

    /// See `Encoder::bytes`.
    pub(super) fn bytes(&self, table: &Table<'_>, free: f64) -> f64 {
        let rows = table.rows() as f64;
        let dense = self.widths().0 as f64;
        let of_term = |term: &Term| term.basis().shape().row_bytes + 4 * term.columns.len().saturating_sub(1);
        let of_terms = self.inputs.iter().map(of_term).sum::<usize>() as f64;
        let Cells::Columns(columns) = &table.cells else {
            return if of_terms > 0.0 { rows * (16.0 * dense + of_terms) } else { 0.0 };
        };
        // Where each row of indicators starts. Hashed ones are sorted in a copy.
        let starts = f64::from(self.has_indicators()) * if self.hash_bits.is_some() { 32.0 } else { 8.0 };
        let levels: usize = self.term_widths().map(|(_, sparse)| sparse).sum();
        let rest = rows * (of_terms + starts) + LEVEL_BYTES * levels as f64;
        let is_narrow = |column: &Column<'_>| match &column.values {
            Values::Numbers(values) | Values::Dates(values) => fits_single_precision(values),
            Values::Categories { .. } => true,
        };
        let narrow = self.recipe.is_none() && rest + 8.0 * rows * dense > free && columns.iter().all(is_narrow);
        rest + rows * dense * if narrow { 4.0 } else { 8.0 }
    }

    /// A plain matrix is borrowed, and searched for NaN and infinity only if `checked`.
    pub fn features<'a>(&self, table: &'a Table<'_>, checked: bool, unseen: &mut Unseen) -> Result<Features<'a>> {
        self.features_on(&Work::serial(), table, checked, None, unseen)
    }

    /// The same on several threads. Any `text_scores` stand in for those that the encoding would give.
    pub fn features_on<'a>(
        &self,
        work: &Work<'_>,
        table: &'a Table<'_>,
        checked: bool,
        text_scores: Option<Vec<Vec<f64>>>,
        unseen: &mut Unseen,
    ) -> Result<Features<'a>> {
        if let Some(restated) = self.restated(table) {
            let features = self.features_on(work, &restated, true, text_scores, unseen)?;
            return Ok(features.take(&Vec::from_iter(0..features.rows)));
        }
        let (rows, width) = (table.rows(), table.width());
        let by_position = self.goes_by_position(table);
        let listed = || self.inputs.iter().filter(|term| term.columns.len() == 1).count();
        let expected =
            self.matrix_width.or(self.recipe.as_ref().map(|recipe| recipe.columns.len())).unwrap_or_else(listed);
        if by_position && width != expected {
            let problem = format!("the data has {width} features, but the model is expecting {expected} features");
            return Err(Error::data(problem));
        }
        if let Some(recipe) = &self.recipe {
            let picked = recipe.pick(table, by_position)?;
            let mut batch = self.batch();
            batch.text_scores = text_scores.map_or_else(|| self.text_scores(work, &picked), Ok)?;
            for term in &self.inputs {
                let sources: Vec<&Column<'_>> =
                    term.columns.iter().map(|name| picked.find(name)).collect::<Result<_>>()?;
                term.basis().encode(&term.columns, &sources, &mut batch)?;
            }
            return self.assemble(work, batch, rows, unseen);
        }
        let matrix = match &table.cells {
            Cells::Columns(columns) => return self.encode_columns(work, columns, rows, by_position, unseen),
            Cells::Dense { values, .. } => Features::new(rows, values.view(), width, None),
            Cells::Sparse(matrix) => Features::new(rows, Floats::default(), 0, Some(matrix.slice(0..rows))),
        };
        let as_it_is = self.inputs.iter().all(|term| term.basis().shape().is_identity);
        let fills = self.missing == Missing::Fill && !self.inputs.is_empty();
        let finite = if checked || fills { self.check_finite(&matrix) } else { Ok(()) };
        match &table.cells {
            Cells::Dense { values, .. } if !as_it_is || (fills && finite.is_err()) => {
                self.encode_columns(work, &split_columns(values, width), rows, true, unseen)
            }
            _ if as_it_is => finite.map(|()| matrix),
            _ => Err(Error::data(
                "the model was fitted on categories or missing cells, which a sparse matrix cannot hold",
            )),
        }
    }

    /// For each dense feature that is a position, and that some row lies beyond: `Position::overshoot` of each row.
    pub fn overshoots(&self, table: &Table<'_>) -> Result<HashMap<usize, Vec<f64>>> {
        if let Some(restated) = self.restated(table) {
            return self.overshoots(&restated);
        }
        let Some(recipe) = &self.recipe else { return Ok(HashMap::new()) };
        let picked = recipe.pick(table, self.goes_by_position(table))?;
        let mut found = HashMap::new();
        for (term, (feature, _)) in self.inputs.iter().zip(self.starts()) {
            let Some((position, variable)) = term.position().zip(term.variable()) else { continue };
            let column = variable.derive(&|name| picked.find(name), self.missing)?;
            let overshoots: Vec<f64> = column.as_numbers()?.iter().map(|&value| position.overshoot(value)).collect();
            found.extend(overshoots.iter().any(|&by| by != 0.0).then_some((feature, overshoots)));
        }
        Ok(found)
    }

    /// A copy with its marks as missing cells, or with its columns in the order of a matrix, if either is called for.
    pub(super) fn restated<'t>(&self, table: &'t Table<'_>) -> Option<Table<'t>> {
        table
            .without_marks(&self.missing_values)
            .or_else(|| self.matrix_width.and_then(|_| table.in_order_of_numbers()))
    }

    pub(super) fn goes_by_position(&self, table: &Table<'_>) -> bool {
        self.matrix_width.is_some() || !matches!(table.cells, Cells::Columns(_))
    }

    fn encode_columns(
        &self,
        work: &Work<'_>,
        columns: &[Column<'_>],
        rows: usize,
        by_position: bool,
        unseen: &mut Unseen,
    ) -> Result<Features<'static>> {
        let names: Vec<&str> = columns.iter().map(|column| column.name.as_str()).collect();
        let exact: HashMap<&str, usize> = names.iter().copied().zip(0..).collect();
        let find = |name: &String| {
            let position = match exact.get(name.as_str()) {
                _ if by_position => self.inputs.iter().position(|term| term.columns[0] == *name).unwrap_or(0),
                Some(&position) => position,
                None => find_wanted(&names, name, &|other| self.inputs.iter().any(|term| term.columns[0] == other))?,
            };
            Ok(&columns[position])
        };
        let mut batch = self.batch();
        if self.inputs.is_empty() {
            // A plain matrix keeps no column means to fill with.
            batch.missing = Missing::Error;
            columns.iter().try_for_each(|column| Number::default().encode(&[], &[column], &mut batch))?;
        }
        let starts: Vec<usize> = self.starts().map(|(_, sparse)| sparse).collect();
        let parts = work.split(work.parts_for((rows * self.inputs.len()) as f64), |part| {
            let terms = part.share(self.inputs.len());
            let mut batch = self.batch();
            batch.sparse_width = starts.get(terms.start).copied().unwrap_or(0);
            for (position, term) in terms.clone().zip(&self.inputs[terms]) {
                let sources: Vec<&Column<'_>> = match term.columns.len() {
                    1 if by_position => vec![&columns[position]],
                    _ => term.columns.iter().map(find).collect::<Result<_>>()?,
                };
                term.basis().encode(&term.columns, &sources, &mut batch)?;
            }
            Ok(batch)
        })?;
        for part in parts {
            batch.numbers.extend(part.numbers);
            batch.indicators.extend(part.indicators);
            batch.texts.extend(part.texts);
            batch.unseen.extend(part.unseen);
        }
        self.assemble(work, batch, rows, unseen)
    }

    fn batch<'a>(&self) -> Batch<'a> {
        Batch { missing: self.missing, hash_bits: self.hash_bits, ..Batch::default() }
    }

    fn assemble(
        &self,
        work: &Work<'_>,
        mut batch: Batch<'_>,
        rows: usize,
        unseen: &mut Unseen,
    ) -> Result<Features<'static>> {
        unseen.append(&mut batch.unseen);
        let width = self.widths().1;
        let indicators = (!batch.indicators.is_empty()).then(|| indicator_matrix(work, &batch, rows, width));
        let mut parts: Vec<Csr<'static>> = indicators
            .into_iter()
            .chain(batch.texts.iter().map(|text| text.matrix(work, width)))
            .collect::<Result<_>>()?;
        if parts.len() > 1 {
            let entries: usize = parts.iter().map(|part| part.columns.len()).sum();
            let _copy =
                work.memory.reserve((SUMMED_BYTES * entries) as f64, || "the words and levels of the rows".into())?;
            parts = vec![narrowed(Csr::sum(&parts))];
        }
        let sparse = parts.pop();
        Ok(Features::new(rows, interleave(work, &batch.numbers, rows)?, batch.numbers.len(), sparse))
    }
}

fn fits_single_precision(values: &[f64]) -> bool {
    all_are(values, |value| f64::from(value as f32) == value)
}

/// In single precision, if that loses nothing.
fn narrowed(mut matrix: Csr<'static>) -> Csr<'static> {
    if let Some(Floats::F64(values)) = &matrix.values
        && fits_single_precision(values)
    {
        matrix.values = Some(values.iter().map(|&value| value as f32).collect::<Vec<_>>().into());
    }
    matrix
}

/// Lays columns out by rows, in single precision if that loses nothing.
fn interleave(work: &Work<'_>, columns: &[Cow<'_, [f64]>], rows: usize) -> Result<Floats<'static>> {
    fn fill<T: osculate_numerics::simd::Real>(
        work: &Work<'_>,
        columns: &[Cow<'_, [f64]>],
        rows: usize,
    ) -> Result<Vec<T>> {
        const STRETCH: usize = 256;
        let mut out = vec![T::of(0.0); rows * columns.len()];
        let width = columns.len().max(1);
        let size = work.stretch(out.len(), width);
        work.each(out.chunks_mut(size), |part, out| {
            for (first, out) in (part.index * size / width..).step_by(STRETCH).zip(out.chunks_mut(STRETCH * width)) {
                for (index, column) in columns.iter().enumerate() {
                    let cells = out.chunks_exact_mut(width).zip(&column[first..]);
                    cells.for_each(|(row, &value)| row[index] = T::of(value));
                }
            }
            Ok(())
        })?;
        Ok(out)
    }
    let is_narrow = work.split(work.parts_for((rows * columns.len()) as f64), |part| {
        Ok(columns.iter().all(|column| fits_single_precision(&column[part.share(rows)])))
    })?;
    Ok(if is_narrow.contains(&false) {
        fill::<f64>(work, columns, rows)?.into()
    } else {
        fill::<f32>(work, columns, rows)?.into()
    })
}

fn indicator_matrix(work: &Work<'_>, batch: &Batch<'_>, rows: usize, width: usize) -> Result<Csr<'static>> {
    let inputs: Vec<_> = batch.indicators.iter().map(|each| (&each.codes[..], &each.features[..])).collect();
    let mut starts = vec![0; rows + 1];
    let mut columns = vec![0; rows * inputs.len()];
    let size = work.stretch(columns.len(), inputs.len());
    let share = size / inputs.len();
    let counts = work.each(starts[1..].chunks_mut(share).zip(columns.chunks_mut(size)), |part, (ends, columns)| {
        let mut used = 0;
        for (row, end) in (part.index * share..).zip(ends) {
            for (codes, features) in &inputs {
                columns[used] = features[codes[row] as usize];
                used += usize::from(columns[used] != NO_FEATURE);
            }
            *end = part.index * size + used;
        }
        Ok(used)
    })?;
    // Levels that set no feature have left a gap after each thread's entries.
    let mut used = 0;
    for ((first, count), ends) in (0..).step_by(size).zip(counts).zip(starts[1..].chunks_mut(share)) {
        if first > used {
            columns.copy_within(first..first + count, used);
            ends.iter_mut().for_each(|end| *end -= first - used);
        }
        used += count;
    }
    columns.truncate(used);
    let values = batch.indicators.iter().any(|each| each.values.is_some()).then(|| {
        let of_row = |row: usize| {
            let present =
                batch.indicators.iter().filter(move |each| each.features[each.codes[row] as usize] != NO_FEATURE);
            present.map(move |each| each.values.as_ref().map_or(1.0, |values| values[row]))
        };
        (0..rows).flat_map(of_row).collect::<Vec<f64>>().into()
    });
    // Only hashing leaves a row's columns out of order, or repeats one.
    if batch.hash_bits.is_some() {
        Csr::new(starts.into(), columns.into(), None, width)
    } else {
        Ok(Csr { starts: starts.into(), columns: columns.into(), values, width })
    }
}
