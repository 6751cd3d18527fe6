//! `osculate._native`: arrays in, errors out, no maths.

mod arrays;
mod cluster;
mod crf;
mod errors;
mod evaluation;
mod export;
mod fit;
mod held_text;
mod model;

use std::path::PathBuf;

use errors::{file_error, to_python};
use osculate_cli::allocator;
use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

/// Writes a file under a temporary name, and then renames it.
#[pyfunction]
fn save_bytes(path: PathBuf, bytes: &[u8]) -> PyResult<()> {
    osculate_io::save_bytes(path, bytes).map_err(file_error)
}

/// The command line. It takes over Ctrl-C for the rest of the process.
#[pyfunction]
fn run(py: Python<'_>, arguments: Vec<std::ffi::OsString>) -> u8 {
    py.detach(|| osculate_cli::run(arguments))
}

#[pyfunction]
fn model_kind(bytes: &[u8]) -> PyResult<&'static str> {
    osculate::ModelKind::of(bytes).map(osculate::ModelKind::name).map_err(to_python)
}

#[pyfunction]
fn parse_size(text: &str) -> PyResult<u64> {
    osculate::internal::parse_size(text).map_err(to_python)
}

#[pyfunction]
fn number_or_date(text: &str) -> Option<f64> {
    osculate::internal::number_or_date(text)
}

#[pyfunction]
fn all_threads() -> usize {
    osculate::internal::all_threads()
}

/// Each loss for numbers, with the parameters that it reads and whether it takes negative targets.
#[pyfunction]
fn regression_losses() -> Vec<(&'static str, (&'static [&'static str], bool))> {
    let losses = osculate::Loss::all(Default::default()).filter(|loss| !loss.classifies());
    losses.map(|loss| (loss.name(), (loss.setting_names(), loss.takes_negatives()))).collect()
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    allocator::return_memory_sooner();
    module.add("__version__", osculate::VERSION)?;
    module.add_class::<model::Model>()?;
    module.add_class::<cluster::Shard>()?;
    module.add_class::<evaluation::Evaluation>()?;
    module.add_class::<crf::Crf>()?;
    module.add_function(wrap_pyfunction!(fit::fit, module)?)?;
    module.add_function(wrap_pyfunction!(fit::partial_fit, module)?)?;
    module.add_function(wrap_pyfunction!(fit::formula_target, module)?)?;
    module.add_function(wrap_pyfunction!(fit::formula_levels, module)?)?;
    module.add_function(wrap_pyfunction!(export::to_onnx, module)?)?;
    module.add_function(wrap_pyfunction!(export::to_sql, module)?)?;
    module.add_function(wrap_pyfunction!(export::to_table, module)?)?;
    module.add_function(wrap_pyfunction!(model::anova, module)?)?;
    module.add_function(wrap_pyfunction!(evaluation::stability, module)?)?;
    module.add_function(wrap_pyfunction!(fit::path, module)?)?;
    module.add_function(wrap_pyfunction!(run, module)?)?;
    module.add_function(wrap_pyfunction!(save_bytes, module)?)?;
    module.add_function(wrap_pyfunction!(model_kind, module)?)?;
    module.add_function(wrap_pyfunction!(parse_size, module)?)?;
    module.add_function(wrap_pyfunction!(number_or_date, module)?)?;
    module.add_function(wrap_pyfunction!(held_text::read_held_text, module)?)?;
    module.add_function(wrap_pyfunction!(regression_losses, module)?)?;
    module.add_function(wrap_pyfunction!(all_threads, module)?)
}
