//! The settings of any model of tables.

use crate::capabilities::Uses;
use crate::pipeline::{self, Steps};
use crate::{
    AdditiveSettings, Data, KernelSettings, LinearSettings, Model, NeuronSettings, Options, Report, Result, Run,
};

/// The settings of any model of tables, for a program that decides at run time which to fit.
#[derive(Clone, Debug)]
pub enum Estimator {
    /// A generalised linear model.
    Linear(LinearSettings),
    /// An additive model.
    Additive(AdditiveSettings),
    /// A kernel machine.
    Kernel(KernelSettings),
    /// A single neuron.
    Neuron(NeuronSettings),
}

/// Evaluates `$body` with `$settings` as those that an estimator holds.
macro_rules! with_settings {
    ($estimator:expr, $settings:ident => $body:expr) => {
        match $estimator {
            $crate::Estimator::Linear($settings) => $body,
            $crate::Estimator::Additive($settings) => $body,
            $crate::Estimator::Kernel($settings) => $body,
            $crate::Estimator::Neuron($settings) => $body,
        }
    };
}
pub(crate) use with_settings;

impl Estimator {
    /// The settings that all estimators of tables share.
    pub fn options_mut(&mut self) -> &mut Options {
        with_settings!(self, settings => &mut settings.options)
    }

    /// Fits a model to data that may be on disk, with an observer or a warm start.
    pub fn fit_with(&self, data: Data<'_>, run: Run<'_>) -> Result<(Model, Report)> {
        with_settings!(self, settings => pipeline::fit(settings, data, run))
    }

    /// The features that its settings ask for, but for those of its loss.
    #[doc(hidden)]
    pub fn uses(&self) -> Uses {
        with_settings!(self, settings => pipeline::uses_of_settings(settings))
    }

    /// Refuses settings that do not go together, before any data is read.
    pub fn check(&self) -> Result<()> {
        let family = with_settings!(self, settings => settings.family())?;
        self.uses().with_family(&family).check()
    }
}
