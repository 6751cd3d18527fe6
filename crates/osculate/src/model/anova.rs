//! The analysis of deviance: whether each of some nested models fits better than the one before.

use std::fmt;

use osculate_engine::loss::{Dispersion, Family};
use osculate_engine::objective::RowObjective;
use serde::{Deserialize, Serialize};

use super::summary::write_table;
use super::{Model, Signature};
use crate::capabilities::Feature;
use crate::distributions::wald_tail;
use crate::inference::{Goodness, is_overdispersed};
use crate::{Error, Loss, Result};

/// A deviance may rise by this share, by rounding and the fit's tolerance alone.
const ROUNDING: f64 = 1e-7;

/// What a model keeps for the analysis, unless a penalty has shrunk its coefficients by an unknown amount.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Deviance {
    /// That of the coefficients, and of any thresholds.
    pub df: f64,
    /// The weighted sum of the targets, which tells one target from another.
    pub targets: f64,
    pub offsets: f64,
    /// Pearson's statistic, and the logarithm of the likelihood, where the deviance does not tell them.
    pub pearson: Option<f64>,
    pub log_likelihood: Option<f64>,
}

impl Deviance {
    /// Whether the rows must be measured for it.
    pub fn needs_rows(family: Family) -> bool {
        family.with(|loss| loss.dispersion()) == Dispersion::Pearson || family.theta().is_some()
    }

    pub fn new(objective: &RowObjective<'_>, df: f64, goodness: Option<&Goodness<'_>>) -> Self {
        let sums = goodness.map(|goodness| goodness.sums);
        Self {
            df: df - f64::from(objective.family.has_risk_sets()),
            targets: objective.sums.targets[0],
            offsets: objective.sums.offsets,
            pearson: sums.map(|sums| sums.pearson).filter(|pearson| pearson.is_finite()),
            log_likelihood: sums
                .map(|sums| sums.log_likelihood)
                .filter(|log| log.is_finite() && objective.family.theta().is_some()),
        }
    }
}

/// One model of an [`Anova`], and how it compares with the one before.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct AnovaRow {
    /// Its formula, or else its terms.
    pub name: String,
    /// The rows less its degrees of freedom.
    pub df_residual: f64,
    /// Its deviance. For the negative binomial loss, whose theta may differ, it is -2 times the log-likelihood.
    pub deviance: f64,
    /// How many more degrees of freedom it uses.
    pub df: Option<f64>,
    /// How much lower its deviance is.
    pub difference: Option<f64>,
    /// An F statistic if the dispersion [`is_estimated`](Anova::is_estimated), else a chi-squared one.
    pub statistic: Option<f64>,
    /// The chance of one at least as large, were the smaller of the two models true.
    pub p_value: Option<f64>,
}

/// A table of the analysis of deviance, as R's `anova` has it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Anova {
    /// One for each model, in the order given.
    pub rows: Vec<AnovaRow>,
    /// Whether the dispersion was estimated, from the largest model.
    pub is_estimated: bool,
    /// What to bear in mind.
    pub notes: Vec<String>,
}

/// A model as the analysis sees it.
struct Entry<'m> {
    model: &'m Model,
    signature: &'m Signature,
    kept: Deviance,
}

/// Compares each of some linear or additive models with the one before it. All must be fitted to the same rows with the
/// same loss, and linear ones with no penalty.
pub fn anova(models: &[&Model]) -> Result<Anova> {
    let entries: Vec<Entry<'_>> =
        models.iter().zip(1..).map(|(model, number)| Entry::new(model, number)).collect::<Result<_>>()?;
    let Some(largest) = entries.iter().max_by(|a, b| a.kept.df.total_cmp(&b.kept.df)).filter(|_| entries.len() > 1)
    else {
        return Err(Error::setting("an anova", "needs at least two models"));
    };
    let family = *largest.model.plan.family();
    let is_estimated = family.with(|loss| loss.dispersion()) != Dispersion::Known;
    let df_residual = largest.row().df_residual;
    let pearson = largest.kept.pearson.unwrap_or(largest.signature.deviance()) / df_residual;

    let mut table = Anova { rows: vec![entries[0].row()], is_estimated, notes: Vec::new() };
    for (pair, number) in entries.windows(2).zip(2..) {
        let both = format!("models {} and {number}", number - 1);
        pair[0].check_comparable(&pair[1], &both)?;
        let (before, row) = (pair[0].row(), pair[1].row());
        let (df, difference) = (before.df_residual - row.df_residual, before.deviance - row.deviance);
        let (smaller, larger) = if df > 0.0 { (&pair[0], &pair[1]) } else { (&pair[1], &pair[0]) };
        let gain = difference * df.signum();
        let is_testable = df != 0.0 && gain >= -ROUNDING * row.deviance.abs();
        if !is_testable {
            table
                .notes
                .push(format!("neither of {both} is nested in the other, so they have no test: compare their AIC"));
        } else if let Some(column) = smaller.column_lacking_in(larger) {
            table.notes.push(format!(
                "of {both}, only the smaller reads '{column}', and the test holds only if it is nested in the larger"
            ));
        }
        if pair[0].differs(pair[0].kept.offsets, pair[1].kept.offsets) {
            table.notes.push(format!(
                "{both} have different offsets, and the test holds only if the larger's terms can make up for that"
            ));
        }
        let statistic = (is_testable && (df_residual > 0.0 || !is_estimated))
            .then(|| if is_estimated { gain.max(0.0) / df.abs() / pearson } else { gain.max(0.0) });
        let p_value = statistic.map(|statistic| wald_tail(statistic, df.abs(), is_estimated.then_some(df_residual)));
        table.rows.push(AnovaRow { df: Some(df), difference: Some(difference), statistic, p_value, ..row });
    }

    if is_overdispersed(family, pearson, df_residual) {
        table.notes.push(format!("the deviance is {pearson:.2} times its degrees of freedom. If the targets are overdispersed, these p-values are too small, and those of a summary are not"));
    }
    if entries.iter().any(|entry| entry.signature.has_keys) {
        table.notes.push(
            "these tests take the rows to be independent, and those of a summary allow for the groups or times".into(),
        );
    }
    if entries.iter().any(|entry| entry.kept.df.fract() != 0.0) {
        table.notes.push(
            "the degrees of freedom of an additive model are effective ones, so the tests are approximate".into(),
        );
    }
    Ok(table)
}

