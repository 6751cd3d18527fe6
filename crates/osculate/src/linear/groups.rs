//! Which coefficients an L1 term takes in or leaves out together.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::encode::Encoding;
use crate::{Error, Result};

/// The groups of a group lasso. Each pays its length, times the root of its number of coefficients. In a softmax, a
/// group has those of all the classes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum L1Groups {
    /// Each term is a group: a category, a spline, or a number with its indicator of missing cells.
    Terms,
    /// A label for each column of a matrix.
    Labels(Vec<String>),
    /// Columns, each with its label. A term whose columns do not all have the same one is a group alone.
    Named(Vec<(String, String)>),
}

#[derive(PartialEq, Eq, Hash)]
enum Key<'a> {
    Label(&'a str),
    Term(usize),
}

impl L1Groups {
    /// A number for each feature, which those of a group share.
    pub(crate) fn of_features(&self, encoding: &Encoding) -> Result<Vec<usize>> {
        let mut numbers = HashMap::new();
        let mut number = |key| {
            let next = numbers.len();
            *numbers.entry(key).or_insert(next)
        };
        let matrix: Vec<String> = (0..encoding.matrix_width.unwrap_or(0)).map(|index| format!("x{index}")).collect();
        let labels: Vec<(&str, &str)> = match self {
            Self::Terms => Vec::new(),
            Self::Named(pairs) => pairs.iter().map(|(column, label)| (column.as_str(), label.as_str())).collect(),
            Self::Labels(labels) if Some(labels.len()) == encoding.matrix_width => {
                matrix.iter().zip(labels).map(|(column, label)| (column.as_str(), label.as_str())).collect()
            }
            Self::Labels(labels) => {
                let problem = match encoding.matrix_width {
                    Some(width) => format!("needs a label for each of the {width} columns, and has {}", labels.len()),
                    None => "needs the name of each column beside its label, as this table has names".into(),
                };
                return Err(Error::setting("l1_groups", problem));
            }
        };
        if matches!(self, Self::Named(_)) && encoding.matrix_width.is_some() {
            let is_column = |name: &str| {
                name.strip_prefix('x')
                    .and_then(|index| index.parse::<usize>().ok())
                    .is_some_and(|index| index < matrix.len())
            };
            if let Some((name, _)) = labels.iter().find(|pair| !is_column(pair.0)) {
                return Err(Error::setting(
                    "l1_groups",
                    format!("names the column '{name}', which the matrix does not have"),
                ));
            }
        }
        let labels: HashMap<&str, &str> = labels.into_iter().collect();
        let mut key = |term: usize, columns: &[String]| {
            let label = |column: &String| labels.get(column.as_str()).copied();
            let shared = columns
                .first()
                .and_then(label)
                .filter(|&first| columns.iter().all(|column| label(column) == Some(first)));
            number(shared.map_or(Key::Term(term), Key::Label))
        };
        let of_terms: Vec<usize> = match encoding.is_bare_matrix() {
            true => matrix.chunks(1).enumerate().map(|(term, column)| key(term, column)).collect(),
            false => encoding.inputs.iter().enumerate().map(|(term, own)| key(term, &own.columns)).collect(),
        };
        Ok(encoding.owners().into_iter().map(|term| of_terms[term]).collect())
    }
}
