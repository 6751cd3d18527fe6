//! Chooses the cheapest way to a good Newton step, and changes its mind when steps go badly.

use std::rc::Rc;

use super::Factored;
use crate::Result;
use crate::data::Csr;
use crate::design::Layout;
use crate::objective::{Curvature, Kind, Objective, Point, Request, RowProducts, Shape};
use crate::pass::{GramForm, Importance};
use crate::penalty::Penalty;
use crate::random::mix;
use crate::settings::named_choices;
use crate::work::Work;

named_choices! {
    /// How the Hessian is approximated. All reach the same optimum.
    Preconditioner, "preconditioner" {
        /// Chosen from the shape of the data and a cost model.
        #[default]
        Auto = "auto",
        /// The Hessian of all rows.
        Exact = "exact",
        /// Rows sampled in proportion to their curvature.
        Sample = "sample",
        /// Rows sampled by approximate leverage scores.
        Leverage = "leverage",
        /// A subsampled randomised Hadamard transform of the rows.
        Hadamard = "hadamard",
        /// The diagonal, once the intercept is eliminated.
        Diagonal = "diagonal",
    }
}

/// Typical passes to the optimum under each form, and builds along the way.
const PASSES_FULL: f64 = 10.0;
const PASSES_BLOCKS: f64 = 35.0;
const PASSES_SHARED: f64 = 120.0;
const PASSES_DIAGONAL: f64 = 200.0;
const BUILDS: f64 = 4.0;
/// Work below this many cycles is not worth approximating.
const NEGLIGIBLE: f64 = 1e7;
const PROBES: usize = 8;
/// Builds of a kernel's preconditioner that look at a share of the rows.
const EARLY_BUILDS: usize = 2;

/// Roughly the cycles to add `rows` rows to a Gram matrix that spans `outputs` outputs, and to factor it.
pub(crate) fn gram_cycles(shape: &Shape, layout: Layout, outputs: usize, rows: f64, single_precision: bool) -> f64 {
    let size = (layout.columns() * outputs) as f64;
    let products = size * size * if shape.kind == Kind::Kernel { 1.0 + 1.0 / (outputs * outputs) as f64 } else { 1.0 };
    let mut row = products / if single_precision { 40.0 } else { 20.0 } + 2.0 * size;
    if shape.kind == Kind::Sparse && 5.0 * shape.entries < layout.columns() as f64 {
        row = ((shape.entries + 1.0) * outputs as f64).powi(2) + 20.0;
    }
    rows * row + size.powi(3) / 40.0 + 6.0 * size * size
}

#[derive(Clone)]
pub(crate) struct Planner {
    choice: Preconditioner,
    shape: Shape,
    layout: Layout,
    memory_limit: f64,
    /// `None` for the diagonal.
    form: Option<GramForm>,
    /// Whether the n x n form stands in for the diagonal, and what it needs once it has been built.
    wide: bool,
    products: Option<Rc<RowProducts>>,
    /// Directions that no score sees, once they have been looked for.
    flat: Option<Option<Rc<Csr<'static>>>>,
    builds: usize,
    /// Rows in each sampled matrix.
    sample: f64,
    single_precision: bool,
    seed: u64,
    /// The diagonal of the last curvature, from which rows get their importance.
    pub diagonal: Vec<f64>,
}

impl Planner {
    pub fn new(work: &Work<'_>, objective: &dyn Objective, choice: Preconditioner, seed: u64) -> Result<Self> {
        let (shape, layout, memory_limit) = (objective.shape(), objective.layout(), work.memory_limit as f64);
        let (form, diagonal) = (Some(GramForm::Full), Vec::new());
        let mut planner = Self {
            choice,
            shape,
            layout,
            memory_limit,
            form,
            wide: false,
            products: None,
            flat: None,
            builds: 0,
            sample: f64::INFINITY,
            single_precision: false,
            seed,
            diagonal,
        };
        let exact = gram_cycles(&shape, layout, layout.outputs, shape.rows as f64, false);
        let few_rows = shape.rows <= crate::objective::FEW_ROWS && layout.len() <= 1200;
        let is_cheap = (exact <= 1.5 * shape.pass_cycles + NEGLIGIBLE || few_rows) && planner.fits(form);
        match choice {
            _ if shape.kind == Kind::Implicit => planner.form = None,
            Preconditioner::Diagonal => planner.form = None,
            Preconditioner::Exact => {}
            Preconditioner::Auto if is_cheap => {}
            _ => {
                let forms = [Some(GramForm::Full), Some(GramForm::Blocks), Some(GramForm::Shared), None]
                    .into_iter()
                    .filter(|&form| match form {
                        Some(GramForm::Full) => layout.outputs == 1 || choice != Preconditioner::Hadamard,
                        Some(_) => layout.outputs > 1,
                        None => choice == Preconditioner::Auto && shape.kind != Kind::Kernel,
                    });
                let cost = |form| (!planner.fits(form), planner.total_cycles(form));
                let best = forms.min_by(|&a, &b| cost(a).partial_cmp(&cost(b)).unwrap_or(std::cmp::Ordering::Equal));
                planner.adopt(best.flatten());
                if planner.wide_cycles() < planner.total_cycles(planner.form).max(100.0 * NEGLIGIBLE) / 2.0 {
                    (planner.form, planner.wide) = (None, true);
                }
            }
        }
        work.reserve(planner.bytes(planner.form), || {
            format!("the '{choice}' preconditioner of {} coefficients; 'diagonal' needs the least", layout.len())
        })?;
        Ok(planner)
    }

