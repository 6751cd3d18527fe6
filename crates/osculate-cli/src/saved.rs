//! Files that the commands load and save.

use std::io::Write;
use std::path::Path;

use osculate::{CrfModel, Model, ModelKind};
use osculate_io::{AtomicFile, load_model_bytes};

use crate::{Error, Result, interrupt};

/// What a model file holds.
#[allow(clippy::large_enum_variant, reason = "a command holds one or two")]
pub enum Saved {
    /// A linear or additive model, kernel machine or neuron.
    Table(Model),
    Crf(Box<CrfModel>),
}

impl Saved {
    /// A model of tables, for a `purpose` that a CRF cannot serve.
    pub fn load_table(path: &Path, purpose: &str) -> Result<Model> {
        match Self::load(path)? {
            Self::Table(model) => Ok(model),
            Self::Crf(_) => {
                Err(Error::input(format!("{purpose} needs a model of tables, and this is a CRF")).in_file(path))
            }
        }
    }
    pub fn load(path: &Path) -> Result<Self> {
        let bytes = load_model_bytes(path)?;
        let parse = || match ModelKind::of(&bytes)? {
            ModelKind::Linear | ModelKind::Additive | ModelKind::Kernel | ModelKind::Neuron => {
                Model::from_bytes(&bytes).map(Self::Table)
            }
            ModelKind::Crf => CrfModel::from_bytes(&bytes).map(Box::new).map(Self::Crf),
            other => Err(osculate::Error::Model(format!("the command line cannot use a {other} model"))),
        };
        parse().map_err(|error| Error::from(error).in_file(path))
    }
}

/// Writes a whole file, or leaves the earlier one as it was.
pub fn save(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = AtomicFile::create(path)?;
    file.write_all(bytes).map_err(|error| Error::at_path(error, path))?;
    interrupt::deferred(|| file.commit())
}
