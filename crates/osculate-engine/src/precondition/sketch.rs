//! Which rows the next Gram matrices are built from.

use osculate_numerics::linalg::usable;
use osculate_numerics::random::mix;

use super::cost::{Cost, Form, KERNEL_OVERSAMPLING};
use super::{Cholesky, Factored, Linearisation, Preconditioner};
use crate::Result;
use crate::objective::{Kind, Request};
use crate::pass::{GramForm, Importance};

/// Random steps from which leverages are estimated. Eight put most within a factor of two.
const PROBES: usize = 8;
/// Builds of a kernel's preconditioner that look at a share of the rows, as its early curvature is soon out of date.
const EARLY_BUILDS: usize = 2;
/// In those builds, each centre counts as this many rows of the sample.
const CENTER_ROWS: f64 = 0.5;

pub struct Sketch {
    /// Rows in each matrix. Infinite for all of them, unsampled.
    pub(super) rows: f64,
    /// Whether single precision and the Hadamard transform will do.
    pub is_rough: bool,
    /// The diagonal of the last curvature, from which rows get their importance.
    pub diagonal: Vec<f64>,
    builds: usize,
    seed: u64,
}

impl Sketch {
    pub(super) fn new(seed: u64) -> Self {
        Self { rows: f64::INFINITY, is_rough: false, diagonal: Vec::new(), builds: 0, seed }
    }

    pub(super) fn resize(&mut self, rows: f64) {
        self.rows = rows;
        self.is_rough = rows.is_finite();
    }

    /// Has the next build of a kernel look for the rows that a share misses, such as those beyond the outermost
    /// centres. Returns whether that is a change.
    pub fn end_early_builds(&mut self) -> bool {
        let early = self.builds <= EARLY_BUILDS;
        self.builds = self.builds.max(EARLY_BUILDS);
        early
    }

    pub(super) fn request(
        &mut self,
        linearisation: &Linearisation<'_, '_>,
        cost: &Cost,
        (choice, form): (Preconditioner, GramForm),
        damping: f64,
        last: Option<Factored>,
    ) -> Result<Request> {
        (self.seed, self.builds) = (mix(self.seed, 0), self.builds + 1);
        let all = cost.shape.rows as f64;
        let is_kernel = cost.shape.kind == Kind::Kernel;
        let count = cost.extent(Form::Gram(form)).0;
        let side = cost.side(Form::Gram(form));
        let (single_precision, seed) = (self.is_rough, self.seed);
        let mut request = Request { form, single_precision, damping, seed, unbiased: true, ..Request::exact() };
        if self.rows.is_infinite() || (self.rows >= all && form == GramForm::Full) {
            return Ok(request);
        }
        let by_curvature = |rows: f64| {
            let means = &linearisation.point.curvature;
            let total = |&mean: &f64| if form == GramForm::Blocks { mean } else { means.iter().sum() };
            Importance::Curvature(means.iter().map(|mean| rows / usable(total(mean))).collect())
        };
        let probes = choice == Preconditioner::Leverage || (is_kernel && self.builds > EARLY_BUILDS);
        request.importance = match last {
            Some(Factored::Cholesky(last)) if probes && form != GramForm::Shared => {
                request.smoothing = if is_kernel { all.recip() } else { 0.0 };
                Some(self.by_probes(&last, side))
            }
            _ if is_kernel => {
                // The first curvature is the soonest out of date, and makes do with half of the least sample.
                let spared = if self.builds == 1 { 0.5 * KERNEL_OVERSAMPLING } else { 0.0 };
                let rows = self.rows - spared * cost.layout.columns() as f64;
                request.share = KERNEL_OVERSAMPLING * rows * count / all;
                request.smoothing = CENTER_ROWS / rows;
                Some(by_curvature(rows))
            }
            _ if choice == Preconditioner::Hadamard && self.is_rough => {
                request.hadamard = Some(self.rows / all);
                None
            }
            _ if choice == Preconditioner::Sample || form == GramForm::Shared => Some(by_curvature(self.rows)),
            _ => Some(self.by_diagonal(linearisation, count as usize, damping)?),
        };
        Ok(request)
    }

    /// Favours rows by their leverage under the last preconditioner.
    fn by_probes(&self, last: &Cholesky, side: f64) -> Importance {
        let probes = Importance::Probes { vectors: last.probes(PROBES, !self.seed), count: PROBES };
        probes.scaled(self.rows / side / PROBES as f64)
    }

    /// Favours rows that carry much of some coefficient's curvature, in each of `count` matrices: rare categories and
    /// outliers.
    fn by_diagonal(&mut self, linearisation: &Linearisation<'_, '_>, count: usize, damping: f64) -> Result<Importance> {
        if self.diagonal.len() != linearisation.objective.layout().len() {
            self.diagonal =
                linearisation.objective.diagonal(linearisation.work, linearisation.point, damping, 0.0)?.entries;
        }
        let mut rates = self.diagonal.clone();
        let mut leverages = vec![0.0; count];
        linearisation.penalty.add_diagonal(linearisation.work, &mut rates);
        for (index, (rate, entry)) in rates.iter_mut().zip(&self.diagonal).enumerate() {
            *rate = rate.max(f64::MIN_POSITIVE.sqrt()).recip();
            leverages[index % count] += *rate * entry;
        }
        rates.iter_mut().zip(leverages.iter().cycle()).for_each(|(rate, total)| *rate *= self.rows / total.max(1.0));
        Ok(Importance::Diagonal(rates))
    }
}