    fn adopt(&mut self, form: Option<GramForm>) {
        (self.form, self.sample, self.single_precision) = (form, self.sample_for(form), true);
    }

    /// Matrices, and the outputs that each spans.
    fn extent(&self, form: Option<GramForm>) -> (usize, usize) {
        match form {
            Some(GramForm::Blocks) => (self.layout.outputs, 1),
            Some(GramForm::Shared) => (1, 1),
            Some(_) => (1, self.layout.outputs),
            None => (0, 1),
        }
    }

    fn bytes(&self, form: Option<GramForm>) -> f64 {
        let (count, outputs) = self.extent(form);
        28.0 * count as f64 * ((self.layout.columns() * outputs) as f64).powi(2)
    }

    fn fits(&self, form: Option<GramForm>) -> bool {
        self.bytes(form) <= 0.7 * self.memory_limit
    }

    /// Enough rows to resolve the matrix, and more while they cost less than a pass.
    fn sample_for(&self, form: Option<GramForm>) -> f64 {
        let (count, outputs) = self.extent(form);
        let size = (self.layout.columns() * outputs) as f64;
        let cycles = |rows| gram_cycles(&self.shape, self.layout, outputs, rows, true);
        let affordable = self.shape.pass_cycles / (count.max(1) as f64 * (cycles(1.0) - cycles(0.0)));
        // The centres steady a kernel's sample, so it can be smaller.
        affordable.clamp(if self.shape.kind == Kind::Kernel { 4.0 } else { 10.0 } * size, 400.0 * size)
    }

    fn cycles(&self, form: Option<GramForm>, sample: f64) -> f64 {
        let (count, outputs) = self.extent(form);
        let rows = sample.min(self.shape.rows as f64);
        let choosing =
            if self.shape.kind == Kind::Kernel { (3.0 * rows / self.shape.rows as f64).min(1.0) } else { 2.0 };
        count as f64 * gram_cycles(&self.shape, self.layout, outputs, rows, self.single_precision || sample.is_finite())
            + choosing * self.shape.pass_cycles
    }

    /// The cycles of an iteration: a pass, a solve and some vector work.
    fn iteration_cycles(&self, form: Option<GramForm>) -> f64 {
        self.shape.pass_cycles + 30.0 * self.layout.len() as f64 + self.bytes(form) / 20.0 + 2e4
    }

    fn total_cycles(&self, form: Option<GramForm>) -> f64 {
        let passes = match form {
            Some(GramForm::Blocks) => PASSES_BLOCKS,
            Some(GramForm::Shared) => PASSES_SHARED,
            Some(_) => PASSES_FULL,
            None => PASSES_DIAGONAL,
        };
        BUILDS * self.cycles(form, self.sample_for(form)) + passes * self.iteration_cycles(form)
    }

    fn wide_build_cycles(&self) -> f64 {
        let rows = self.shape.rows as f64;
        self.layout.outputs as f64 * rows * rows * (rows / 40.0 + 10.0) + self.shape.pass_cycles
    }

    /// The cycles of a whole solve in the n x n form, or infinity where it does not apply.
    fn wide_cycles(&self) -> f64 {
        let (rows, outputs, shape) = (self.shape.rows as f64, self.layout.outputs as f64, &self.shape);
        let bytes = 8.0 * rows * rows * (4.0 + outputs) + 36.0 * rows * shape.entries;
        let applies = self.choice == Preconditioner::Auto && matches!(shape.kind, Kind::Dense | Kind::Sparse);
        if !applies || 2 * shape.rows > self.layout.features || bytes > 0.5 * self.memory_limit {
            return f64::INFINITY;
        }
        let products = rows * rows * shape.entries / 15.0 + 30.0 * rows * shape.entries;
        let iterations = if self.layout.outputs > 1 { PASSES_BLOCKS } else { 2.0 * PASSES_FULL };
        products + 3.0 * BUILDS * self.wide_build_cycles() + 3.0 * iterations * self.iteration_cycles(None)
    }

