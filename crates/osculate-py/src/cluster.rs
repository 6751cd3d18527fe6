//! Both ends of a cluster whose transport is Python's.

use osculate::internal::{self, Cluster};
use osculate::{Data, Dataset};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};

use crate::arrays::Batch;
use crate::errors::{Raised, to_python};

/// A batch, or an object with a cluster's two methods.
pub enum AnyData<'py> {
    Batch(Box<Batch<'py>>),
    Cluster(Py<PyAny>),
}

/// The same, in a form that needs no GIL.
pub enum Source<'a> {
    Dataset(Box<Dataset<'a>>),
    Cluster(&'a Py<PyAny>),
}

impl<'py> FromPyObject<'_, 'py> for AnyData<'py> {
    type Error = PyErr;

    fn extract(data: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        match data.is_instance_of::<PyTuple>() {
            true => Ok(Self::Batch(Box::new(data.extract()?))),
            false => Ok(Self::Cluster(data.to_owned().unbind())),
        }
    }
}

impl AnyData<'_> {
    pub fn source(&self) -> PyResult<Source<'_>> {
        match self {
            Self::Batch(batch) => Ok(Source::Dataset(Box::new(batch.dataset()?))),
            Self::Cluster(object) => Ok(Source::Cluster(object)),
        }
    }
}

impl Source<'_> {
    pub fn with<T>(&self, raised: &Raised, body: impl FnOnce(Data<'_>) -> T) -> T {
        match self {
            Self::Dataset(dataset) => body(Data::Dataset(dataset)),
            Self::Cluster(object) => body(Data::Cluster(&Workers { object, raised })),
        }
    }
}

struct Workers<'a> {
    object: &'a Py<PyAny>,
    raised: &'a Raised,
}

impl Cluster for Workers<'_> {
    fn ask(&self, request: &[u8]) -> osculate::Result<Vec<u8>> {
        self.raised.call(|py| self.object.call_method1(py, "ask", (PyBytes::new(py, request),))?.extract(py))
    }

    fn encode(&self, encoder: &[u8], is_last: bool) -> osculate::Result<()> {
        self.raised.call(|py| self.object.call_method1(py, "encode", (PyBytes::new(py, encoder), is_last)).map(drop))
    }
}

/// The encoded rows that a worker keeps.
#[pyclass(frozen, module = "osculate._native")]
pub struct Shard(internal::Shard);

#[pymethods]
impl Shard {
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Self> {
        internal::Shard::from_bytes(bytes).map(Self).map_err(to_python)
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<u8>,)> {
        Ok((self.0.to_bytes().map_err(to_python)?,))
    }

    fn __sizeof__(&self) -> usize {
        self.0.bytes()
    }

    #[staticmethod]
    fn encode(py: Python<'_>, batch: Batch<'_>, encoder: &[u8], index: u64) -> PyResult<Self> {
        let data = batch.dataset()?;
        py.detach(|| internal::Shard::new(&data, encoder, index)).map(Self).map_err(to_python)
    }

    #[staticmethod]
    fn is_survey(request: &[u8]) -> PyResult<bool> {
        internal::Shard::is_survey(request).map_err(to_python)
    }

    #[staticmethod]
    fn survey(py: Python<'_>, batch: Batch<'_>, request: &[u8], index: u64) -> PyResult<Vec<u8>> {
        let data = batch.dataset()?;
        py.detach(|| internal::Shard::survey(&data, request, index)).map_err(to_python)
    }

    fn answer(&self, py: Python<'_>, request: &[u8], threads: usize) -> PyResult<Vec<u8>> {
        py.detach(|| self.0.answer(request, threads)).map_err(to_python)
    }

    #[staticmethod]
    fn combine(py: Python<'_>, request: &[u8], left: &[u8], right: &[u8]) -> PyResult<Vec<u8>> {
        py.detach(|| internal::Shard::combine(request, left, right)).map_err(to_python)
    }
}
