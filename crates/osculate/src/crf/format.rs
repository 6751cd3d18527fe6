//! A CRF as the bytes of a model file.

use std::sync::Arc;

use super::features::MOST_LABELS;
use super::lattice::Transitions;
use super::model::StateWeights;
use super::vocabulary::Vocabulary;
use super::{CrfModel, Template};
use crate::model::file::{Reader, Writer, damaged};
use crate::{Error, ModelKind, Result};

/// No fit comes near this, and below it no score overflows.
const LARGEST_WEIGHT: f64 = 1e130;

fn require(holds: bool, problem: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(damaged(problem)) }
}

fn distinct(names: &[String]) -> Result<Vocabulary> {
    let mut vocabulary = Vocabulary::default();
    names.iter().for_each(|name| _ = vocabulary.intern(name));
    require(vocabulary.len() == names.len(), "a name is repeated").map(|()| vocabulary)
}

impl CrfModel {
    /// The model as the bytes of a model file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut writer = Writer::default();
        writer.strings("labels", self.labels.iter().map(String::as_str));
        writer.strings("attributes", self.states.names.names());
        writer.numbers("states.ends", self.states.ends.iter().map(|&end| end as u64), None);
        writer.numbers("states.labels", self.states.labels.iter().copied(), None);
        writer.numbers("states.weights", self.states.weights.iter().copied(), None);
        writer.numbers("transitions", self.transition_weights.iter().copied(), Some(self.labels.len()));
        writer.json("template", &self.template);
        let settings = serde_json::to_value(&self.settings).map_err(damaged)?;
        writer.finish(ModelKind::Crf, &self.release, settings, self.attributes.clone())
    }

    /// Reads a model file. Damaged bytes are an error, never a panic.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let reader = Reader::new(bytes)?;
        if reader.header.kind != ModelKind::Crf {
            return Err(Error::Model(format!("the file holds a {} model, not a CRF", reader.header.kind)));
        }
        let labels = reader.strings("labels")?;
        let count = distinct(&labels)?.len();
        require((1..=MOST_LABELS).contains(&count), "it has no labels, or too many")?;
        let states = StateWeights {
            names: distinct(&reader.strings("attributes")?)?,
            ends: reader.numbers::<u64>("states.ends")?.into_iter().map(|end| end as usize).collect(),
            labels: reader.numbers("states.labels")?,
            weights: reader.floats("states.weights")?,
        };
        let transition_weights = reader.floats("transitions")?;
        let sizes_agree = states.ends.len() == states.names.len()
            && states.ends.is_sorted()
            && states.ends.last().copied().unwrap_or(0) == states.weights.len()
            && states.labels.len() == states.weights.len()
            && transition_weights.len() == count * count;
        require(sizes_agree, "the sizes of its tensors disagree")?;
        require(states.labels.iter().all(|&label| (label as usize) < count), "a weight is for an unknown label")?;
        let mut weights = states.weights.iter().chain(&transition_weights);
        require(weights.all(|weight| weight.abs() <= LARGEST_WEIGHT), "a weight is too large")?;
        let template = reader.json::<Option<Template>>("template")?.map(Template::checked).transpose()?;
        let transitions = Arc::new(Transitions::new(count, &transition_weights));
        let header = reader.header;
        Ok(Self {
            labels,
            states,
            transition_weights,
            transitions,
            template,
            settings: serde_json::from_value(header.settings).map_err(damaged)?,
            release: header.release,
            attributes: header.attributes,
            threads: None,
        })
    }
}