    /// What a build costs, in iterations.
    pub fn build_cost(&self) -> f64 {
        (if self.wide { self.wide_build_cycles() / 3.0 } else { self.cycles(self.form, self.sample) })
            / self.iteration_cycles(self.form)
    }

    /// Whether the curvature is the Hessian itself.
    pub fn is_exact(&self) -> bool {
        self.is_close() && self.sample.is_infinite() && !self.wide
    }

    /// Whether the curvature is within a small factor of the Hessian, so that it tells how far there is to go.
    pub fn is_close(&self) -> bool {
        matches!(self.form, Some(GramForm::Full | GramForm::Root)) || (self.wide && self.layout.outputs == 1)
    }

    pub fn can_factor_hessian(&self) -> bool {
        self.shape.kind != Kind::Implicit && self.fits(Some(GramForm::Full))
    }

    /// Called with the iterations so far. Once they have cost as much as a better form would, moves to it.
    pub fn reconsider(&mut self, iterations: usize, struggling: bool) {
        if struggling && self.form.is_some() {
            self.sample *= 2.0;
            if self.sample > 2.0 * self.shape.rows as f64 && self.choice == Preconditioner::Auto {
                (self.sample, self.single_precision) = (f64::INFINITY, false);
            }
        }
        let spent = iterations as f64 * self.iteration_cycles(self.form);
        self.wide |= self.form.is_none() && spent > self.wide_cycles();
        let next = match self.form {
            _ if self.wide => return,
            None | Some(GramForm::Shared) if self.layout.outputs > 1 => Some(GramForm::Blocks),
            None | Some(GramForm::Blocks) => Some(GramForm::Full),
            Some(_) => return,
        };
        let free =
            self.choice == Preconditioner::Auto || self.form.is_some() && self.choice != Preconditioner::Hadamard;
        if free && self.shape.kind != Kind::Implicit && self.fits(next) && spent > 2.0 * self.total_cycles(next) {
            self.adopt(next);
        }
    }

    /// Called after a step that overshot badly. Returns whether the next build will look harder for rows that a sample
    /// misses, such as those beyond the outermost centres.
    pub fn seek_outliers(&mut self) -> bool {
        let early = self.shape.kind == Kind::Kernel && self.builds <= EARLY_BUILDS;
        self.builds = self.builds.max(if early { EARLY_BUILDS } else { 0 });
        early
    }

    /// Moves from a sample to all the rows, if that costs no more than the `passes` so far. Returns whether it did.
    pub fn make_exact(&mut self, passes: f64) -> bool {
        let affordable = self.cycles(self.form, f64::INFINITY) <= 100.0 * NEGLIGIBLE + passes * self.shape.pass_cycles;
        let moves =
            self.choice == Preconditioner::Auto && self.is_close() && !self.wide && !self.is_exact() && affordable;
        if moves {
            (self.sample, self.single_precision) = (f64::INFINITY, false);
        }
        moves
    }

    /// Moves to more digits after a factorisation that lacked them. Returns false if there are no more to be had.
    pub fn sharpen(&mut self) -> bool {
        if self.shape.kind == Kind::Kernel {
            return false;
        }
        if std::mem::take(&mut self.single_precision) {
            return true;
        }
        let size = self.layout.len() as f64;
        let cycles = (self.sample.min(self.shape.rows as f64) * self.layout.outputs as f64 + size) * size * size / 3.0;
        let worthwhile =
            self.form == Some(GramForm::Full) && cycles < 1e10 + 30.0 * self.cycles(self.form, self.sample);
        self.form = if worthwhile { Some(GramForm::Root) } else { self.form };
        worthwhile
    }

