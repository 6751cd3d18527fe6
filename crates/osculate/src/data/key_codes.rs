//! From the keys of all the rows, wherever they live, to the numbers that each row carries.

use std::collections::{BTreeSet, HashMap};

use osculate_engine::design::RowKeys;
use osculate_numerics::random::mix;
use serde::{Deserialize, Serialize};

use super::Keys;
use crate::{Error, Result};

type ByKey<T> = HashMap<u64, T, foldhash::fast::FixedState>;

/// An entry of a hash table, with the room that the table keeps spare.
const ENTRY_BYTES: usize = 32;
/// Rows that have only times are clustered in so many spans: long enough to hold most dependence, and enough for
/// errors.
const SPANS: usize = 30;

/// The distinct keys of some rows. Tallies of batches add up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct KeyTally {
    /// The sets of rows that are held out whole: each group, or with no groups each time.
    units: ByKey<Unit>,
    has_groups: bool,
    has_times: bool,
    has_clusters: bool,
    /// See `Keys::ways`.
    clusters: Vec<BTreeSet<u64>>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Unit {
    latest: f64,
    rows: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct KeyCodes {
    positions: ByKey<f32>,
    /// Whether positions go by time, so that only the first may be held out.
    pub is_timed: bool,
    pub has_groups: bool,
    /// Whether clusters were given. If not, any groups or spans of time stand in for them.
    pub has_clusters: bool,
    clusters: Vec<ByKey<u32>>,
}

/// The key of each row's unit, if the rows have groups or times.
fn units(keys: &Keys) -> impl Iterator<Item = u64> + '_ {
    let times = keys.times.iter().filter(|_| keys.groups.is_empty());
    keys.groups.iter().copied().chain(times.map(|time| (time + 0.0).to_bits()))
}

impl KeyTally {
    pub fn add(&mut self, keys: &Keys) {
        self.has_groups |= !keys.groups.is_empty();
        self.has_times |= !keys.times.is_empty();
        for (row, key) in units(keys).enumerate() {
            self.add_unit(key, Unit { latest: keys.times.get(row).copied().unwrap_or(f64::MIN), rows: 1 });
        }
        self.has_clusters |= !keys.clusters.is_empty();
        keys.ways().iter().enumerate().for_each(|(way, keys)| self.way(way).extend(keys.iter()));
    }

    fn way(&mut self, way: usize) -> &mut BTreeSet<u64> {
        self.clusters.resize_with(self.clusters.len().max(way + 1), BTreeSet::new);
        &mut self.clusters[way]
    }

    pub fn absorb(&mut self, other: Self) {
        self.has_groups |= other.has_groups;
        self.has_times |= other.has_times;
        other.units.into_iter().for_each(|(key, unit)| self.add_unit(key, unit));
        self.has_clusters |= other.has_clusters;
        other.clusters.into_iter().enumerate().for_each(|(way, mut keys)| self.way(way).append(&mut keys));
    }

    fn add_unit(&mut self, key: u64, more: Unit) {
        let unit = self.units.entry(key).or_insert(Unit { rows: 0, ..more });
        unit.latest = unit.latest.max(more.latest);
        unit.rows += more.rows;
    }

    /// Gives each unit a position from 0 to 1, such that those below any share hold about that share of the rows. The
    /// latest come first, others are in a random order, and the first of all is at 0.
    pub fn codes(self, seed: u64) -> Result<KeyCodes> {
        if self.units.len() == 1 {
            let name = if self.has_groups { "groups" } else { "times" };
            return Err(Error::setting(name, "has only one value, so no rows can be held out"));
        }
        let mut units: Vec<(u64, Unit)> = self.units.into_iter().collect();
        let draw = |key: u64| mix(seed, key);
        units.sort_unstable_by(|(a, first), (b, second)| {
            second.latest.total_cmp(&first.latest).then_with(|| draw(*a).cmp(&draw(*b)))
        });
        let all_rows: usize = units.iter().map(|(_, unit)| unit.rows).sum();
        let mut positions = ByKey::default();
        let mut earlier = 0;
        for (key, unit) in units {
            let middle = (earlier as f64 + 0.5 * unit.rows as f64) / all_rows as f64;
            positions.insert(key, if earlier == 0 { 0.0 } else { (middle as f32).min(1f32.next_down()) });
            earlier += unit.rows;
        }
        let clusters = self.clusters.into_iter().map(|way| way.into_iter().zip(0..).collect()).collect();
        Ok(KeyCodes {
            positions,
            is_timed: self.has_times,
            has_groups: self.has_groups,
            has_clusters: self.has_clusters,
            clusters,
        })
    }
}

impl KeyCodes {
    /// Whether the rows have groups or times.
    pub fn has_positions(&self) -> bool {
        !self.positions.is_empty()
    }

    /// How many there are in each of `Keys::ways`.
    pub fn clusters(&self) -> Vec<usize> {
        self.clusters.iter().map(HashMap::len).chain(self.spans()).collect()
    }

    fn spans(&self) -> Option<usize> {
        (self.is_timed && self.clusters.is_empty()).then(|| SPANS.min(self.positions.len()))
    }

    /// The memory that it takes, with the numbers of so many rows.
    pub fn bytes(&self, rows: usize) -> usize {
        let lists = usize::from(self.has_positions()) + self.clusters().len();
        ENTRY_BYTES * (self.positions.len() + self.clusters().iter().sum::<usize>()) + 4 * lists * rows
    }

    /// For some of the rows that were tallied.
    pub fn of(&self, keys: &Keys) -> Result<RowKeys<'static>> {
        fn look_up<T: Copy>(codes: &ByKey<T>, keys: impl Iterator<Item = u64>) -> Result<Vec<T>> {
            let changed = || Error::data("the groups, times or clusters changed while they were being read");
            keys.take_while(|_| !codes.is_empty()).map(|key| codes.get(&key).copied().ok_or_else(changed)).collect()
        }
        let ways = keys.ways();
        let clusters = self.clusters.iter().enumerate().map(|(way, codes)| {
            Ok(look_up(codes, ways.get(way).into_iter().flat_map(|keys| keys.iter().copied()))?.into())
        });
        let mut clusters: Vec<_> = clusters.collect::<Result<_>>()?;
        let positions = look_up(&self.positions, units(keys))?;
        let spans =
            |count: usize| positions.iter().map(|&position| (f64::from(position) * count as f64) as u32).collect();
        clusters.extend(self.spans().map(spans));
        Ok(RowKeys { positions: positions.into(), clusters, ..RowKeys::default() })
    }
}
