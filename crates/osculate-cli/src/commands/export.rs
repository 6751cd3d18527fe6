//! `osculate export`

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use osculate::{Dialect, ExportSettings, Points, Rating};
use osculate_io::{CsvWriter, check_output};
use serde_json::Value;

use crate::flags::{self, Given};
use crate::saved::{self, Saved};
use crate::{Error, Result};

const EXAMPLES: &str = "\
Examples:
  osculate export churn.osc --format sql --dialect postgresql --table customers --keep id -o churn.sql
  osculate export churn.osc --format onnx -o churn.onnx
  osculate export frequency.osc --format table -o tariff.csv";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// A graph for any ONNX runtime
    Onnx,
    /// One SELECT
    Sql,
    /// A rating table, as CSV
    Table,
}

/// Writes a model as an ONNX graph, as SQL or as a rating table, to use where Osculate is not installed
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Export {
    #[command(flatten)]
    given: Given,
    /// A model file
    model: PathBuf,
    /// What to write
    #[arg(long)]
    format: Format,
    /// Where to write [default: standard output]
    #[arg(short, long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    output: PathBuf,
    /// The probability above which the positive class is predicted [default: the model's]
    #[arg(long, value_name = "T", value_parser = flags::fraction)]
    threshold: Option<f64>,
    /// For SQL: the database
    #[arg(long, default_value = "duckdb", value_parser = flags::choice::<Dialect>(Dialect::NAMES))]
    dialect: Dialect,
    /// For SQL: the table that holds the rows
    #[arg(long, value_name = "NAME", default_value = "data")]
    table: String,
    /// For SQL: the schema of that table
    #[arg(long, value_name = "NAME")]
    schema: Option<String>,
    /// For SQL: columns to copy to the result, separated by commas
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    keep: Vec<String>,
    /// For a rating table: the error in points that each band of a smooth aims for [default: from the model]
    #[arg(long, value_name = "POINTS")]
    tolerance: Option<f64>,
    /// For a rating table: a scorecard's scale. 600,50,20 gives 600 points at odds of 50 to 1, and 20 more double them
    #[arg(long, value_name = "POINTS,ODDS,TO_DOUBLE", value_parser = points, allow_hyphen_values = true)]
    points: Option<Points>,
    /// For a rating table: a model of the mean amount of a claim, to multiply this model of their frequency by
    #[arg(long, value_name = "MODEL", conflicts_with = "points")]
    severity: Option<PathBuf>,
}

fn points(text: &str) -> Result<Points, &'static str> {
    match text.split(',').map(|number| number.trim().parse().ok()).collect::<Option<Vec<f64>>>().as_deref() {
        Some(&[at_odds, odds, to_double]) => Ok(Points { at_odds, odds, to_double }),
        _ => Err("it must be three numbers, such as 600,50,20"),
    }
}

impl Export {
    pub fn run(&self) -> Result<()> {
        let is_for_sql = |flag: &str| ["dialect", "table", "schema", "keep"].contains(&flag);
        self.given.refuse::<Self>(|flag| is_for_sql(flag) && self.format != Format::Sql, "without --format sql")?;
        let is_for_table = |flag: &str| ["tolerance", "points", "severity"].contains(&flag);
        self.given
            .refuse::<Self>(|flag| is_for_table(flag) && self.format != Format::Table, "without --format table")?;
        if self.format == Format::Onnx && self.output == Path::new("-") && io::stdout().is_terminal() {
            return Err(Error::input("an ONNX graph is not text: name a file with -o"));
        }
        check_output(&self.output, [&self.model].into_iter().chain(&self.severity))?;
        let Saved::Table(mut model) = Saved::load(&self.model)? else {
            let reason =
                "a CRF cannot be exported, since it labels whole sequences and an export scores each row alone";
            return Err(Error::input(reason).in_file(&self.model));
        };
        model.set_threshold(self.threshold.or(model.threshold()))?;
        let mut settings = ExportSettings::default();
        settings.dialect = self.dialect;
        settings.table = self.table.clone();
        settings.schema = self.schema.clone();
        settings.keep = self.keep.clone();
        settings.tolerance = self.tolerance;
        settings.points = self.points;

        let bytes = match self.format {
            Format::Onnx => model.to_onnx(&settings)?,
            Format::Sql => model.to_sql(&settings)?.into_bytes(),
            Format::Table => csv(&match &self.severity {
                Some(path) => model.to_table_with_severity(&Saved::load_table(path, "--severity")?, &settings)?,
                None => model.to_table(&settings)?,
            })?,
        };
        saved::save(&self.output, &bytes)
    }
}

fn csv(lines: &[Rating]) -> Result<Vec<u8>> {
    let (names, rows) = Rating::flatten(lines);
    let mut writer = CsvWriter::new(Vec::new());
    names.iter().try_for_each(|name| writer.text(name))?;
    writer.end_row()?;
    for row in rows {
        row.iter().try_for_each(|cell| match cell {
            Value::Null => writer.text(""),
            Value::String(text) => writer.text(text),
            other if other.is_f64() => writer.number(other.as_f64().unwrap_or(f64::NAN)),
            other => writer.text(&other.to_string()),
        })?;
        writer.end_row()?;
    }
    writer.finish()
}
