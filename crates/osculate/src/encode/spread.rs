//! How the values of a column are spread, in a histogram that does not depend on how the rows are split.

use serde::{Deserialize, Serialize};

/// Values lose their last bits until no more than this many are distinct.
const MOST_BUCKETS: usize = 8192;
/// The shares of the knots that follow the rows, the distinct values and the range.
const BY_ROWS: f64 = 0.7;
const BY_VALUES: f64 = 0.2;
const BY_RANGE: f64 = 0.1;
/// A counter has at least so many values, whose steps differ by less than this share.
const FEWEST_TICKS: usize = 30;
const UNEVEN: f64 = 0.01;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Spread {
    dropped_bits: u32,
    /// The least value of each bucket, rising, and its weight.
    buckets: Vec<(f64, f64)>,
    highest: f64,
}

/// Bits that sort as the numbers do.
fn ordered(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    if bits >> 63 == 0 { bits | 1 << 63 } else { !bits }
}

impl Spread {
    /// Of the finite values in rows with weight.
    pub fn of(values: &[f64], weights: &[f64]) -> Self {
        let mut found = hashbrown::HashMap::with_hasher(foldhash::fast::FixedState::default());
        let mut spread = Self { highest: f64::MIN, ..Self::default() };
        for (row, &value) in values.iter().enumerate() {
            let weight = weights.get(row).copied().unwrap_or(1.0);
            if !value.is_finite() || weight == 0.0 {
                continue;
            }
            let bucket: &mut (f64, f64) = found.entry(ordered(value) >> spread.dropped_bits).or_insert((value, 0.0));
            *bucket = (bucket.0.min(value), bucket.1 + weight);
            spread.highest = spread.highest.max(value);
            if found.len() > 2 * MOST_BUCKETS {
                spread.settle(found.drain().map(|entry| entry.1).collect());
                found.extend(spread.buckets.iter().map(|&bucket| (ordered(bucket.0) >> spread.dropped_bits, bucket)));
            }
        }
        spread.settle(found.into_values().collect());
        spread
    }

    pub fn absorb(&mut self, other: &Self) {
        (self.dropped_bits, self.highest) =
            (self.dropped_bits.max(other.dropped_bits), self.highest.max(other.highest));
        self.settle([&self.buckets[..], &other.buckets].concat());
    }

    fn settle(&mut self, mut buckets: Vec<(f64, f64)>) {
        buckets.sort_by(|a, b| a.0.total_cmp(&b.0));
        loop {
            let key = |value: f64| ordered(value) >> self.dropped_bits;
            buckets.dedup_by(|next, kept| (key(next.0) == key(kept.0)).then(|| kept.1 += next.1).is_some());
            if buckets.len() <= MOST_BUCKETS {
                break self.buckets = buckets;
            }
            self.dropped_bits += 1;
        }
    }

    /// The distinct values, or a lower bound if they are thousands.
    pub fn distinct(&self) -> usize {
        self.buckets.len()
    }

    pub fn range(&self) -> (f64, f64) {
        self.buckets.first().map_or((0.0, 0.0), |lowest| (lowest.0, self.highest))
    }

    /// Whether it may count time: it has many values, at even steps and equally often.
    pub fn is_counter(&self) -> bool {
        let (low, high) = self.range();
        let step = (high - low) / (self.distinct() as f64 - 1.0);
        let is_even =
            |pair: &[(f64, f64)]| pair[0].1 == pair[1].1 && ((pair[1].0 - pair[0].0) / step - 1.0).abs() < UNEVEN;
        self.distinct() >= FEWEST_TICKS && self.buckets.windows(2).all(is_even)
    }

    pub fn quantile(&self, share: f64) -> f64 {
        let mut left = share * self.buckets.iter().map(|bucket| bucket.1).sum::<f64>();
        let middle = self.buckets.iter().find(|bucket| {
            left -= bucket.1;
            left <= 0.0
        });
        middle.map_or(0.0, |bucket| bucket.0)
    }

    /// The least and the most that the value with so much weight before it can be.
    pub fn range_at(&self, mut before: f64) -> [f64; 2] {
        let passed = self
            .buckets
            .iter()
            .take_while(|bucket| {
                before -= bucket.1;
                before >= 0.0
            })
            .count();
        let least = self.buckets.get(passed).map_or(self.highest, |bucket| bucket.0);
        let most = self.buckets.get(passed + 1).map_or(self.highest, |next| next.0.next_down());
        [least, if self.dropped_bits == 0 { least } else { most }]
    }

    /// About `count` values of the data, rising, with both its ends. All of them, if there are no more.
    pub fn knots(&self, count: usize) -> Vec<f64> {
        let (low, high) = self.range();
        let buckets = &self.buckets;
        let mut knots = vec![low];
        // A frequent value is worth one knot, however frequent.
        let mut cap = f64::INFINITY;
        let capped = |cap: f64| buckets.iter().map(|bucket| bucket.1.min(cap)).sum::<f64>();
        (0..8).for_each(|_| cap = capped(cap) / (BY_ROWS * count as f64));
        let step = 1.0 / (count - 1) as f64;
        let total = capped(cap);
        let mut covered = 0.0;
        for pair in buckets.windows(2) {
            let [before, bucket] = [pair[0], pair[1]];
            let distance = (bucket.0 / 2.0 - before.0 / 2.0) / (high / 2.0 - low / 2.0);
            let weight = (before.1.min(cap) + bucket.1.min(cap)) / (2.0 * total);
            covered += BY_ROWS * weight + BY_VALUES / buckets.len() as f64 + BY_RANGE * distance;
            if buckets.len() <= count || covered >= step || bucket.1 >= cap {
                knots.push(bucket.0);
                covered = if covered >= step { (covered - step).min(step / 2.0) } else { 0.0 };
            }
        }
        knots.push(high);
        knots.dedup();
        knots
    }
}
