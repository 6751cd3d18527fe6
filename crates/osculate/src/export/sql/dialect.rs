//! What the databases spell differently.

use osculate_engine::named_choices;

use crate::{Error, Result};

named_choices! {
    /// The database that SQL is written for.
    Dialect, "dialect" {
        /// DuckDB.
        #[default]
        DuckDb = "duckdb",
        /// PostgreSQL 12 or later.
        PostgreSql = "postgresql",
        /// SQLite 3.35 or later, built with its mathematical functions.
        Sqlite = "sqlite",
    }
}

fn without_nul(text: &str) -> Result<&str> {
    let refusal = || Error::Model(format!("SQL cannot hold the NUL character in {text:?}"));
    if text.contains('\0') { Err(refusal()) } else { Ok(text) }
}

pub(super) fn identifier(name: &str) -> Result<String> {
    if name.is_empty() {
        return Err(Error::Model("SQL cannot refer to a column or a table whose name is empty".into()));
    }
    Ok(format!("\"{}\"", without_nul(name)?.replace('"', "\"\"")))
}

impl Dialect {
    /// A double, which DuckDB takes a number for only if it has an exponent.
    pub(super) fn double(self, value: f64) -> String {
        let digits = match value.abs() {
            size if size.is_nan() => return format!("CAST(NULL AS {})", self.double_type()),
            f64::INFINITY => format!("{:e}", f64::MAX.copysign(value)),
            size if size == 0.0 || (1e-4..1e15).contains(&size) => match self {
                Self::DuckDb => format!("{value}e0"),
                _ => format!("{value:?}"),
            },
            _ => format!("{value:e}"),
        };
        if self == Self::PostgreSql { digits + "::float8" } else { digits }
    }

    fn double_type(self) -> &'static str {
        match self {
            Self::DuckDb => "DOUBLE",
            Self::PostgreSql => "float8",
            Self::Sqlite => "REAL",
        }
    }

    pub(super) fn text(self, text: &str) -> Result<String> {
        let quoted = without_nul(text)?.replace('\'', "''");
        // What a backslash means in PostgreSQL's plain strings depends on a setting of the server.
        let is_escaped = self == Self::PostgreSql && text.contains('\\');
        Ok(if is_escaped { format!("E'{}'", quoted.replace('\\', "\\\\")) } else { format!("'{quoted}'") })
    }

    pub(super) fn truth(self, value: bool) -> String {
        if self == Self::Sqlite { u8::from(value).to_string() } else { value.to_string().to_uppercase() }
    }

    /// The entry at a code that counts from 0.
    pub(super) fn lookup(self, code: &str, table: &[f64]) -> String {
        let entries = || table.iter().map(|&entry| self.double(entry));
        match self {
            Self::DuckDb => format!("[{}][CAST({code} AS BIGINT) + 1]", entries().collect::<Vec<_>>().join(", ")),
            Self::PostgreSql => {
                let entries = entries().collect::<Vec<_>>().join(", ").replace("::float8", "");
                format!("(ARRAY[{entries}]::float8[])[CAST({code} AS integer) + 1]")
            }
            Self::Sqlite => {
                let arms: String =
                    entries().enumerate().map(|(at, entry)| format!(" WHEN {at} THEN {entry}")).collect();
                format!("CASE {code}{arms} END")
            }
        }
    }

    pub(super) fn greatest(self) -> &'static str {
        if self == Self::Sqlite { "max" } else { "greatest" }
    }

    /// Keeps the planner from merging a step into the next, which would compute a value once for each use.
    pub(super) fn fence(self) -> &'static str {
        match self {
            Self::DuckDb => "",
            Self::PostgreSql => " OFFSET 0",
            Self::Sqlite => " LIMIT -1 OFFSET 0",
        }
    }

    /// The most columns of a result.
    pub(super) fn most_columns(self) -> usize {
        match self {
            Self::DuckDb => usize::MAX,
            Self::PostgreSql => 1600,
            Self::Sqlite => 2000,
        }
    }

    /// Equal for names that the database takes for the same.
    pub(super) fn name_key(self, name: &str) -> Vec<u8> {
        const POSTGRESQL_NAME_BYTES: usize = 63;
        match self {
            Self::PostgreSql => name.bytes().take(POSTGRESQL_NAME_BYTES).collect(),
            _ => name.to_ascii_lowercase().into(),
        }
    }
}
