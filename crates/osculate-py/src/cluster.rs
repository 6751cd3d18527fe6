//! Both ends of a cluster whose transport is Python's.

use osculate::internal::{self, Cluster};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::arrays::Batch;
use crate::errors::{Raised, to_python};

pub struct Workers<'a> {
    pub object: &'a Py<PyAny>,
    pub raised: &'a Raised,
}

impl Cluster for Workers<'_> {
    fn ask(&self, request: &[u8]) -> osculate::Result<Vec<u8>> {
        self.raised.call(|py| self.object.call_method1(py, "ask", (PyBytes::new(py, request),))?.extract(py))
    }

    fn encode(&self, encoder: &[u8]) -> osculate::Result<()> {
        self.raised.call(|py| self.object.call_method1(py, "encode", (PyBytes::new(py, encoder),)).map(drop))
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
