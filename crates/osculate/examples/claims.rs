//! Fits claim counts with a smooth for age, prints what was found, and prices a policy from the saved model.
//!
//! Run it with `cargo run --release --example claims`.

use osculate::{AdditiveSettings, Column, Dataset, IntervalKind, Loss, Model, Table, Target};

const POLICIES: usize = 5000;

/// Young and old drivers claim the most, and those in town half as much again.
fn portfolio() -> osculate::Result<Dataset<'static>> {
    let ages: Vec<f64> = (0..POLICIES).map(|policy| 18.0 + (policy % 63) as f64).collect();
    let areas: Vec<&str> = (0..POLICIES).map(|policy| if policy % 5 < 2 { "town" } else { "country" }).collect();
    let claims = (0..POLICIES).map(|policy| {
        let by_age = 0.1 + 0.4 * ((ages[policy] - 50.0) / 32.0).powi(2);
        let rate = if areas[policy] == "town" { 1.5 * by_age } else { by_age };
        // Multiples of the golden ratio spread evenly, and so stand in for chance.
        let luck = (policy as f64 * 0.618_033_988_75).fract();
        (rate + luck).floor()
    });
    let target = Target::numbers(claims.collect::<Vec<_>>());
    Dataset::new(Table::from_columns(vec![Column::numbers("age", ages), Column::categories("area", areas)])?, target)
}

fn main() -> osculate::Result<()> {
    let mut settings = AdditiveSettings::default();
    settings.loss = Loss::Poisson;
    settings.formula = Some("s(age) + area".into());
    let (model, report) = settings.fit(&portfolio()?)?;
    println!("{} after {} steps, within {:.1e} of the optimum", report.status, report.newton_steps, report.gap);
    for term in model.additive_terms() {
        println!("{} takes {:.1} degrees of freedom", term.name, term.edf);
    }

    let served = Model::from_bytes(&model.to_bytes()?)?;
    let policy = Table::from_columns(vec![Column::numbers("age", vec![22.0]), Column::categories("area", ["town"])])?;
    let rate = served.predict(&policy)?.mean(0);
    let [lower, upper] = served.predict_interval(&policy, 0.95, IntervalKind::Mean)?[0];
    println!("a driver of 22 in town makes {rate:.2} claims a year ({lower:.2} to {upper:.2})");
    Ok(())
}
