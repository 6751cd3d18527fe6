//! Storage for dense and sparse numbers.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::simd::prefetch;
use crate::{Error, Result};

/// Single- or double-precision numbers, borrowed or owned. Made by `into()` from a slice or a vector.
#[derive(Clone, Debug, Serialize, Deserialize)]

pub enum Floats<'a> {
    /// Single precision. A fit still ends in double precision.
    F32(Cow<'a, [f32]>),
    /// Double precision.
    F64(Cow<'a, [f64]>),
}

/// Runs one expression on whichever precision a `Floats` holds.
#[macro_export]
macro_rules! with_floats {
    ($floats:expr, $values:ident => $body:expr) => {
        match $floats {
            $crate::matrix::Floats::F32($values) => $body,
            $crate::matrix::Floats::F64($values) => $body,
        }
    };
}

/// Lets `into()` make each of these variants from the type beside it, which may borrow for `'a`.
#[macro_export]
macro_rules! variants_from {
    ($target:ty: $($source:ty => $variant:ident),+) => {$(
        impl<'a> From<$source> for $target {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )+};
}

variants_from!(Floats<'a>: &'a [f32] => F32, &'a Vec<f32> => F32, Vec<f32> => F32);
variants_from!(Floats<'a>: &'a [f64] => F64, &'a Vec<f64> => F64, Vec<f64> => F64);

impl Default for Floats<'_> {
    fn default() -> Self {
        Self::F64(Cow::Borrowed(&[]))
    }
}

#[doc(hidden)]
impl Floats<'_> {
    pub fn len(&self) -> usize {
        with_floats!(self, values => values.len())
    }

    pub fn bytes(&self) -> usize {
        with_floats!(self, values => size_of_val(&values[..]))
    }

    #[inline]
    pub fn get(&self, index: usize) -> f64 {
        match self {
            Self::F32(values) => values[index].into(),
            Self::F64(values) => values[index],
        }
    }

    pub fn slice(&self, range: Range<usize>) -> Floats<'_> {
        with_floats!(self, values => values[range].into())
    }

    pub fn view(&self) -> Floats<'_> {
        self.slice(0..self.len())
    }

    /// The given ranges, one after another.
    pub fn gather(&self, ranges: impl Iterator<Item = Range<usize>> + Clone) -> Floats<'static> {
        with_floats!(self, values => gather(values, ranges).into())
    }

    pub fn append(&mut self, other: &Floats<'_>) {
        let empty = self.len() == 0;
        match (&mut *self, other) {
            (Self::F32(values), Floats::F32(more)) => values.to_mut().extend_from_slice(more),
            (Self::F64(values), Floats::F64(more)) => values.to_mut().extend_from_slice(more),
            _ if empty => *self = with_floats!(other, more => more.to_vec().into()),
            _ => {
                let widened = (0..self.len()).map(|i| self.get(i)).chain((0..other.len()).map(|i| other.get(i)));
                *self = widened.collect::<Vec<f64>>().into();
            }
        }
    }
}

/// `Iterator::all` for a cheap test. Stopping only between chunks lets it vectorise.
pub fn all_are<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> bool {
    values.chunks(512).all(|chunk| chunk.iter().fold(true, |all, &value| all & test(value)))
}

/// The place of the first value that fails such a test.
pub fn first_not<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> Option<usize> {
    if all_are(values, &test) { None } else { values.iter().position(|&value| !test(value)) }
}

fn gather<T: Copy>(values: &[T], ranges: impl Iterator<Item = Range<usize>> + Clone) -> Vec<T> {
    let mut gathered = Vec::with_capacity(ranges.clone().map(|range| range.len()).sum());
    ranges.for_each(|range| gathered.extend_from_slice(&values[range]));
    gathered
}

/// Compressed sparse rows whose columns are in range, sorted and distinct within a row.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Csr<'a> {
    /// Where each row starts in `columns`, and where the last one ends. Need not start at 0.
    pub starts: Cow<'a, [usize]>,
    pub columns: Cow<'a, [u32]>,
    /// `None` when every entry is 1, as for categories: a pass then reads a third of the bytes.
    pub values: Option<Floats<'a>>,
    pub width: usize,
}