    pub fn measure(
        &mut self,
        work: &Work<'_>,
        objective: &dyn Objective,
        at: &Point,
        penalty: &Penalty,
        damping: f64,
        last: Option<Factored>,
    ) -> Result<Curvature> {
        if let Some(rows) = objective.by_rows().filter(|_| self.wide) {
            let products = match &self.products {
                Some(products) => products.clone(),
                None => self.products.insert(Rc::new(RowProducts::new(work, rows.features(work)?, penalty)?)).clone(),
            };
            return Ok(Curvature::Rows { products, curvature: rows.row_curvatures(work, at, damping)? });
        }
        let ridge_only = penalty.alpha > 0.0 && !penalty.has_l1();
        if let Some(rows) = objective.by_rows().filter(|_| self.form.is_none() && self.flat.is_none() && ridge_only) {
            self.flat = Some(rows.flat_directions(work)?.map(Rc::new));
        }
        (self.seed, self.builds) = (mix(self.seed, 0), self.builds + 1);
        let (single_precision, seed, rows) = (self.single_precision, self.seed, self.shape.rows as f64);
        let mut request = Request { single_precision, damping, seed, unbiased: true, ..Request::exact(self.form) };
        // Indicators that overlap have far less curvature together than their diagonal entries suggest.
        request.tempering = match self.layout {
            Layout { outputs, .. } if outputs > 1 || matches!(self.flat, Some(Some(_))) => 0.0,
            Layout { features, .. } if features > self.shape.rows => 0.5,
            _ => 0.25,
        };
        let by_curvature = |sample: f64| {
            let total = |output: usize| {
                if self.form != Some(GramForm::Blocks) { at.curvature.iter().sum() } else { at.curvature[output] }
            };
            Some(Importance::Curvature(
                (0..self.layout.outputs).map(|output| sample / total(output).max(1e-300)).collect(),
            ))
        };
        match (self.choice, &last) {
            _ if self.form.is_none() || (self.sample >= rows && self.is_close()) || self.sample.is_infinite() => {}
            (choice, Some(last)) if choice == Preconditioner::Leverage && self.can_probe(last) => {
                request.importance = Some(self.by_probes(last));
            }
            (_, Some(last))
                if self.shape.kind == Kind::Kernel && self.builds > EARLY_BUILDS && self.can_probe(last) =>
            {
                (request.importance, request.smoothing) = (Some(self.by_probes(last)), 1.0 / rows);
            }
            // Early steps are not worth a kernel value for every row, and the first curvature is soon out of date.
            _ if self.shape.kind == Kind::Kernel => {
                let sample = self.sample - if self.builds == 1 { 2.0 * self.layout.columns() as f64 } else { 0.0 };
                request.share = 4.0 * sample * self.extent(self.form).0 as f64 / rows;
                (request.importance, request.smoothing) = (by_curvature(sample), 0.5 / sample);
            }
            (Preconditioner::Hadamard, _) => request.hadamard = Some(self.sample / rows),
            (choice, _) if choice == Preconditioner::Sample || self.form == Some(GramForm::Shared) => {
                request.importance = by_curvature(self.sample)
            }
            _ => {
                if self.diagonal.len() != self.layout.len() {
                    self.diagonal =
                        objective.curvature(work, at, &Request { damping, ..Request::exact(None) })?.diagonal();
                }
                request.importance = Some(self.by_diagonal(penalty));
            }
        }
        drop(last);
        let curvature = objective.curvature(work, at, &request)?;
        if self.form.is_some() {
            self.diagonal = curvature.diagonal();
        }
        Ok(curvature)
    }

    /// Adds the penalty to curvature that `measure` gave, and factors the sum.
    pub fn factor(&self, work: &Work<'_>, curvature: &Curvature, penalty: &Penalty) -> Result<Factored> {
        let mut factored = Factored::new(work, curvature, penalty)?;
        if let (Some(diagonal), Some(Some(flat))) = (&mut factored.diagonal, &self.flat) {
            diagonal.set_flat(flat.clone(), penalty);
        }
        Ok(factored)
    }

    /// Whether a uniform sample of so many rows leaves enough to choose from, which saves a pass over the rest.
    pub fn can_draw_from(&self, rows: f64) -> bool {
        self.is_close()
            && self.layout.outputs == 1
            && rows >= 2.0 * self.sample.min(100.0 * self.layout.len() as f64)
            && !self.is_exact()
    }

    fn can_probe(&self, last: &Factored) -> bool {
        last.has_matrices() && self.form != Some(GramForm::Shared)
    }

    /// Favours rows by their leverage under the last preconditioner.
    fn by_probes(&self, last: &Factored) -> Importance {
        let size = (self.layout.len() / self.extent(self.form).0) as f64;
        let probes = Importance::Probes { vectors: last.probes(PROBES, !self.seed), count: PROBES };
        probes.scaled(self.sample / size / PROBES as f64)
    }

    /// Favours rows that carry much of some coefficient's curvature: rare categories and outliers.
    fn by_diagonal(&self, penalty: &Penalty) -> Importance {
        let (outputs, count, strengths) = (self.layout.outputs, self.extent(self.form).0, penalty.strengths());
        let inverse = |(index, entry): (usize, &f64)| (entry + strengths.of(index / outputs).0).max(1e-200).recip();
        let mut rates: Vec<f64> = self.diagonal.iter().enumerate().map(inverse).collect();
        let mut totals = vec![0.0; count];
        rates
            .iter()
            .zip(&self.diagonal)
            .enumerate()
            .for_each(|(index, (rate, entry))| totals[index % count] += rate * entry);
        rates
            .iter_mut()
            .enumerate()
            .for_each(|(index, rate)| *rate *= self.sample / f64::max(totals[index % count], 1.0));
        Importance::Diagonal(rates)
    }
}
