//! A tile with its basis and its prior: all that the fitter knows of a term.

use osculate_engine::design::TensorBasis;

use super::side::Side;

#[derive(Clone, Debug)]
pub(super) struct Piece {
    /// Of its term, which a plain one may share with others.
    pub name: String,
    pub role: Role,
    pub basis: TensorBasis,
    /// Whether it can take over the effect that one of its variables has alone.
    pub repeats_margin: bool,
    /// Of each function along its outer and inner axes.
    outer_roughness: Vec<f64>,
    inner_roughness: Vec<f64>,
    /// A coefficient's prior variance is the sum of these patterns, each times its variance. If that is 0, so is it.
    pub patterns: Vec<Vec<f64>>,
    /// Empty until the first curvature gives them a scale.
    pub variances: Vec<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    /// Not penalised.
    Plain,
    Smooth,
    /// A pair that the fit found.
    Found,
}

impl Piece {
    /// Its patterns are the products of the profiles of its sides.
    pub fn new(name: &str, role: Role, outer: Option<(usize, Side)>, (inner_axis, inner): (usize, Side)) -> Self {
        let (outer_axis, outer) = outer.unzip();
        let outer = outer.unwrap_or_else(|| Side::identity(vec![1.0]));
        let mut piece = Self {
            name: name.into(),
            role,
            basis: TensorBasis { outer_axis, inner_axis, outer: outer.margin(), inner: inner.margin() },
            repeats_margin: false,
            outer_roughness: outer.roughness,
            inner_roughness: inner.roughness,
            patterns: Vec::new(),
            variances: Vec::new(),
        };
        let entry = |profile: &[f64], at: usize| profile.get(at).copied().unwrap_or(0.0);
        let pairs = outer.profiles.iter().flat_map(|across| inner.profiles.iter().map(move |down| (across, down)));
        piece.patterns = pairs.map(|(across, down)| piece.pattern(|i, j| entry(across, i) * entry(down, j))).collect();
        piece
    }

    fn pattern(&self, variance: impl Fn(usize, usize) -> f64) -> Vec<f64> {
        let width = self.inner_roughness.len();
        (0..self.len()).map(|at| variance(at / width, at % width)).collect()
    }

    /// A pattern from the roughness of a function along each side.
    pub fn by_roughness(&self, variance: impl Fn(f64, f64) -> f64) -> Vec<f64> {
        self.pattern(|i, j| variance(self.outer_roughness[i], self.inner_roughness[j]))
    }

    pub fn len(&self) -> usize {
        self.basis.len()
    }

    /// The prior variance of each coefficient, over `unit`. It is infinite for those of a plain term.
    pub fn priors(&self, unit: f64) -> Vec<f64> {
        let prior = |at: usize| match self.role {
            Role::Plain if self.patterns[0][at] > 0.0 => f64::INFINITY,
            Role::Plain => 0.0,
            Role::Smooth | Role::Found => {
                self.patterns.iter().zip(&self.variances).map(|(pattern, variance)| variance * pattern[at]).sum::<f64>()
                    / unit
            }
        };
        (0..self.len()).map(prior).collect()
    }
}
