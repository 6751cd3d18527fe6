//! Errors in both directions, and Ctrl-C.

use std::cell::RefCell;
use std::ops::ControlFlow;

use osculate::{Error, Event, Observer};
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyOSError, PyValueError};
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn to_python(error: Error) -> PyErr {
    match error {
        Error::Memory(message) => PyMemoryError::new_err(message.to_string()),
        Error::System(message) => PyOSError::new_err(message),
        Error::Cancelled => PyKeyboardInterrupt::new_err(()),
        other => PyValueError::new_err(other.to_string()),
    }
}

pub fn file_error(error: osculate_io::Error) -> PyErr {
    PyOSError::new_err(error.to_string())
}

pub fn from_json<T: DeserializeOwned>(text: &str) -> PyResult<T> {
    serde_json::from_str(text).map_err(|error| {
        let message = error.to_string();
        PyValueError::new_err(message.rsplit_once(" at line ").map_or(&message[..], |parts| parts.0).to_string())
    })
}

pub fn to_json(value: &impl Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(|error| PyValueError::new_err(error.to_string()))
}

/// Keeps the exception that made the engine stop, so that it is the one raised.
#[derive(Default)]
pub struct Raised(RefCell<Option<PyErr>>);

impl Raised {
    pub fn call<T>(&self, body: impl FnOnce(Python<'_>) -> PyResult<T>) -> osculate::Result<T> {
        Python::attach(body).map_err(|error| {
            self.0.borrow_mut().get_or_insert(error);
            Error::Cancelled
        })
    }
}

/// Runs `body` without the GIL, under an observer that looks for Ctrl-C and gives each step and stage, as JSON, to
/// `on_step`.
pub fn watched<T: Send>(
    py: Python<'_>,
    on_step: Option<Py<PyAny>>,
    body: impl FnOnce(Observer<'_>, &Raised) -> osculate::Result<T> + Send,
) -> PyResult<T> {
    py.detach(|| {
        let raised = Raised::default();
        let mut observer = |event: Event<'_>| {
            let outcome = match (event, &on_step) {
                (Event::Step(step), Some(on_step)) => raised.call(|py| on_step.call1(py, (to_json(step)?,)).map(drop)),
                (Event::Stage(name), Some(on_step)) => {
                    raised.call(|py| on_step.call1(py, (to_json(&name)?,)).map(drop))
                }
                (Event::Step(_), None) => Ok(()),
                _ => raised.call(|py| py.check_signals()),
            };
            if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let result = body(&mut observer, &raised);
        raised.0.take().map_or_else(|| result.map_err(to_python), Err)
    })
}
