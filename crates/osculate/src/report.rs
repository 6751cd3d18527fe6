//! How a fit ended.

use serde::{Serialize, Serializer};

use crate::{Note, Status, Step};

/// How a fit ended, and how close it got.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Why it stopped.
    pub status: Status,
    /// The objective F of the model as returned.
    pub objective: f64,
    /// F - F*: a proven upper bound if `certified`, else an estimate.
    pub gap: f64,
    /// Whether `gap` is proven.
    pub certified: bool,
    /// Newton steps. 0 for a first-order solver, whose epochs are the rows of `history`.
    pub newton_steps: usize,
    /// On the path of `newton-path`, the steps after which the convergence theorem's entry test first held at the final
    /// alpha: the squared decrement was at most alpha / (C R)^2. From there, each step at least halves the gap.
    pub entry_step: Option<usize>,
    /// Rows of X visited, by sketches and line searches too, divided by the number of rows.
    pub passes: f64,
    /// Wall time.
    pub seconds: f64,
    /// A row for each step or epoch.
    pub history: Vec<Step>,
    /// Rows trained on.
    pub rows: usize,
    /// The penalty, as given or as chosen.
    pub alpha: f64,
    /// What was tried, if the penalty was chosen.
    pub path: Option<AlphaPath>,
    /// For a neuron: what the fit says about the data.
    pub diagnostics: Option<Diagnostics>,
    /// If a model other than a neuron was told to clip: the rows, counted from 0, that were left out or had their label
    /// cut.
    pub clipped_rows: Option<Vec<usize>>,
    /// If it was not: a handful of rows whose labels carry most of the loss, if there are such, heaviest first.
    pub dominant_rows: Vec<usize>,
    /// Unless the fit converged: the cause, and what to do.
    #[serde(serialize_with = "as_optional_text")]
    pub message: Option<Note>,
    /// Other things that the user should act on.
    #[serde(serialize_with = "as_texts")]
    pub warnings: Vec<Note>,
    /// Decisions made about the data.
    #[serde(serialize_with = "as_texts")]
    pub notes: Vec<Note>,
}

fn as_texts<S: Serializer>(notes: &[Note], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(notes.iter().map(Note::to_string))
}

fn as_optional_text<S: Serializer>(note: &Option<Note>, serializer: S) -> Result<S::Ok, S::Error> {
    note.as_ref().map(Note::to_string).serialize(serializer)
}

/// The penalties that were tried when alpha was chosen, largest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct AlphaPath {
    /// The penalties.
    pub alphas: Vec<f64>,
    /// The estimated loss on new rows at each. Lower is better.
    pub scores: Vec<f64>,
    /// How they were scored: "leave-one-out", "held-out" or "cross-validation".
    pub method: String,
    /// For a linear model of up to 100,000 coefficients, those at each, laid out as by `Model::coefficients`. Where
    /// rows were held out, they are those of the first training part.
    pub coefficients: Vec<Vec<f64>>,
    /// The Newton steps of the search, in the order taken. Where rows were held out, they are those of the first
    /// training part.
    pub steps: Vec<Step>,
}

/// What a neuron's fit says about its data. Large data is judged on a sample.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Diagnostics {
    /// The level at which labels were clipped, if they were.
    pub clip: Option<f64>,
    /// How many labels were beyond it.
    pub n_clipped: usize,
    /// The share of the weight on rows with a positive score, or where a learned activation rises.
    pub active_fraction: f64,
    /// The paper's lambda, free of units: the least share, over directions, of E[(u.x)^2] that comes from rows whose
    /// score exceeds a tenth of its spread. About 0.4 for Gaussian inputs. `None` above 1,000 columns.
    pub margin: Option<f64>,
    /// The kurtosis of the score, which the paper needs to be bounded. 3 for Gaussian inputs.
    pub tail: f64,
    /// Whether refining lowered the true squared error, and was kept.
    pub refined: bool,
}

impl Report {
    /// For a fit to some `rows` of the data, names each by its number there.
    pub(crate) fn renumber(&mut self, rows: &[usize]) {
        let notes = self.notes.iter_mut().chain(&mut self.warnings).chain(&mut self.message);

        let named =
            notes.flat_map(Note::rows_mut).chain(self.clipped_rows.iter_mut().flatten()).chain(&mut self.dominant_rows);
        named.for_each(|row| *row = rows[*row]);
    }
}
