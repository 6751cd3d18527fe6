//! The linear map from state weights to each token's scores, and its transpose.
//!
//! Most uses are of a few attributes that occur with many labels. Those get a full row of labels, which vector
//! code adds at once. The rest, nearly all of the weights, stay packed.

use std::ops::Range;

use osculate_numerics::simd::chain::{Grid, LANES, add_row, combine};
use osculate_numerics::simd::{prefetch, prefetch_near, vectorised};

use super::Sequences;
use super::features::Features;
use super::lattice::Pace;
use super::vocabulary::span;
use crate::Result;

/// How many uses ahead memory is asked for.
const LOOKAHEAD: usize = 24;
/// An attribute with this many uses repays a row even if few of its labels have weights.
const MANY_USES: usize = 200;

/// Uses of attributes, token by token.
struct Uses<T> {
    items: Vec<T>,
    /// Empty if all are 1.
    values: Vec<f64>,
    token_ends: Vec<usize>,
}

impl<T: Copy> Uses<T> {
    fn new() -> Self {
        Self { items: Vec::new(), values: Vec::new(), token_ends: Vec::new() }
    }

    fn push(&mut self, item: T, value: Option<f64>) {
        self.items.push(item);
        self.values.extend(value);
    }

    /// Where the uses of some tokens lie.
    #[inline(always)]
    fn places(&self, tokens: Range<usize>) -> Range<usize> {
        span(&self.token_ends, tokens.start).start..self.token_ends[tokens.end - 1]
    }

    #[inline(always)]
    fn of(&self, tokens: Range<usize>) -> impl Iterator<Item = (T, f64)> + Clone + '_ {
        let uses = self.places(tokens);
        let values = self.values.get(uses.clone()).unwrap_or(&[]);
        self.items[uses].iter().enumerate().map(|(place, &item)| (item, values.get(place).copied().unwrap_or(1.0)))
    }

    /// As many uses as the token has, a little later on.
    #[inline(always)]
    fn ahead(&self, token: usize) -> &[T] {
        let uses = span(&self.token_ends, token);
        self.items.get(uses.start + LOOKAHEAD..uses.end + LOOKAHEAD).unwrap_or(&[])
    }
}

/// A use of an attribute that has no row.
#[derive(Clone, Copy)]
struct Packed {
    /// The places of its weights, from and to.
    start: u32,
    end: u32,
    /// Counted from the start of the sequence.
    token: u32,
}

pub(super) struct States<'a> {
    features: &'a Features,
    /// The attribute of each full row.
    row_attributes: Vec<usize>,
    rows: Uses<u32>,
    /// Within a sequence these go by their number of weights, so that the processor foresees where each loop ends.
    packed: Uses<Packed>,
}

/// Numbers for the state weights, with those of the busy attributes in full rows.
pub(super) struct Spread<T> {
    pub packed: T,
    pub rows: Grid,
}

impl<'a> States<'a> {
    pub fn new(pace: &Pace<'_>, data: &Sequences, features: &'a Features) -> Result<Self> {
        let mut counts = vec![0usize; data.attribute_names.len()];
        data.attributes.iter().for_each(|&attribute| counts[attribute as usize] += 1);
        let vectors = features.labels().div_ceil(LANES);
        // A row has to be filled and read back in every pass, which only repeated use repays.
        let is_busy = |&attribute: &usize| {
            let weights = features.of(attribute).len();
            let uses = counts[attribute];
            weights >= vectors.max(2) * if uses >= MANY_USES { 1 } else { 2 } && uses >= 16
        };
        let mut row_attributes: Vec<usize> = (0..counts.len()).filter(is_busy).collect();
        row_attributes.sort_by_key(|&attribute| std::cmp::Reverse(counts[attribute]));
        // An empty range stands for a row.
        let mut places: Vec<(u32, u32)> = (0..counts.len())
            .map(|attribute| features.of(attribute))
            .map(|at| (at.start as u32, at.end as u32))
            .collect();
        row_attributes.iter().zip(0..).for_each(|(&attribute, row)| places[attribute] = (row, 0));

        let mut rows = Uses::new();
        let mut packed = Uses::new();
        let has_values = !data.values.is_empty();
        let mut waiting = Vec::new();
        for sequence in 0..data.len() {
            let tokens = data.tokens_of(sequence);
            let mut add = |place: usize| {
                for (attribute, value) in data.entries(tokens.start + place).filter(|entry| entry.1 != 0.0) {
                    match places[attribute] {
                        (row, 0) => rows.push(row, has_values.then_some(value)),
                        (start, end) => waiting.push((Packed { start, end, token: place as u32 }, value)),
                    }
                }
                rows.token_ends.push(rows.items.len());
                packed.token_ends.push(packed.items.len() + waiting.len());
            };
            pace.forwards(tokens.len(), |places| places.for_each(&mut add))?;
            waiting.sort_by_key(|(used, _)| used.end - used.start);
            waiting.drain(..).for_each(|(used, value)| packed.push(used, has_values.then_some(value)));
        }
        Ok(Self { features, row_attributes, rows, packed })
    }

