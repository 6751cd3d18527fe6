//! Numbers, names and notes as the command says them.

use osculate::{Report, Wording};

/// A number to about five significant digits.
pub fn figure(value: f64) -> String {
    let trimmed = |digits: &str| {
        if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }.to_owned()
    };
    if value == 0.0 {
        return "0".into();
    }
    if (1e-3..1e7).contains(&value.abs()) {
        let decimals = (4.0 - value.abs().log10().floor()).max(0.0) as usize;
        return trimmed(&format!("{value:.decimals$}"));
    }
    let text = format!("{value:.3e}");
    text.split_once('e').map_or(text.clone(), |(digits, power)| format!("{}e{power}", trimmed(digits)))
}

/// A number to three significant digits, but with all that are before its point.
pub fn brief(value: f64) -> String {
    figure(if value.abs() >= 100.0 { value.round() } else { format!("{value:.2e}").parse().unwrap_or(value) })
}

pub fn source_name(path: &std::path::Path) -> std::borrow::Cow<'_, str> {
    path.file_name().filter(|name| *name != "-").map_or("standard input".into(), |name| name.to_string_lossy())
}

/// Settles the words of all that a report has to say.
pub fn reword(report: &mut Report, wording: &dyn Wording) {
    for note in report.notes.iter_mut().chain(&mut report.warnings).chain(&mut report.message) {
        *note = note.worded(wording).into();
    }
}
