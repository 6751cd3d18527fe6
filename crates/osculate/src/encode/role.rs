//! The jobs that a column can have.

use osculate_engine::named_choices;

named_choices! {
    /// What a model reads a column as.
    ColumnRole, "role" {
        /// A numeric feature.
        #[default]
        Number = "number",
        /// A date, as days since 1970.
        Date = "date",
        /// A duration or a time of day, in days.
        Duration = "duration",
        /// A categorical feature.
        Category = "category",
        /// Free text.
        Text = "text",
        /// An amount added to the score.
        Offset = "offset",
        /// What the predicted rate is multiplied by.
        Exposure = "exposure",
        /// Weights, which only metrics use.
        Weight = "weight",
        /// The target, which only metrics use.
        Target = "target",
    }
}
