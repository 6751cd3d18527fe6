//! A lookup table with its basis and its prior: all that the fitter knows of a term.

use osculate_engine::design::TensorBasis;

use super::marginal::{Kind, MarginalBasis};

/// A signal-to-noise ratio that shrinks nothing.
const FREE: f64 = 1e10;
/// The variance of the plainest curve at an `sp` of 1, over the dispersion. It gives about the degrees of freedom that
/// the same `sp` gives mgcv's default smooth.
const CURVE_VARIANCE: f64 = 0.075;

#[derive(Clone, Debug)]
pub(super) struct SmoothTerm {
    /// Of its term, which a plain one may share with others.
    pub name: String,
    pub role: Role,
    /// Whether it was to be plain, but had to be shrunk as it separates the data.
    pub was_plain: bool,
    pub basis: TensorBasis,
    /// Whether it can take over the effect that one of its variables has alone.
    pub repeats_margin: bool,
    /// Of each function along its outer and inner axes.
    outer_roughness: Vec<f64>,
    inner_roughness: Vec<f64>,
    /// A coefficient's prior variance is the sum of these variance components, each times its variance. If that is 0,
    /// so is it.
    pub components: Vec<Vec<f64>>,
    /// Empty until the first curvature gives them a scale.
    pub variances: Vec<Variance>,
    /// Of each component, if this is the automatic term of a column. Those of one kind share some variance.
    pub kinds: Vec<Kind>,
    /// The multiplier of its penalty, if the formula fixes it.
    pub sp: Option<f64>,
    /// Whether its last component is that of special codes.
    pub has_codes: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Variance {
    pub own: f64,
    /// What it has by being of its kind.
    pub shared: f64,
}

impl Variance {
    pub fn total(self) -> f64 {
        self.own + self.shared
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    /// Not penalised.
    Plain,
    Smooth,
    /// A pair that the fit found.
    Found,
}

impl SmoothTerm {
    /// Its variance components are the products of the variance components of its marginal bases.
    pub fn new(
        name: &str,
        role: Role,
        outer: Option<(usize, MarginalBasis)>,
        (inner_axis, inner): (usize, MarginalBasis),
    ) -> Self {
        let (outer_axis, outer) = outer.unzip();
        let outer = outer.unwrap_or_else(|| MarginalBasis::identity(vec![1.0]));
        let mut smooth = Self {
            name: name.into(),
            role,
            basis: TensorBasis { outer_axis, inner_axis, outer: outer.margin(), inner: inner.margin() },
            repeats_margin: false,
            was_plain: false,
            outer_roughness: outer.roughness,
            inner_roughness: inner.roughness,
            components: Vec::new(),
            variances: Vec::new(),
            kinds: Vec::new(),
            sp: None,
            has_codes: false,
        };
        let entry = |component: &[f64], at: usize| component.get(at).copied().unwrap_or(0.0);
        let pairs = outer.components.iter().flat_map(|across| inner.components.iter().map(move |down| (across, down)));
        smooth.components =
            pairs.map(|(across, down)| smooth.component(|i, j| entry(across, i) * entry(down, j))).collect();
        smooth
    }

    fn component(&self, variance: impl Fn(usize, usize) -> f64) -> Vec<f64> {
        let width = self.inner_roughness.len();
        (0..self.len()).map(|at| variance(at / width, at % width)).collect()
    }

    /// A variance component from the roughness of a function along each marginal basis.
    pub fn by_roughness(&self, variance: impl Fn(f64, f64) -> f64) -> Vec<f64> {
        self.component(|i, j| variance(self.outer_roughness[i], self.inner_roughness[j]))
    }

    /// With no penalty at all, every function is as free as any other.
    pub fn with_sp(mut self, sp: Option<f64>) -> Self {
        if sp == Some(0.0) {
            let is_used = |at: usize| self.components.iter().any(|component| component[at] > 0.0);
            self.components = vec![(0..self.len()).map(|at| f64::from(is_used(at))).collect()];
        }
        Self { sp, ..self }
    }

    /// Gives it the variances of its `sp`, if it has one, where the rows have this total curvature. As in mgcv, what is
    /// straight beside something that curves has no penalty.
    pub fn fix_variances(&mut self, dispersion: f64, information: f64) {
        let Some(sp) = self.sp else { return };
        let roughness = self.by_roughness(|across, down| across * down);
        let is_straight =
            |component: &Vec<f64>| component.iter().zip(&roughness).all(|(entry, own)| *entry == 0.0 || *own == 1.0);
        let curves = !self.components.iter().all(is_straight);
        let free = FREE / information;
        let variance = |component: &Vec<f64>| match (curves, is_straight(component)) {
            (true, true) => free,
            (true, false) => free.min(CURVE_VARIANCE / sp),
            (false, _) => free.min(sp.recip()),
        };
        self.variances = self
            .components
            .iter()
            .map(|component| Variance { own: dispersion * variance(component), shared: 0.0 })
            .collect();
    }

    pub fn len(&self) -> usize {
        self.basis.len()
    }

    /// The prior variance of each coefficient, over `unit`. It is infinite for those of a plain term.
    pub fn priors(&self, unit: f64) -> Vec<f64> {
        let prior = |at: usize| match self.role {
            Role::Plain if self.components[0][at] > 0.0 => f64::INFINITY,
            Role::Plain => 0.0,
            Role::Smooth | Role::Found => {
                self.components
                    .iter()
                    .zip(&self.variances)
                    .map(|(component, variance)| variance.total() * component[at])
                    .sum::<f64>()
                    / unit
            }
        };
        (0..self.len()).map(prior).collect()
    }
}
