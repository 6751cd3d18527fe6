//! The flags of a chain CRF.

use clap::Args;
use osculate::{CrfModel, CrfSettings};
use osculate_io::{SequenceFormat, SequenceOptions};

use super::{ModelFlags, ReadFlags, ResourceFlags, choice};
use crate::{Error, Result};

const CRF: &str = "Sequence tagging (CRF)";

#[derive(Args)]
#[command(next_help_heading = CRF)]
pub struct CrfFlags {
    /// The strength of the L1 penalty
    #[arg(long, value_name = "C", default_value_t = CrfSettings::default().c1)]
    c1: f64,
    /// The strength of the squared L2 penalty
    #[arg(long, value_name = "C", default_value_t = CrfSettings::default().c2)]
    c2: f64,
    /// Gives every attribute a weight for every label, and not only for those it was seen with
    #[arg(long)]
    all_possible_states: bool,
    /// Gives every pair of labels a weight, and not only those seen next to each other
    #[arg(long)]
    all_possible_transitions: bool,
    /// Drops the features whose values sum to less than this in the training data
    #[arg(long, value_name = "N")]
    min_freq: Option<f64>,
}

impl CrfFlags {
    pub const NAMES: &[&str] = &["c1", "c2", "all-possible-states", "all-possible-transitions", "min-freq", "format"];

    pub fn settings(&self, model: &ModelFlags) -> CrfSettings {
        let mut settings = CrfSettings::default();
        settings.c1 = self.c1;
        settings.c2 = self.c2;
        settings.tol = model.tol;
        settings.max_iter = model.max_iter;
        settings.all_possible_states = self.all_possible_states;
        settings.all_possible_transitions = self.all_possible_transitions;
        settings.min_freq = self.min_freq;
        settings
    }
}

#[derive(Args)]
#[command(next_help_heading = CRF)]
pub struct SequenceFlags {
    /// conll has the label last, crfsuite first, and conllu is CoNLL-U [default: the model's, or guessed from the file]
    #[arg(long, value_name = "F", value_parser = choice::<SequenceFormat>(SequenceFormat::NAMES))]
    format: Option<SequenceFormat>,
}

impl SequenceFlags {
    /// The attribute of a model that holds the `--encoding` of its training file.
    pub const ENCODING: &str = "training_encoding";
    /// The flags that every command takes with a file of sequences.
    pub const SHARED: &[&str] = &["format", "encoding", "threads", "memory-limit", "output", "json"];

    pub fn options(&self, reading: &ReadFlags, resources: &ResourceFlags) -> SequenceOptions {
        let mut options = SequenceOptions::default();
        options.format = self.format;
        options.memory_limit = Some(resources.memory().sequence_text());
        options.encoding = reading.encoding.clone();
        options
    }

    /// Reads a file as the model's training file was read.
    pub fn options_for(
        &self,
        model: &CrfModel,
        reading: &ReadFlags,
        resources: &ResourceFlags,
    ) -> Result<SequenceOptions> {
        let format = if model.template().is_some() { SequenceFormat::Conll } else { SequenceFormat::Crfsuite };
        let takes_words = model.template().is_some_and(|template| template.columns() == 1);
        let format = self.format.filter(|&given| given == SequenceFormat::Conllu && takes_words).unwrap_or(format);
        if self.format.is_some_and(|given| given != format) {
            return Err(Error::input(format!("this model needs --format {}", format.name())));
        }
        let mut options = self.options(reading, resources);
        options.format = Some(format);
        options.columns = model.template().map(|template| template.columns());
        options.earlier_encoding = model.attribute(Self::ENCODING).map(String::from);
        Ok(options)
    }
}
