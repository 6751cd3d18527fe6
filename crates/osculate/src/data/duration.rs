//! Durations and times of day, as days.

/// Dates and durations are counted in days.
pub const SECONDS_PER_DAY: f64 = 86_400.0;

/// `6:30`, `30:15:00.5`, and `-1 days +23:59:00` as pandas writes it.
pub fn parse_duration(text: &str) -> Option<f64> {
    let (days, clock) = match text.split_once(" day") {
        Some((days, rest)) => (days.parse::<i32>().ok()?, rest.trim_start_matches(['s', ',', ' ', '+'])),
        None if text.contains(':') => (0, text),
        None => return None,
    };
    if clock.is_empty() {
        return Some(days.into());
    }
    let (sign, clock) = clock.strip_prefix('-').map_or((1.0, clock), |rest| (-1.0, rest));
    let (hours, rest) = clock.split_once(':')?;
    let (minutes, seconds) = rest.split_once(':').unwrap_or((rest, "00"));
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let is_sixtieth = |part: &str| matches!(part.as_bytes(), [b'0'..=b'5', b'0'..=b'9']);
    let (whole, fraction) = seconds.split_once('.').unwrap_or((seconds, ""));
    if !(is_digits(hours) && is_sixtieth(minutes) && is_sixtieth(whole) && is_digits(fraction)) {
        return None;
    }
    let [hours, minutes, seconds] = [hours, minutes, seconds].map(|part| part.parse::<f64>().ok());
    Some(f64::from(days) + sign * (3600.0 * hours? + 60.0 * minutes? + seconds?) / SECONDS_PER_DAY)
}

/// As `08:30:00`, to the millisecond.
pub fn duration_level(days: f64) -> String {
    let ticks = (days.abs() * SECONDS_PER_DAY * 1e3).round() as u64;
    let sign = if days < 0.0 { "-" } else { "" };
    let clock = format!("{sign}{:02}:{:02}:{:02}", ticks / 3_600_000, ticks / 60_000 % 60, ticks / 1000 % 60);
    if ticks.is_multiple_of(1000) { clock } else { format!("{clock}.{:03}", ticks % 1000) }
}
