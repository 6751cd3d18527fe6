//! A model as one SELECT.

mod cells;
mod dialect;
mod expression;

use std::collections::{BTreeSet, HashMap};

pub use dialect::Dialect;
use dialect::identifier;
use expression::{Expression, Printer, Source};

use super::{Answer, ExportSettings, unused_prefix};
use crate::capabilities::Feature;
use crate::graph::Graph;
use crate::{Error, Label, Model, Result};

impl Model {
    /// One SELECT over a table of raw columns, which gives the columns of `osculate predict`. They are NULL for a row
    /// that [`Model::predict`] would refuse.
    pub fn to_sql(&self, settings: &ExportSettings) -> Result<String> {
        self.require(Feature::Sql)?;
        let (mut graph, answer) = self.exported(settings)?;
        let dialect = settings.dialect;
        let kept = kept_columns(&mut graph, settings);
        let names = || graph.inputs.iter().map(|input| input.name.as_str());
        check_distinct(names(), dialect)?;
        let prefix = unused_prefix("v", names().chain([settings.table.as_str()]));
        let printer = Printer::new(&graph, &answer.roots(), dialect, &prefix)?;

        let mut results = Vec::new();
        for input in kept {
            let name = graph.inputs[input].name.clone();
            let source = Source::Input(input);
            let text = format!("t.{}", printer.name(source)?);
            results.push((name, Expression { text, reads: [source].into(), ..Expression::default() }));
        }
        match &answer {
            Answer::Means(means) => {
                results.extend(means.iter().map(|(name, mean)| (name.clone(), printer.expressions[*mean].clone())));
            }
            Answer::Classes { class, probabilities } => {
                let class = &printer.expressions[*class];
                let text = format!("CASE {}{} END", class.text, label_arms(self.classes(), dialect)?);
                results.push(("prediction".into(), Expression { text, ..class.clone() }));
                for &(class, id) in probabilities {
                    results.push((format!("probability_{}", self.classes()[class]), printer.expressions[id].clone()));
                }
            }
        }
        check_distinct(results.iter().map(|result| result.0.as_str()), dialect)?;
        statement(&printer, &results, &prefix, settings)
    }
}

/// The position of each among the inputs, to which those that the model does not read are added.
fn kept_columns(graph: &mut Graph, settings: &ExportSettings) -> Vec<usize> {
    let position = |name: &String| {
        let key = settings.dialect.name_key(name);
        graph.inputs.iter().position(|input| settings.dialect.name_key(&input.name) == key).unwrap_or_else(|| {
            graph.inputs.push(crate::graph::Input { name: name.clone(), role: crate::ColumnRole::Target });
            graph.inputs.len() - 1
        })
    };
    settings.keep.iter().map(position).collect()
}

fn check_distinct<'n>(names: impl Iterator<Item = &'n str>, dialect: Dialect) -> Result<()> {
    let mut seen = HashMap::new();
    for name in names {
        if let Some(other) = seen.insert(dialect.name_key(name), name) {
            return Err(Error::Model(format!("{dialect} cannot tell the columns '{other}' and '{name}' apart")));
        }
    }
    Ok(())
}

fn label_arms(labels: &[Label], dialect: Dialect) -> Result<String> {
    let any = |test: fn(&Label) -> bool| labels.iter().any(test);
    let are_truths = !any(|label| !matches!(label, Label::Bool(_)));
    let are_numbers = !any(|label| !matches!(label, Label::Integer(_) | Label::Float(_)));
    let arm = |(code, label): (usize, &Label)| {
        let literal = match label {
            Label::Bool(value) if are_truths => dialect.truth(*value),
            Label::Float(value) if are_numbers => dialect.double(*value),
            Label::Integer(value) if are_numbers => value.to_string(),
            _ => dialect.text(&label.to_string())?,
        };
        Ok(format!(" WHEN {code} THEN {literal}"))
    };
    labels.iter().enumerate().map(arm).collect()
}

/// Each step reads the one before it, and hands on only what later ones need.
fn statement(
    printer: &Printer<'_>,
    results: &[(String, Expression)],
    prefix: &str,
    settings: &ExportSettings,
) -> Result<String> {
    let path = settings.schema.iter().chain([&settings.table]).map(|name| identifier(name));
    let table = path.collect::<Result<Vec<_>>>()?.join(".");
    let dialect = settings.dialect;
    let step_name = |step: usize| format!("{prefix}_step{}", step + 1);
    let select = |columns: Vec<String>, indent: &str| {
        if columns.len() > dialect.most_columns() {
            let count = columns.len();
            let most = dialect.most_columns();
            return Err(Error::Model(format!("the query needs {count} columns at once, and {dialect} allows {most}")));
        }
        Ok(format!("SELECT\n{indent}{}", columns.join(&format!(",\n{indent}"))))
    };
    let mut needed: BTreeSet<Source> = results.iter().flat_map(|result| &result.1.reads).copied().collect();
    let count = results.iter().map(|result| result.1.step).max().unwrap_or(0);
    let mut steps = Vec::new();
    for step in (0..count).rev() {
        let mut columns = Vec::new();
        for source in std::mem::take(&mut needed) {
            match source {
                Source::Named(number) if printer.named[number].step == step => {
                    columns.push(format!("{} AS {}", printer.named[number].text, printer.name(source)?));
                    needed.extend(&printer.named[number].reads);
                }
                _ => {
                    columns.push(format!("t.{0} AS {0}", printer.name(source)?));
                    needed.insert(source);
                }
            }
        }
        let from = step.checked_sub(1).map_or(table.clone(), step_name);
        let fence = dialect.fence();
        steps.push(format!("{} AS ({}\n  FROM {from} AS t{fence})", step_name(step), select(columns, "    ")?));
    }
    steps.reverse();
    // The steps stand side by side, since SQLite's parser cannot nest many.
    let from = match count.checked_sub(1) {
        Some(last) => format!("(\n  WITH {}\n  SELECT * FROM {}\n)", steps.join(",\n  "), step_name(last)),
        None => table,
    };
    let column =
        |(name, expression): &(String, Expression)| Ok(format!("{} AS {}", expression.text, identifier(name)?));
    Ok(format!("{}\nFROM {from} AS t\n", select(results.iter().map(column).collect::<Result<_>>()?, "  ")?))
}
