//! The container of every model file: safetensors, with one JSON metadata key. docs/model-format.md describes it.

use std::collections::{BTreeMap, HashMap};

use osculate_engine::named_choices;
use osculate_numerics::matrix::all_are;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const KEY: &str = "osculate";
/// The format that this release writes, and the newest that it reads.
pub(super) const FORMAT: u64 = 3;
/// The tensor that every file has from format 2 on.
const CHECKSUM: &str = "checksum";

named_choices! {
    /// What a model file holds.
    ModelKind, "kind" {
        /// A generalised linear model.
        #[default]
        Linear = "linear",
        /// A kernel machine.
        Kernel = "kernel",
        /// A single neuron.
        Neuron = "neuron",
        /// A chain CRF.
        Crf = "crf",
        /// An additive model.
        Additive = "additive",
    }
}

impl ModelKind {
    /// The kind of model in a file's bytes.
    pub fn of(bytes: &[u8]) -> Result<Self> {
        Ok(Reader::new(bytes)?.header.kind)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Header {
    pub format: u64,
    pub release: String,
    pub kind: ModelKind,
    pub settings: serde_json::Value,
    pub attributes: BTreeMap<String, String>,
}

pub(crate) fn damaged(what: impl std::fmt::Display) -> Error {
    Error::Model(format!("the model file is damaged: {what}"))
}

/// CRC-32 of what a file says, and not of where it says it, so that a copy by any safetensors writer still opens.
fn checksum<'t>(header: &str, tensors: impl Iterator<Item = (&'t str, &'t [u8])>) -> u32 {
    let mut sum = crc32fast::Hasher::new();
    sum.update(header.as_bytes());
    for (name, bytes) in tensors.filter(|(name, _)| *name != CHECKSUM).collect::<BTreeMap<_, _>>() {
        [name.as_bytes(), &(bytes.len() as u64).to_le_bytes(), bytes].iter().for_each(|part| sum.update(part));
    }
    sum.finalize()
}

/// A number that a tensor can hold.
pub(crate) trait Element: Copy {
    const DTYPE: Dtype;
    fn write(self, bytes: &mut Vec<u8>);
    fn read(bytes: &[u8]) -> Vec<Self>;
}

macro_rules! elements {
    ($($type:ty => $dtype:ident),+) => {$(
        impl Element for $type {
            const DTYPE: Dtype = Dtype::$dtype;

            fn write(self, bytes: &mut Vec<u8>) {
                bytes.extend_from_slice(&self.to_le_bytes());
            }

            fn read(bytes: &[u8]) -> Vec<Self> {
                bytes.as_chunks().0.iter().map(|&chunk| Self::from_le_bytes(chunk)).collect()
            }
        }
    )+};
}
elements!(u8 => U8, u32 => U32, u64 => U64, f64 => F64);

#[derive(Default)]
pub(crate) struct Writer {
    tensors: Vec<(String, Dtype, Vec<usize>, Vec<u8>)>,
}

impl Writer {
    /// A matrix of `width` columns, or a vector if that is `None`.
    pub fn numbers<T: Element>(&mut self, name: &str, values: impl IntoIterator<Item = T>, width: Option<usize>) {
        let mut bytes = Vec::new();
        values.into_iter().for_each(|value| value.write(&mut bytes));
        let count = bytes.len() / size_of::<T>();
        let shape = width.map_or(vec![count], |width| vec![count / width.max(1), width]);
        self.tensors.push((name.into(), T::DTYPE, shape, bytes));
    }

    /// A vocabulary: its UTF-8 bytes, and where each string ends.
    pub fn strings<'s>(&mut self, name: &str, strings: impl IntoIterator<Item = &'s str>) {
        let (mut bytes, mut ends) = (Vec::new(), Vec::new());
        for string in strings {
            bytes.extend_from_slice(string.as_bytes());
            ends.push(bytes.len() as u64);
        }
        self.numbers(&format!("{name}.bytes"), bytes, None);
        self.numbers(&format!("{name}.ends"), ends, None);
    }

    /// JSON that may be too long for the header.
    pub fn json(&mut self, name: &str, value: &impl Serialize) {
        self.numbers(name, serde_json::to_vec(value).expect("our types have string keys"), None);
    }

