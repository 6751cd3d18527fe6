//! Fits the chance of passing an exam by a probit regression, and prints its table of estimates.
//!
//! Run it with `cargo run --release --example exam`.

use osculate::{Column, Dataset, LinearSettings, Link, Loss, StandardErrors, Table, Target};

fn main() -> osculate::Result<()> {
    let hours = vec![0.5, 1.0, 1.5, 2.0, 2.0, 2.5, 3.0, 3.0, 3.5, 4.0, 4.5, 5.0];
    let results = ["fail", "fail", "fail", "pass", "fail", "fail", "pass", "fail", "pass", "pass", "pass", "pass"];
    let data = Dataset::new(Table::from_columns(vec![Column::numbers("hours", hours)])?, Target::classes(results))?;

    let mut settings = LinearSettings::default();
    settings.loss = Loss::Logistic;
    settings.options.link = Some(Link::Probit);
    let (model, report) = settings.fit(&data)?;
    for note in report.warnings.iter().chain(&report.message) {
        eprintln!("warning: {note}");
    }
    println!("{}", model.summarize_with(&data, StandardErrors::Classical)?);

    let prediction = model.predict_row(&[("hours", 3.25.into())])?;
    let passing = prediction.probabilities(0).last().unwrap_or(f64::NAN);
    println!("after 3.25 hours, the chance of passing is {passing:.2}");
    Ok(())
}
