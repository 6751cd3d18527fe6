//! The optimisers that a user can choose among.

use crate::named_choices;

named_choices! {
    /// The optimiser.
    Solver, "solver" {
        /// The globally convergent Newton method.
        #[default]
        Newton = "newton",
        /// Gradient descent.
        Gd = "gd",
        /// Nesterov's accelerated gradient, with restarts.
        Nesterov = "nesterov",
        /// Stochastic gradient descent.
        Sgd = "sgd",
        /// Stochastic average gradient.
        Sag = "sag",
        /// SAGA.
        Saga = "saga",
        /// Stochastic variance-reduced gradient.
        Svrg = "svrg",
        /// Katyusha: accelerated variance reduction.
        Katyusha = "katyusha",
        /// Newton steps along a falling alpha, as the convergence theorem has them.
        NewtonPath = "newton-path",
    }
}

impl Solver {
    /// Whether it takes Newton steps, and so has a preconditioner.
    pub fn is_newton(self) -> bool {
        matches!(self, Self::Newton | Self::NewtonPath)
    }
}
