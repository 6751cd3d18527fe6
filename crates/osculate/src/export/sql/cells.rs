//! Reads a column of any type. No cell can fail the query.

use super::Dialect::{self, DuckDb, PostgreSql, Sqlite};
use crate::{ColumnRole, Result};

/// Space, tab, the line ends and the no-break space.
const SPACES: [u8; 5] = [32, 9, 10, 13, 160];
const MISSING_WORDS: [&str; 7] = ["", "na", "n/a", "#n/a", "nan", "null", "?"];
/// Regular expressions, with no backslashes, whose meaning would depend on a setting of the server.
const NUMBER: &str = "^ *[-+]?([0-9]{1,99}[.]?[0-9]{0,99}|[.][0-9]{1,99})([eE][-+]?[01]?[0-9]{1,2})? *$";
const MOMENT: &str =
    "^ *[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])([ T]([01][0-9]|2[0-3]):[0-5][0-9][-+:.0-9 ZUTC]*)? *$";
const ZONE: &str = ":[0-9.]+ *(Z|UTC|[-+][0-9][0-9](:?[0-9][0-9])?) *$";
const DURATION: &str = "^ *([-+]?[0-9]+ (years?|mons?|days?) *)*([-+]?[0-9]+:[0-5][0-9](:[0-5][0-9]([.][0-9]+)?)?)? *$";

impl Dialect {
    /// A double, in days if it is a time. It is NULL for a missing cell, and infinite for one that cannot be read.
    pub(super) fn number(self, column: &str, role: ColumnRole, marks: &[String]) -> Result<String> {
        let text = format!("CAST({column} AS TEXT)");
        let value = match role {
            ColumnRole::Date => self.date(column, &text),
            ColumnRole::Duration => self.duration(column, &text),
            _ => self.amount(column, &text),
        };
        let marks = marks.iter().map(|mark| self.text(&mark.to_lowercase()));
        let words =
            MISSING_WORDS.iter().map(|word| self.text(word)).chain(marks).collect::<Result<Vec<_>>>()?.join(", ");
        let infinity = match self {
            DuckDb => "CAST('Infinity' AS DOUBLE)",
            PostgreSql => "'Infinity'::float8",
            Sqlite => "9e999",
        };
        Ok(format!("COALESCE({value}, CASE WHEN lower(trim({text})) NOT IN ({words}) THEN {infinity} END)"))
    }

    fn amount(self, column: &str, text: &str) -> String {
        let truths = format!("WHEN lower({text}) = 'true' THEN 1.0 WHEN lower({text}) = 'false' THEN 0.0");
        match self {
            DuckDb => format!("NULLIF(TRY_CAST({column} AS DOUBLE), CAST('NaN' AS DOUBLE)), CASE {truths} END"),
            PostgreSql => format!("CASE WHEN {text} ~ '{NUMBER}' THEN {text}::float8 {truths} END"),
            // A cast alone would make 0 of any text.
            Sqlite => {
                format!("CASE WHEN {column} = CAST({column} AS NUMERIC) THEN CAST({column} AS REAL) {truths} END")
            }
        }
    }

    /// A time with no zone is in UTC, whatever the zone of the connection.
    fn date(self, column: &str, text: &str) -> String {
        match self {
            DuckDb => {
                let [zoned, plain] =
                    ["TIMESTAMPTZ", "TIMESTAMP"].map(|kind| format!("epoch(TRY_CAST({text} AS {kind}))"));
                format!("CASE WHEN regexp_matches({text}, '{ZONE}') THEN {zoned} ELSE {plain} END / 86400")
            }
            PostgreSql => {
                let [zoned, plain] =
                    ["timestamptz", "timestamp"].map(|kind| format!("EXTRACT(EPOCH FROM {text}::{kind})::float8"));
                format!(
                    "CASE WHEN pg_typeof({column}) = 'timestamptz'::regtype OR ({text} ~ '{MOMENT}' AND {text} ~ '{ZONE}') THEN {zoned} \
                     WHEN pg_typeof({column}) IN ('date'::regtype, 'timestamp'::regtype) OR {text} ~ '{MOMENT}' THEN {plain} END / 86400"
                )
            }
            // The Julian day is a whole number of milliseconds, which its double does not quite hold.
            Sqlite => format!(
                "CASE WHEN {text} LIKE '____-__-__%' THEN round((julianday({text}) - 2440587.5) * 86400000.0) / 86400000.0 END"
            ),
        }
    }

    /// A plain number has no unit, and so is not read.
    fn duration(self, column: &str, text: &str) -> String {
        match self {
            DuckDb => format!(
                "CASE WHEN TRY_CAST({text} AS DOUBLE) IS NULL THEN epoch(TRY_CAST({text} AS INTERVAL)) / 86400 END"
            ),
            PostgreSql => format!(
                "CASE WHEN pg_typeof({column}) = 'interval'::regtype OR (trim({text}) <> '' AND {text} ~ '{DURATION}') \
                 THEN EXTRACT(EPOCH FROM {text}::interval)::float8 / 86400 END"
            ),
            // Its own functions know no hour of one digit, nor any beyond 24.
            Sqlite => {
                let rest = format!("substr({text}, instr({text}, ':'))");
                let minutes = format!("round((julianday('00' || {rest}) - 2451544.5) * 86400000.0)");
                format!(
                    "CASE WHEN {text} GLOB '[0-9]*:*' AND {text} NOT GLOB '*[^0-9:.]*' \
                     THEN (CAST({text} AS INTEGER) * 3600000.0 + {minutes}) / 86400000.0 END"
                )
            }
        }
    }

    /// The text of a cell, to be compared letter for letter whatever the column's collation. A decimal loses the zeros
    /// that its type pads it with.
    pub(super) fn level(self, column: &str, trims: bool) -> String {
        let text = format!("CAST({column} AS TEXT)");
        let unpadded = |is_decimal: String| {
            format!("CASE WHEN {is_decimal} AND {text} LIKE '%.%' THEN rtrim(rtrim({text}, '0'), '.') ELSE {text} END")
        };
        let (text, trim, letter, collation) = match self {
            DuckDb => (unpadded(format!("typeof({column}) LIKE 'DECIMAL%'")), "trim", "chr", "\"C\""),
            PostgreSql => (unpadded(format!("pg_typeof({column}) = 'numeric'::regtype")), "btrim", "chr", "\"C\""),
            Sqlite => (text.clone(), "trim", "char", "BINARY"),
        };
        let text = format!("({text} COLLATE {collation})");
        let spaces = SPACES.map(|code| format!("{letter}({code})")).join(" || ");
        if trims { format!("{trim}({text}, {spaces})") } else { text }
    }
}