impl<'a> Csr<'a> {
    /// Checks the structure. Unsorted or repeated columns are sorted and summed in a copy.
    pub fn new(
        starts: Cow<'a, [usize]>,
        columns: Cow<'a, [u32]>,
        values: Option<Floats<'a>>,
        width: usize,
    ) -> Result<Self> {
        let stored = values.as_ref().map_or(columns.len(), Floats::len);
        if stored != columns.len() || !starts.is_sorted() || starts.last().is_none_or(|&end| end > stored) {
            return Err(Error::data("the row starts, columns and values of the sparse matrix do not agree"));
        }
        let all_ones = |values: &Floats| with_floats!(values, values => all_are(values, |value| value == 1.0));
        let matrix = Self { starts, columns, values: values.filter(|values| !all_ones(values)), width };
        // Counting descents over the whole array vectorises; those at a row start are then taken off.
        let used = &matrix.columns[matrix.entries(0..matrix.rows())];
        if used.iter().copied().max().is_some_and(|largest| largest as usize >= width) {
            return Err(Error::data(format!("the sparse matrix has a column index beyond its width of {width}")));
        }
        let descents = used.iter().zip(used.iter().skip(1)).filter(|(before, after)| before >= after).count();
        let at_starts = matrix.starts.windows(2).filter(|row| {
            row[0] > matrix.starts[0] && row[0] < row[1] && matrix.columns[row[0] - 1] >= matrix.columns[row[0]]
        });
        Ok(if descents == at_starts.count() { matrix } else { matrix.sorted() })
    }

    pub fn empty(width: usize) -> Self {
        Self { starts: vec![0].into(), columns: Cow::Borrowed(&[]), values: None, width }
    }