impl<'m> Entry<'m> {
    fn new(model: &'m Model, number: usize) -> Result<Self> {
        model.require(Feature::Anova)?;
        let refusal = |problem: &str| Error::setting("an anova", format!("cannot take model {number}, {problem}"));
        if model.plan.family().with(|loss| loss.dispersion()) == Dispersion::Sandwich {
            return Err(refusal(&format!(
                "as the {} loss is no likelihood: use the tests of its summary",
                model.loss()
            )));
        }
        let signature = model
            .signature()
            .ok_or_else(|| refusal("which was saved by an earlier release, or changed after its fit"))?;
        let kept = signature.kept.ok_or_else(|| refusal("which has a penalty: fit it with an alpha of 0"))?;
        Ok(Self { model, signature, kept })
    }

    fn row(&self) -> AnovaRow {
        let terms = || self.model.term_names().join(" + ");
        AnovaRow {
            name: self.model.header.settings["formula"].as_str().map_or_else(terms, String::from),
            df_residual: self.signature.rows as f64 - self.kept.df,
            deviance: self.kept.log_likelihood.map_or(self.signature.deviance(), |log| -2.0 * log),
            ..AnovaRow::default()
        }
    }

    fn check_comparable(&self, other: &Self, both: &str) -> Result<()> {
        let loss = |entry: &Self| match entry.model.loss() {
            Loss::NegativeBinomial { .. } => (Loss::NegativeBinomial { theta: None }, entry.model.link()),
            loss => (loss, entry.model.link()),
        };
        let problem = if loss(self) != loss(other) {
            "have different losses or links".into()
        } else if self.signature.other_rows(other.signature).is_some() {
            format!(
                "were fitted to different rows or weights ({} rows and {})",
                self.signature.rows, other.signature.rows
            )
        } else if self.differs(self.kept.targets, other.kept.targets) || self.outcome() != other.outcome() {
            "were fitted to different targets or strata".into()
        } else {
            return Ok(());
        };
        Err(Error::setting("an anova", format!("cannot compare {both}, which {problem}")))
    }

    /// For two sums over the rows.
    fn differs(&self, own: f64, other: f64) -> bool {
        (own - other).abs() > 1e-9 * (own.abs() + self.signature.deviance().sqrt())
    }

    /// What a formula derives from the target, and any strata.
    fn outcome(&self) -> (Option<&str>, Option<&[u64]>) {
        let survival = self.model.encoder().response.survival.as_ref();
        (self.model.derived_target(), survival.map(|survival| &survival.timeline.strata[..]))
    }

    fn column_lacking_in(&self, other: &Self) -> Option<&'m str> {
        let others = other.model.columns();

        let mut own = self.model.columns().into_iter().filter(|column| column.1.is_feature()).map(|column| column.0);
        own.find(|name| others.iter().all(|column| column.0 != *name))
    }
}

impl fmt::Display for Anova {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<String> = (1..=self.rows.len()).map(|number| format!("model {number}")).collect();
        names.iter().zip(&self.rows).try_for_each(|(number, row)| writeln!(out, "{number}: {}", row.name))?;
        let column = |cell: fn(&AnovaRow) -> Option<f64>| self.rows.iter().map(cell).collect();
        let columns = [
            ("df_residual", column(|row| Some(row.df_residual))),
            ("deviance", column(|row| Some(row.deviance))),
            ("df", column(|row| row.df)),
            ("difference", column(|row| row.difference)),
            (if self.is_estimated { "F" } else { "chi2" }, column(|row| row.statistic)),
            ("p_value", column(|row| row.p_value)),
        ];
        writeln!(out)?;
        write_table(out, &names, &columns, "")?;
        self.notes.iter().try_for_each(|note| write!(out, "\nNote: {note}."))
    }
}
