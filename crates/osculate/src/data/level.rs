//! What a level means, however a frame, a file or a spreadsheet spells it.

use std::borrow::Cow;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};
use osculate_numerics::random::mix;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::canonical_level;

const MILLISECONDS_PER_DAY: f64 = 1e3 * super::SECONDS_PER_DAY;

/// Text with each accent joined to its letter (NFC). macOS stores them apart.
pub fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc(text) { text.into() } else { text.nfc().collect::<String>().into() }
}

/// Equal for spellings of one level. Outer spaces do not count, nor how accents are stored. `7.0` is `7`, true and
/// false are 1 and 0 in any letter case, and an ISO 8601 date or time is the moment that it names.
pub(crate) fn level_key(text: &str) -> Cow<'_, str> {
    let text = text.trim();
    match text.as_bytes() {
        [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, b' ' | b'T', ..] => {
            moment(text).map_or(text.into(), |days| date_level(days).into())
        }
        word if word.eq_ignore_ascii_case(b"true") => "1".into(),
        word if word.eq_ignore_ascii_case(b"false") => "0".into(),
        [.., b'0'] => composed(canonical_level(text)),
        [.., b'1'..=b'9'] if text.len() > 10 => single_precision(text).map_or_else(|| composed(text), Cow::Owned),
        _ => composed(text),
    }
}

/// Equal for spellings of one level.
pub(crate) fn hash_level(level: &str) -> u64 {
    level_key(level).bytes().fold(0, |hash, byte| mix(hash, byte.into()))
}

/// The shortest spelling of a fraction that was widened from single precision, and written to 15 digits or more, such
/// as 0.10000000149011612.
fn single_precision(text: &str) -> Option<String> {
    let value: f64 = text.parse().ok()?;
    let single = value as f32;
    let is_widened = (f64::from(single) - value).abs() <= 1e-14 * value.abs() && value.to_string() == text;
    (single.fract() != 0.0 && is_widened).then(|| single.to_string())
}

/// In days since 1970.
fn moment(text: &str) -> Option<f64> {
    let (day, time) = NaiveDate::parse_and_remainder(text, "%Y-%m-%d").ok()?;
    let time = time.get(1..)?.trim_end_matches("UTC").trim_end_matches('Z').trim_end();
    let plain = ["%H:%M:%S%.f", "%H:%M"].iter().find_map(|format| NaiveTime::parse_from_str(time, format).ok());
    let zoned = || DateTime::parse_from_str(&format!("{day} {time}"), "%Y-%m-%d %H:%M:%S%.f%#z").ok();
    let moment = plain.map(|time| NaiveDateTime::new(day, time).and_utc()).or_else(|| Some(zoned()?.to_utc()))?;
    Some(moment.timestamp_micros() as f64 / 1e3 / MILLISECONDS_PER_DAY)
}

/// Days since 1970 in ISO 8601, to the millisecond, and without the time at midnight.
pub fn date_level(days: f64) -> String {
    match DateTime::from_timestamp_millis((days * MILLISECONDS_PER_DAY).round() as i64) {
        Some(moment) if moment.time() == NaiveTime::MIN => moment.date_naive().to_string(),
        Some(moment) => moment.naive_utc().to_string(),
        None => days.to_string(),
    }
}

/// A number, or a date such as 2021-01-31, with any time of day, as days since 1970.
pub fn number_or_date(text: &str) -> Option<f64> {
    let text = text.trim();
    text.parse().ok().or_else(|| moment(text)).or_else(|| moment(&format!("{text} 00:00")))
}

/// Whether text is one of the usual ways in which a text file marks a missing cell.
pub fn marks_missing(text: &str) -> bool {
    matches!(text, "" | "NA" | "?" | "#N/A")
        || ["nan", "null", "n/a"].iter().any(|word| text.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_share_a_key_only_within_their_group() {
        let groups: [&[&str]; 9] = [
            &["0.1", "0.10000000149011612", "0.100000001490116"],
            &["Orl\u{e9}ans", " Orle\u{301}ans\u{a0}"],
            &["7", "7.0 ", "7.00"],
            &["007"],
            &["true", "TRUE", "True", "1"],
            &["2020-01-31", "2020-01-31 00:00:00", "2020-01-31T00:00:00.000000Z", "2020-01-31 01:00:00+01:00"],
            &["2020-01-31 12:30", "2020-01-31T12:30:00.000000+0000", "2020-01-31 12:30:00 UTC"],
            &["2020-01-31 was cold"],
            &["NA"],
        ];
        let all = || groups.iter().enumerate().flat_map(|(group, texts)| texts.iter().map(move |text| (group, text)));
        for ((one, left), (other, right)) in all().flat_map(|left| all().map(move |right| (left, right))) {
            assert_eq!(level_key(left) == level_key(right), one == other, "{left} and {right}");
        }
        assert_eq!(date_level(18_292.0), "2020-01-31");
    }
}
