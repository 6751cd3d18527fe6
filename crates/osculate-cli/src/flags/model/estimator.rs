//! From flags to the settings of an estimator.

use osculate::internal::Strata;
use osculate::{
    Activation, AdditiveSettings, Estimator, Kernel, KernelSettings, LinearSettings, Loss, NeuronSettings, Options,
};

use super::{CenterChoice, ModelFlags};

impl ModelFlags {
    /// The settings, as far as flags alone fix them.
    pub fn estimator(&self, loss: Loss) -> Estimator {
        match (self.activation, self.kernel) {
            (Some(activation), _) => Estimator::Neuron(self.neuron(activation)),
            (None, Some(kernel)) => Estimator::Kernel(self.kernel_machine(loss, kernel)),
            (None, None) if self.terms.additive => Estimator::Additive(self.additive(loss)),
            (None, None) => Estimator::Linear(self.linear(loss)),
        }
    }

    pub fn strata(&self) -> osculate::Result<Strata> {
        Strata::new(self.terms.formula.as_deref(), &self.options())
    }

    fn linear(&self, loss: Loss) -> LinearSettings {
        let mut settings = LinearSettings::default();
        settings.loss = loss;
        settings.alpha = self.alpha();
        settings.l1_ratio = self.l1_ratio;
        settings.standardize = !self.no_standardize;
        settings.solver = self.solver;
        settings.preconditioner = self.preconditioner;
        settings.l1_groups.clone_from(&self.l1_groups);
        settings.monotone.clone_from(&self.terms.monotone);
        settings.errors = Some(self.statistics.errors);
        settings.formula.clone_from(&self.terms.formula);
        settings.clip = self.clip.unwrap_or(settings.clip);
        settings.options = self.options();
        settings
    }

    fn additive(&self, loss: Loss) -> AdditiveSettings {
        let mut settings = self.terms.settings();
        settings.errors = self.statistics.errors;
        settings.loss = loss;
        settings.solver = self.solver;
        settings.clip = self.clip.unwrap_or(settings.clip);
        settings.options = self.options();
        settings
    }

    fn kernel_machine(&self, loss: Loss, kernel: Kernel) -> KernelSettings {
        let mut settings = KernelSettings::default();
        settings.loss = loss;
        settings.alpha = self.alpha();
        settings.kernel = kernel;
        settings.gamma = self.gamma.clone();
        settings.degree = self.degree;
        settings.coef0 = self.coef0;
        settings.n_centers = self.n_centers.0;
        if let CenterChoice::Drawn(rule) = &self.centers {
            settings.centers = rule.clone();
        }
        settings.formula.clone_from(&self.terms.formula);
        settings.standardize = !self.no_standardize;
        settings.solver = self.solver;
        settings.clip = self.clip.unwrap_or(settings.clip);
        settings.options = self.options();
        settings
    }

    fn neuron(&self, activation: Activation) -> NeuronSettings {
        let mut settings = NeuronSettings::default();
        settings.activation = activation;
        settings.solver = self.solver;
        settings.alpha = self.alpha();
        settings.l1_ratio = self.l1_ratio;
        settings.standardize = !self.no_standardize;
        settings.formula.clone_from(&self.terms.formula);
        settings.clip = self.clip.unwrap_or(settings.clip);
        settings.radius = self.radius;
        settings.refine = !self.no_refine;
        settings.learning_rate = self.learning_rate;
        settings.batch_size = self.batch_size;
        settings.options = self.options();
        settings
    }

    fn options(&self) -> Options {
        let mut options = Options::default();
        options.fit_intercept = !self.no_fit_intercept;
        options.tol = self.tol;
        options.max_iter = self.max_iter;
        options.seed = self.seed;
        options.missing = self.missing;
        options.categorical.clone_from(&self.categorical);
        options.text.clone_from(&self.text);
        options.special.clone_from(&self.terms.special);
        options.weight_column = self.weight.clone();
        options.offset_column = self.offset.clone();
        options.exposure_column = self.exposure.clone();
        options.class_weight = self.class_weight.clone().unwrap_or_default();
        options.positive = self.positive.clone().map(Into::into);
        options.references = self.reference.clone();
        options.crosses = self.cross.clone();
        options.hash_bits = self.hash_bits;
        options.link = self.link;
        self.statistics.apply(&mut options);
        options
    }
}