    pub fn full_rows(&self) -> usize {
        self.row_attributes.len()
    }

    pub fn zeros(&self) -> Spread<Vec<f64>> {
        Spread { packed: vec![0.0; self.features.len()], rows: Grid::zeros(self.full_rows(), self.features.labels()) }
    }

    pub fn spread<'w>(&self, weights: &'w [f64]) -> Spread<&'w [f64]> {
        let mut rows = Grid::zeros(self.full_rows(), self.features.labels());
        for (row, &attribute) in self.row_attributes.iter().enumerate() {
            for place in self.features.of(attribute) {
                rows[row][self.features.state_labels[place] as usize] = weights[place];
            }
        }
        Spread { packed: weights, rows }
    }

    /// Undoes `spread`.
    pub fn pack(&self, mut sums: Spread<Vec<f64>>) -> Vec<f64> {
        for (row, &attribute) in self.row_attributes.iter().enumerate() {
            for place in self.features.of(attribute) {
                sums.packed[place] = sums.rows[row][self.features.state_labels[place] as usize];
            }
        }
        sums.packed
    }

    /// Writes a row of `scores` for each of `tokens`.
    pub fn score(
        &self,
        pace: &Pace<'_>,
        tokens: Range<usize>,
        weights: &Spread<&[f64]>,
        scores: &mut Grid,
    ) -> Result<()> {
        pace.forwards(tokens.len(), |places| {
            vectorised!(simd => for (place, token) in places.clone().map(|place| (place, tokens.start + place)) {
                self.prefetch_rows(token, &weights.rows);
                self.prefetch_packed(token, weights.packed);
                let terms = self.rows.of(token..token + 1).map(|(row, value)| (row as usize, value));
                combine(simd, &weights.rows, terms, &mut scores[place], false);
            })
        })?;
        let width = scores.width;
        let scores = scores.all_mut();
        self.visit_packed(pace, tokens, |token, label, place, value| {
            scores[token * width + label] += value * weights.packed[place];
        })
    }

    /// Shows `visit` the token, the label, the weight's place and the value, for each packed weight of a sequence.
    #[inline(always)]
    fn visit_packed(
        &self,
        pace: &Pace<'_>,
        tokens: Range<usize>,
        mut visit: impl FnMut(usize, usize, usize, f64),
    ) -> Result<()> {
        let labels = &self.features.state_labels[..];
        pace.forwards(tokens.len(), |stretch| {
            for (used, value) in self.packed.of(tokens.start + stretch.start..tokens.start + stretch.end) {
                let places = used.start as usize..used.end as usize;
                for (place, &label) in places.clone().zip(&labels[places]) {
                    visit(used.token as usize, label as usize, place, value);
                }
            }
        })
    }

    /// Starts loading what the packed uses of a token, or of one near it, will need.
    #[inline(always)]
    fn prefetch_packed(&self, token: usize, numbers: &[f64]) {
        for used in &self.packed.items[self.packed.places(token..token + 1)] {
            prefetch(numbers, used.start as usize);
            prefetch(&self.features.state_labels, used.start as usize);
        }
    }

    #[inline(always)]
    fn prefetch_rows(&self, token: usize, grid: &Grid) {
        for &row in self.rows.ahead(token) {
            for line in 0..(grid.width / LANES).min(4) {
                prefetch_near(grid.all(), row as usize * grid.width + line * LANES);
            }
        }
    }

    /// The transpose of `score`: adds each token's `slopes` to the sums of its attributes, times `weight`. `squared`
    /// squares the attributes' values.
    pub fn add_slopes(
        &self,
        pace: &Pace<'_>,
        tokens: Range<usize>,
        slopes: &Grid,
        (weight, squared): (f64, bool),
        sums: &mut Spread<Vec<f64>>,
    ) -> Result<()> {
        let factor = |value: f64| weight * if squared { value * value } else { value };
        pace.forwards(tokens.len(), |stretch| {
            vectorised!(simd => for place in stretch.clone() {
                let slopes = &slopes[place];
                let token = tokens.start + place;
                self.prefetch_packed(token, &sums.packed);
                self.prefetch_rows(token, &sums.rows);
                for (row, value) in self.rows.of(token..token + 1) {
                    add_row(simd, &mut sums.rows[row as usize], factor(value), slopes);
                }
            })
        })?;
        let (width, slopes, sums) = (slopes.width, slopes.all(), &mut sums.packed[..]);
        self.visit_packed(pace, tokens, |token, label, place, value| {
            sums[place] += factor(value) * slopes[token * width + label];
        })
    }
}
