//! The library's settings as the command line names them.

use osculate::Wording;

/// Settings whose flags are not simply their names with hyphens.
const RENAMED: &[(&str, &str)] = &[
    ("categorical_features", "categorical"),
    ("crosses", "cross"),
    ("kind", "interval-kind"),
    ("robust", "errors"),
    ("standardize", "no-standardize"),
    ("text_features", "text"),
    ("times", "holdout-last"),
];

/// Words a note with flags in place of settings.
pub struct FlagWording;

impl Wording for FlagWording {
    fn setting(&self, name: &str) -> String {
        let flag = RENAMED.iter().find(|(setting, _)| *setting == name).map_or(name, |(_, flag)| flag);
        format!("--{}", flag.trim_end_matches("_column").replace('_', "-"))
    }

    fn advice(&self, setting: &str, value: &str) -> String {
        format!("fit with {} {value}", self.setting(setting))
    }
}