    fn sorted(&self) -> Csr<'static> {
        Self::sum(std::slice::from_ref(self))
    }

    /// Of matrices of one shape, whose rows need not be sorted.
    pub fn sum(parts: &[Self]) -> Csr<'static> {
        Csr::from_rows(parts[0].rows(), parts[0].width, |row, entries| {
            parts.iter().for_each(|part| entries.extend(part.row(row)));
            entries.sort_by_key(|entry| entry.0);
            entries.dedup_by(|later, kept| {
                let repeated = later.0 == kept.0;
                kept.1 += if repeated { later.1 } else { 0.0 };
                repeated
            });
        })
    }

    /// Builds a matrix from the sorted entries that `fill` gives for each row.
    pub fn from_rows(rows: usize, width: usize, mut fill: impl FnMut(usize, &mut Vec<(usize, f64)>)) -> Csr<'static> {
        let mut starts = vec![0];
        let mut columns = Vec::new();
        let mut values = Vec::new();
        let mut entries = Vec::new();
        for row in 0..rows {
            entries.clear();
            fill(row, &mut entries);
            columns.extend(entries.iter().map(|entry| entry.0 as u32));
            values.extend(entries.iter().map(|entry| entry.1));
            starts.push(columns.len());
        }
        Csr { starts: starts.into(), columns: columns.into(), values: Some(values.into()), width }
    }

    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn entries(&self, rows: Range<usize>) -> Range<usize> {
        self.starts[rows.start]..self.starts[rows.end]
    }

    #[inline]
    pub fn row(&self, row: usize) -> impl ExactSizeIterator<Item = (usize, f64)> + '_ {
        // Slices of their own let a loop keep all this in registers.
        let entries = self.entries(row..row + 1);
        let (single, double): (&[f32], &[f64]) = match &self.values {
            Some(Floats::F32(values)) => (&values[entries.clone()], &[]),
            Some(Floats::F64(values)) => (&[], &values[entries.clone()]),
            None => (&[], &[]),
        };
        let value = move |at: usize| double.get(at).copied().or_else(|| single.get(at).map(|&value| value.into()));
        self.columns[entries].iter().enumerate().map(move |(at, &column)| (column as usize, value(at).unwrap_or(1.0)))
    }

    pub fn slice(&self, rows: Range<usize>) -> Csr<'_> {
        let starts = self.starts[rows.start..=rows.end].into();
        let values = self.values.as_ref().map(Floats::view);
        Csr { starts, columns: self.columns[..].into(), values, width: self.width }
    }

    pub fn take(&self, rows: &[usize]) -> Csr<'static> {
        let ranges = rows.iter().map(|&row| self.entries(row..row + 1));
        let ends = ranges.clone().scan(0, |end, range| {
            *end += range.len();
            Some(*end)
        });
        Csr {
            starts: std::iter::once(0).chain(ends).collect(),
            columns: gather(&self.columns, ranges.clone()).into(),
            values: self.values.as_ref().map(|values| values.gather(ranges)),
            width: self.width,
        }
    }

    /// Only the columns whose `places` are in `kept`, which must keep their order.
    pub fn select(&self, places: &[u32], kept: Range<u32>) -> Csr<'static> {
        let stored = self.entries(0..self.rows()).len();
        let mut starts = vec![0];
        let mut count = 0;
        let (mut columns, mut entries) = (vec![0; stored + 1], vec![0; stored + 1]);
        for ends in self.starts.windows(2) {
            // Writing every entry, and keeping some, costs less than a branch that cannot be foreseen.
            for (entry, &column) in (ends[0]..).zip(&self.columns[ends[0]..ends[1]]) {
                let place = places[column as usize].wrapping_sub(kept.start);
                columns[count] = place;
                entries[count] = entry;
                count += usize::from((place as usize) < kept.len());
            }
            starts.push(count);
        }
        columns.truncate(count);
        let values = self.values.as_ref().map(|values| {
            with_floats!(values, values => entries[..count].iter().map(|&entry| values[entry]).collect::<Vec<_>>().into())
        });
        Csr { starts: starts.into(), columns: columns.into(), values, width: kept.len() }
    }

    /// Builds a matrix of `rows` rows from the entries that `column` gives for each of its `width` columns.
    pub fn from_columns<I: Iterator<Item = (usize, f64)>>(
        rows: usize,
        width: usize,
        column: impl Fn(usize) -> I,
    ) -> Csr<'static> {
        /// How many entries ahead the places to write to are fetched.
        const LOOKAHEAD: usize = 16;
        let mut starts = vec![0; rows + 2];
        (0..width).for_each(|index| column(index).for_each(|(row, _)| starts[row + 2] += 1));
        (2..starts.len()).for_each(|row| starts[row] += starts[row - 1]);
        let mut columns = vec![0; starts[rows + 1]];
        let mut values = vec![0.0; starts[rows + 1]];
        for index in 0..width {
            let mut later = column(index).skip(LOOKAHEAD);
            column(index).for_each(|(row, value)| {
                let soon = later.next().map_or(0, |(row, _)| starts[row + 1]);
                prefetch(&columns, soon);
                prefetch(&values, soon);
                columns[starts[row + 1]] = index as u32;
                values[starts[row + 1]] = value;
                starts[row + 1] += 1;
            });
        }
        starts.pop();
        Csr { starts: starts.into(), columns: columns.into(), values: Some(values.into()), width }
    }

    pub fn append(&mut self, other: &Csr<'_>) {
        let end = self.columns.len();
        let added = other.entries(0..other.rows());
        debug_assert_eq!(end, self.starts[self.rows()]);
        if self.values.is_some() || other.values.is_some() {
            let ones = |count| Floats::from(vec![1.0f32; count]);
            let more = other.values.as_ref().map_or_else(|| ones(added.len()), |values| values.slice(added.clone()));
            self.values.get_or_insert_with(|| ones(end)).append(&more);
        }
        self.starts.to_mut().extend(other.starts[1..].iter().map(|start| start - added.start + end));
        self.columns.to_mut().extend_from_slice(&other.columns[added]);
        self.width = self.width.max(other.width);
    }

    pub fn bytes(&self) -> usize {
        8 * self.starts.len() + 4 * self.columns.len() + self.values.as_ref().map_or(0, Floats::bytes)
    }
}
