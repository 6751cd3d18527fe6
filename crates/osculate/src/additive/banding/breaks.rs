//! The round numbers at which a column may be cut.

use chrono::{DateTime, Datelike, NaiveDate};

/// A place to cut, with a measure of how awkward the number is: 0 for 50, 1 for 35 and 2 for 37.
#[derive(Clone, Copy)]
pub(super) struct Break {
    pub value: f64,
    pub awkwardness: f64,
}

/// The number of fewest digits that is above `low` and no more than `high`. A last digit of 5 counts as half of one.
fn roundest(low: f64, high: f64) -> Break {
    if low < 0.0 && high >= 0.0 {
        return Break { value: 0.0, awkwardness: 0.0 };
    }
    let first = low.abs().max(high.abs()).log10().floor() as i32;
    for place in 0..2 * f64::DIGITS as i32 {
        let (power, digit) = (first - (place + 1) / 2, if place % 2 == 0 { 1.0 } else { 5.0 });
        let count = (high / (digit * 10f64.powi(power))).floor();
        // Division may have rounded either way, and text gives the double that a person would type.
        let typed =
            [1.0, 0.0, -1.0].into_iter().filter_map(|by| format!("{}e{power}", (count + by) * digit).parse().ok());
        if let Some(value) = typed.into_iter().find(|&value| low < value && value <= high) {
            return Break { value, awkwardness: place.into() };
        }
    }
    Break { value: high, awkwardness: 2.0 * f64::from(f64::DIGITS) }
}

/// The same for days since 1970: the start of a year, a quarter or a month, or else any day or time.
fn roundest_date(low: f64, high: f64) -> Break {
    let start = |months: u32| {
        let day =
            DateTime::UNIX_EPOCH.date_naive().checked_add_signed(chrono::TimeDelta::try_days(high.floor() as i64)?)?;
        let first = NaiveDate::from_ymd_opt(day.year(), day.month0() / months * months + 1, 1)?;
        Some(high.floor() - (day - first).num_days() as f64)
    };
    let starts = [start(12), start(3), start(1), Some(high.floor()), Some((24.0 * high).floor() / 24.0), Some(high)];
    let mut found = starts.into_iter().zip([0.0, 1.0, 2.0, 8.0, 10.0, 14.0]);
    let first = found.find_map(|(value, awkwardness)| {
        Some(Break { value: value.filter(|&own| low < own && own <= high)?, awkwardness })
    });
    first.unwrap_or(Break { value: high, awkwardness: 0.0 })
}

/// Rising, with some value between each and the next. `values` come with their exposures. They are cut into about so
/// many slices of equal exposure, each of which offers its roundest number.
pub(super) fn candidates(mut values: Vec<(f64, f64)>, slices: usize, are_dates: bool) -> Vec<Break> {
    let roundest = if are_dates { roundest_date } else { roundest };
    values.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    values.dedup_by(|next, kept| (next.0 == kept.0).then(|| kept.1 += next.1).is_some());
    let slice = values.iter().map(|value| value.1).sum::<f64>() / slices as f64;
    let mut breaks = Vec::<Break>::new();
    let (mut first, mut covered) = (0, 0.0);
    for last in 1..values.len() {
        covered += values[last - 1].1;
        // A frequent value can be cut off on either side.
        let is_before_frequent = values.get(last + 1).is_none_or(|next| next.1 >= slice);
        if covered >= slice || values[last].1 >= slice || is_before_frequent {
            breaks.push(roundest(values[first].0, values[last].0));
            (first, covered) = (last, 0.0);
        }
    }
    // Digits that every candidate needs, as those of a year do, are no fault of any.
    let least = breaks.iter().map(|own| own.awkwardness).fold(f64::MAX, f64::min);
    breaks.iter_mut().for_each(|own| own.awkwardness -= least);
    breaks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_roundest_number_is_within_its_ends() {
        let ends = [(24.0, 31.0), (31.0, 38.0), (36.0, 37.0), (0.29, 0.3), (-7.3, -4.1), (-1.0, 3.0), (1e300, 3e300)];
        assert_eq!(ends.map(|(low, high)| roundest(low, high).value), [30.0, 35.0, 37.0, 0.3, -5.0, 0.0, 3e300]);
        assert_eq!(roundest(1.0, 1f64.next_up()).value, 1f64.next_up());
        let days = [(-9.0, 200.0), (10.0, 100.0), (10.0, 40.0), (3.5, 9.5)];
        assert_eq!(days.map(|(low, high)| roundest_date(low, high).value), [0.0, 90.0, 31.0, 9.0]);
    }
}
