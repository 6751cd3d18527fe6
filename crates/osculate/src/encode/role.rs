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
        /// The strata of survival times, which only metrics and survival curves use.
        Stratum = "stratum",
        /// Events, failures or the like, which only metrics use.
        Outcome = "outcome",
        /// The target, which only metrics use.
        Target = "target",
    }
}

impl ColumnRole {
    /// Whether a prediction needs the column.
    #[doc(hidden)]
    pub fn is_needed(self) -> bool {
        self.is_feature() || matches!(self, Self::Offset | Self::Exposure)
    }

    /// Whether the model's terms read the column.
    #[doc(hidden)]
    pub fn is_feature(self) -> bool {
        matches!(self, Self::Number | Self::Date | Self::Duration | Self::Category | Self::Text)
    }
}
