//! Refuses flags that would have no effect, before any data is read.

use osculate::internal::{Feature, LossSettings, Uses};
use osculate::{Alpha, Centers, Kernel, KernelSettings, Loss, Preconditioner, Solver};

use super::{CenterChoice, ModelFlags};
use crate::{Error, Result};

impl ModelFlags {
    pub fn check(&self) -> Result<()> {
        let loss = self.stated_loss()?;

        self.statistics.check(loss)?;
        self.check_loss_settings(loss)?;
        self.uses().check()?;
        self.check_owners(loss)?;
        Ok(loss.map_or(Ok(()), |loss| self.estimator(loss).check())?)
    }

    /// The features that the flags ask for, with those for which the estimator has no setting.
    pub fn uses(&self) -> Uses {
        // The loss has no bearing on them.
        self.estimator(Loss::Squared)
            .uses()
            .with_if(Feature::GivenAlpha, self.alpha.as_ref().is_some_and(|alpha| *alpha != Alpha::Auto))
            .with_if(Feature::Monotone, self.terms.is_monotone())
            .with_if(Feature::Bands, self.terms.is_banded())
            .with_if(Feature::L1, self.l1_ratio != 0.0)
            .with_if(Feature::L1Groups, self.l1_groups.is_some())
            .with_if(Feature::Unstandardised, self.no_standardize)
            .with_if(Feature::RobustErrors, self.statistics.errors.are_robust())
            .with_if(Feature::Clusters, !self.statistics.cluster.is_empty())
    }

    fn check_loss_settings(&self, loss: Option<Loss>) -> Result<()> {
        let given = self.loss_settings();
        let default = LossSettings::default();
        for (name, is_given) in [
            ("power", given.power != default.power),
            ("scale", given.scale != default.scale),
            ("theta", given.theta != default.theta),
            ("quantile", given.quantile != default.quantile),
        ] {
            let reads = |loss: &Loss| loss.setting_names().contains(&name);
            if is_given && !loss.as_ref().is_some_and(reads) {
                let readers: Vec<&str> = Loss::all(default).filter(reads).map(Loss::name).collect();
                return Err(Error::input(format!("--{name} has no effect without --loss {}", readers.join(" or "))));
            }
        }
        Ok(())
    }

    /// Refuses a flag that belongs to another kind of model, kernel or solver.
    fn check_owners(&self, loss: Option<Loss>) -> Result<()> {
        let defaults = KernelSettings::default();
        let additive = self.terms.additive;
        let kernel = self.kernel.is_some();
        let neuron = self.activation.is_some();
        let polynomial = self.kernel == Some(Kernel::Polynomial);
        let neuron_sgd = neuron && self.solver == Solver::Sgd;
        let linear_newton = !kernel && !neuron && !additive && self.solver.is_newton();
        let centers_given = matches!(self.centers, CenterChoice::File(_));
        let centers = !matches!(self.centers, CenterChoice::Drawn(Centers::Blended));
        let gamma = self.gamma != defaults.gamma;
        let idle = [
            ("loss", neuron && loss != Some(Loss::Squared), "with --activation"),
            ("interactions", self.terms.counts_pairs() && !additive, "without --additive"),
            ("C", additive && self.inverse_penalty.is_some(), "with --additive"),
            ("l1-ratio", self.l1_ratio != 0.0 && self.alpha() == Alpha::Value(0.0), "when --alpha is 0"),
            ("gamma", gamma && !kernel, "without --kernel"),
            ("gamma", gamma && self.kernel == Some(Kernel::Linear), "with --kernel linear"),
            ("n-centers", self.n_centers.0.is_some() && !kernel, "without --kernel"),
            ("n-centers", self.n_centers.0.is_some() && centers_given, "with a file of centres"),
            ("centers", centers && !kernel, "without --kernel"),
            ("degree", self.degree != defaults.degree && !polynomial, "without --kernel polynomial"),
            ("coef0", self.coef0 != defaults.coef0 && !polynomial, "without --kernel polynomial"),
            ("radius", self.radius.is_some() && !neuron, "without --activation"),
            ("no-refine", self.no_refine && !neuron, "without --activation"),
            ("learning-rate", self.learning_rate.is_some() && !neuron_sgd, "without --activation and --solver sgd"),
            ("batch-size", self.batch_size.is_some() && !neuron_sgd, "without --activation and --solver sgd"),
            (
                "preconditioner",
                self.preconditioner != Preconditioner::Auto && !linear_newton,
                "except on a linear model with --solver newton or newton-path",
            ),
        ];
        match idle.iter().find(|(_, is_idle, _)| *is_idle) {
            Some((flag, _, when)) => Err(Error::input(format!("--{flag} has no effect {when}"))),
            None => Ok(()),
        }
    }
}