    pub fn finish(
        mut self,
        kind: ModelKind,
        release: &str,
        settings: serde_json::Value,
        attributes: BTreeMap<String, String>,
    ) -> Result<Vec<u8>> {
        let failed = |error: &dyn std::fmt::Display| Error::Model(format!("the model cannot be written: {error}"));
        let header = Header { format: FORMAT, release: release.into(), kind, settings, attributes };
        let header = serde_json::to_string(&header).map_err(|error| failed(&error))?;
        let sum = checksum(&header, self.tensors.iter().map(|(name, _, _, bytes)| (&name[..], &bytes[..])));
        self.numbers(CHECKSUM, [sum], None);
        let mut views = Vec::new();
        for (name, dtype, shape, bytes) in &self.tensors {
            views.push((name, TensorView::new(*dtype, shape.clone(), bytes).map_err(|error| failed(&error))?));
        }
        safetensors::serialize(views, Some(HashMap::from([(KEY.into(), header)]))).map_err(|error| failed(&error))
    }
}

pub(crate) struct Reader<'a> {
    pub header: Header,
    tensors: SafeTensors<'a>,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self> {
        let foreign = |why: &str| Error::Model(format!("this is not an Osculate model file{why}"));
        let unreadable = |error| foreign(&format!(", or it is truncated ({error})"));
        let (_, metadata) = SafeTensors::read_metadata(bytes).map_err(unreadable)?;
        let text = metadata.metadata().as_ref().and_then(|keys| keys.get(KEY));
        let text = text.ok_or_else(|| foreign(": it holds some other program's tensors"))?;
        let header: serde_json::Value = serde_json::from_str(text).map_err(damaged)?;
        if let Some(format) = header["format"].as_u64().filter(|&format| format > FORMAT) {
            return Err(Error::Model(format!(
                "the model file has the newer format version {format}, from Osculate {}; release {} reads up to format {FORMAT}: upgrade it",
                header["release"].as_str().unwrap_or("?"),
                crate::VERSION
            )));
        }
        let header = serde_json::from_value(header).map_err(damaged)?;
        let file = Self { header, tensors: SafeTensors::deserialize(bytes).map_err(unreadable)? };
        // Damage to the number of the format must not switch the check off.
        if file.header.format != 1 || file.has(CHECKSUM) {
            let sum = checksum(text, file.tensors.iter().map(|(name, tensor)| (name, tensor.data())));
            if file.numbers::<u32>(CHECKSUM)? != [sum] {
                return Err(damaged("its checksum does not match its contents"));
            }
        }
        Ok(file)
    }

    pub fn has(&self, name: &str) -> bool {
        self.tensors.tensor(name).is_ok()
    }

    pub fn numbers<T: Element>(&self, name: &str) -> Result<Vec<T>> {
        let tensor = self.tensors.tensor(name).ok().filter(|tensor| tensor.dtype() == T::DTYPE);
        Ok(T::read(tensor.ok_or_else(|| damaged(format!("'{name}' is missing")))?.data()))
    }

    /// Numbers that must all be finite.
    pub fn floats(&self, name: &str) -> Result<Vec<f64>> {
        let values: Vec<f64> = self.numbers(name)?;
        all_are(&values, f64::is_finite).then_some(values).ok_or_else(|| damaged(format!("'{name}' is not finite")))
    }

    pub fn strings(&self, name: &str) -> Result<Vec<String>> {
        let text = String::from_utf8(self.numbers(&format!("{name}.bytes"))?).map_err(damaged)?;
        let mut start = 0;
        let next = |end: u64| text.get(std::mem::replace(&mut start, end as usize)..end as usize).map(String::from);
        let strings = self.numbers(&format!("{name}.ends"))?.into_iter().map(next).collect::<Option<_>>();
        strings.ok_or_else(|| damaged(format!("'{name}' is cut in the wrong places")))
    }

    /// JSON that a file may lack.
    pub fn optional<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.has(name).then(|| self.json(name)).transpose()
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        serde_json::from_slice(&self.numbers(name)?).map_err(damaged)
    }
}
