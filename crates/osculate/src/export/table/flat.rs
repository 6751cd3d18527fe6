//! A rating table as columns and rows, for a file or a frame.

use serde_json::{Value, json};

use super::Rating;

impl Rating {
    /// The names of the columns of a flat table, and each line as their values. A second condition has the columns
    /// `variable_2`, `kind_2` and so on.
    #[doc(hidden)]
    pub fn flatten(lines: &[Self]) -> (Vec<String>, Vec<Vec<serde_json::Value>>) {
        let most = lines.iter().map(|line| line.conditions.len()).max().unwrap_or(1);
        let fields = ["variable", "kind", "level", "lower", "upper"];
        let numbered =
            |at: usize| fields.map(|field| if at == 0 { field.into() } else { format!("{field}_{}", at + 1) });
        let ends = [
            "class",
            "points",
            "factor",
            "error",
            "exposure",
            "points_lower",
            "points_upper",
            "factor_lower",
            "factor_upper",
        ]
        .map(String::from);
        let cells = |line: &Self| {
            let conditions: Vec<Value> = (0..most).map(|at| json!(line.conditions.get(at))).collect();
            let class = line.class.as_ref().and_then(|class| json!(class).as_object()?.values().next().cloned());
            let of_conditions = conditions.iter().flat_map(|condition| fields.map(|field| condition[field].clone()));
            let Self { factor, exposure, points_lower, points_upper, factor_lower, factor_upper, .. } = *line;
            let figures = [
                Some(line.points),
                factor,
                Some(line.error),
                exposure,
                points_lower,
                points_upper,
                factor_lower,
                factor_upper,
            ];
            let ends = [json!(class)].into_iter().chain(figures.map(|figure| json!(figure)));
            [json!(line.term)].into_iter().chain(of_conditions).chain(ends).collect()
        };
        let names = ["term".into()].into_iter().chain((0..most).flat_map(numbered)).chain(ends);
        (names.collect(), lines.iter().map(cells).collect())
    }
}
