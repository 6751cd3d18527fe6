//! Dates and times, as days since 1970-01-01 00:00 UTC.

use std::time::SystemTime;

use chrono::format::{self, Parsed, StrftimeItems};
use chrono::{DateTime, Month, NaiveDate, NaiveTime, Timelike};
use osculate::internal::SECONDS_PER_DAY;
pub(crate) fn format(days: f64) -> String {
    osculate::internal::date_level(days)
}

use crate::DateOrder;

const POSIX_LAST_YEAR: i32 = 2068;

/// With no `order`, only a date that has one meaning is read.
pub(crate) fn parse(text: &str, order: Option<DateOrder>) -> Option<f64> {
    parse_until(text, order, POSIX_LAST_YEAR)
}

/// The year after this one. Two digits that would mean a later year may as well mean a century before.
pub(crate) fn next_year() -> i32 {
    const SECONDS_PER_YEAR: u64 = 31_556_952;
    1971 + SystemTime::UNIX_EPOCH.elapsed().map_or(0, |age| age.as_secs() / SECONDS_PER_YEAR) as i32
}

/// A year of two digits is the latest that is not after `last_year`.
pub(crate) fn parse_until(text: &str, order: Option<DateOrder>, last_year: i32) -> Option<f64> {
    let Some(order) = order else {
        return match (
            parse_until(text, Some(DateOrder::DayFirst), last_year),
            parse_until(text, Some(DateOrder::MonthFirst), last_year),
        ) {
            (Some(one), Some(other)) => (one == other).then_some(one),
            (one, other) => one.or(other),
        };
    };
    let (date, seconds) = match text.find(':') {
        None => (text, 0.0),
        Some(colon) => {
            // SAS puts a colon between the date and the time, too.
            let start =
                if packed_fields(&text[..colon]).is_some() { colon } else { text[..colon].rfind([' ', 'T'])? };
            (text[..start].trim_end_matches([' ', ',']), seconds_of_day(&text[start + 1..])?)
        }
    };
    let days = (calendar_day(date, order, last_year)? - DateTime::UNIX_EPOCH.date_naive()).num_days();
    Some(days as f64 + seconds / SECONDS_PER_DAY)
}

fn digits(text: &str, most: usize) -> Option<u32> {
    (text.len() <= most && text.bytes().all(|byte| byte.is_ascii_digit())).then(|| text.parse().ok())?
}

/// Any three or more of a month's first letters, such as Sept.
fn named_month(text: &str) -> Option<u32> {
    let month: Month = text.get(..3)?.parse().ok()?;
    month.name().get(..text.len())?.eq_ignore_ascii_case(text).then(|| month.number_from_month())
}

/// The day, month and year of 03APR2020, as SAS and Stata write it.
fn packed_fields(text: &str) -> Option<[&str; 3]> {
    let (day, rest) = text.split_at(text.bytes().take(2).take_while(u8::is_ascii_digit).count());
    let (month, year) = rest.split_at_checked(3)?;
    (!day.is_empty() && named_month(month).is_some() && digits(year, 4).is_some()).then_some([day, month, year])
}

/// chrono's own formats would also take a year of one digit.
fn calendar_day(text: &str, order: DateOrder, last_year: i32) -> Option<NaiveDate> {
    let mut fields = text.split(['-', '/', '.', ' ', ',']).filter(|field| !field.is_empty());
    let [first, second, third] = match (fields.next()?, fields.next(), fields.next(), fields.next()) {
        (first, Some(second), Some(third), None) => [first, second, third],
        _ => packed_fields(text)?,
    };
    let (year, month, day) = if let Some(month) = named_month(first) {
        (third, month, second)
    } else if let Some(month) = named_month(second) {
        if first.len() == 4 { (first, month, third) } else { (third, month, first) }
    } else if text.contains([' ', ',']) || (text.contains('.') && text.len() < 8) {
        // A list or a version number such as 1.2.10.
        return None;
    } else if first.len() == 4 {
        (first, digits(second, 2)?, third)
    } else if order == DateOrder::DayFirst {
        (third, digits(second, 2)?, first)
    } else {
        (third, digits(first, 2)?, second)
    };
    let year = match (year.len(), digits(year, 4)?) {
        (4, year) => year as i32,
        (2, year) => last_year - (last_year - year as i32).rem_euclid(100),
        _ => return None,
    };
    NaiveDate::from_ymd_opt(year, month, digits(day, 2)?)
}

/// Seconds after midnight UTC, which a time zone can push outside the day.
fn seconds_of_day(text: &str) -> Option<f64> {
    let text = text.trim_end_matches("UTC").trim_end_matches('Z');
    let (clock, zone) = text.split_at(text.find(['+', '-']).unwrap_or(text.len()));
    let formats = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"];
    let time = formats.iter().find_map(|format| NaiveTime::parse_from_str(clock.trim_end(), format).ok())?;
    let mut parsed = Parsed::new();
    if !zone.is_empty() {
        format::parse(&mut parsed, zone, StrftimeItems::new("%#z")).ok()?;
    }
    let ahead = f64::from(parsed.offset().unwrap_or(0));
    Some(f64::from(time.num_seconds_from_midnight()) + f64::from(time.nanosecond()) * 1e-9 - ahead)
}
