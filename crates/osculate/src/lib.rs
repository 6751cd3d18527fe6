//! Generalised linear models, kernel machines, robust single neurons and chain CRFs, fitted by a globally convergent
//! Newton method that says how close it got.
//!
//! Put rows in a [`Table`] and pair it with a [`Target`] in a [`Dataset`]. The `fit` of [`LinearSettings`],
//! [`AdditiveSettings`], [`KernelSettings`] or [`NeuronSettings`] returns a [`Model`] and a [`Report`]. This crate
//! reads no files and prints nothing.
//!
//! ```
//! use osculate::{Dataset, LinearSettings, Loss, Model, Table, Target};
//!
//! let hours = [0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0];
//! let data = Dataset::new(Table::dense(&hours[..], 1)?, Target::classes([0, 0, 1, 0, 1, 0, 1, 1]))?;
//! let mut settings = LinearSettings::default();
//! settings.loss = Loss::Logistic;
//! let (model, report) = settings.fit(&data)?;
//! assert!(report.gap < 1e-12);
//!
//! let served = Model::from_bytes(&model.to_bytes()?)?;
//! let passing = served.predict_row(&[("x0", 2.25.into())])?.probabilities(0).last().unwrap();
//! assert!((passing - 0.5).abs() < 1e-9);
//! # Ok::<(), osculate::Error>(())
//! ```
//!
//! # What stays the same
//!
//! Later releases keep the names that the manual and the examples show, and read every model file. The changelog says
//! how to upgrade where one has changed. Releases may add variants and fields, so start settings from `default()`, and
//! what an automatic setting chooses may improve. The serde forms of these types only carry them between the Osculate
//! crates: keep a model with [`Model::to_bytes`].

#![warn(missing_docs)]
// A negated comparison is how this crate lets NaN fail a test.
#![allow(clippy::neg_cmp_op_on_partial_ord)]

mod additive;
#[allow(missing_docs, reason = "its items are shared only with the other Osculate crates")]
mod capabilities;
mod clip;
mod crf;
mod data;
mod distributions;
mod encode;
mod estimator;
mod export;
mod fit;
mod formula;
mod graph;
mod inference;
mod kernel;
mod linear;
mod model;
mod neuron;
mod picture;
mod pipeline;
mod race;
mod report;
mod settings;
mod summarise;
mod time_limit;
mod wording;

pub use additive::{AdditiveSettings, Banding, Monotone};
pub use clip::Clip;
pub use crf::{CrfModel, CrfSettings, EntityCounts, Sequences, TaggingMetrics, Template};
pub use data::{Column, Dataset, Label, Notation, Table, Target, Values};
pub use encode::{Condition, ConditionKind};
pub use estimator::Estimator;
pub use export::{Dialect, ExportSettings, Points, Rating};
pub use fit::Data;
pub use kernel::{Centers, Gamma, KernelSettings};
pub use linear::{CoefficientPath, L1Groups, LinearSettings};
pub use model::{
    AdditiveTerm, Adverse, Anova, AnovaRow, Cell, ColumnRole, Comparison, Cut, Group, IntervalKind, Judgement, Metric,
    Metrics, Model, ModelKind, Predictions, Reason, ResidualKind, RiskGroup, RowScorer, Run, Shape, ShapeAxis,
    Stability, StabilityBand, StandardErrors, Summary, Term, TermTest, anova,
};
pub use neuron::NeuronSettings;
pub use osculate_engine::design::Kernel;
pub use osculate_engine::link::Link;
pub use osculate_engine::loss::{Activation, Loss};
pub use osculate_engine::precondition::Preconditioner;
pub use osculate_engine::{Solver, Status};
pub use osculate_numerics::matrix::Floats;
pub use osculate_numerics::work::{Event, Observer};
pub use osculate_numerics::{Error, Note, Result, Step, Wording};
pub use report::{AlphaPath, Diagnostics, Report};
pub use settings::{Alpha, ClassWeight, Missing, Options};

/// This release.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Shared with the other Osculate crates. Not part of the interface: it may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use osculate_engine::design::{Cluster, Store};
    pub use osculate_engine::loss::LossSettings;
    pub use osculate_numerics::limits::{all_threads, default_memory_limit, default_threads, parse_size};

    pub use crate::capabilities::{Feature, Uses};
    pub use crate::data::{
        SECONDS_PER_DAY, canonical_level, composed, date_level, duration_level, find_column, find_wanted,
        is_same_column, marks_missing, number_or_date, parse_duration,
    };
    pub use crate::encode::{MAX_CLASSES, Prose};
    pub use crate::fit::{Holdout, Shard, Side, Spool, Strata};
    pub use crate::formula::{Outcome as FormulaOutcome, formula_levels};
    pub use crate::model::{Edited, Evaluation, Outcome, Ranking};
    pub use crate::picture::{HeatMap, Picture, Series, Side as PictureSide, round_step};
    pub use crate::race::{Lap, Race, Runner, Standings, Test};
    pub use crate::wording::{counted, grouped, listed, shortened};
}
