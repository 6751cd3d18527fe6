//! Chooses the cheapest way to a good Newton step, and changes its mind when steps go badly.

use std::sync::Arc;

use osculate_numerics::budget::{Budget, Reserved};
use osculate_numerics::matrix::Csr;
use osculate_numerics::work::Work;

use super::cost::{BRIEF, Cost, FULL, Form, NEGLIGIBLE};
use super::sketch::Sketch;
use super::{Factored, Linearisation, Preconditioner, Resolution};
use crate::design::Layout;
use crate::objective::{Curvature, Kind, Objective, Request, RowProducts, Shape, is_small};
use crate::pass::GramForm;
use crate::{Error, Result};

/// A Hessian that costs no more than this many passes is not worth sampling.
const CHEAP_PASSES: f64 = 1.5;
/// The most passes that the Hessian of the frequent columns may cost beside a diagonal.
const FREQUENT_PASSES: f64 = 10.0;
/// A change of form must promise to gain this factor: the cost model is no more accurate.
const MARGIN: f64 = 2.0;
/// Blocks that have waited are built once the iterations have cost as much as so many builds.
const DEFERRED_BUILDS: f64 = 3.0;
/// Indicators that overlap have far less curvature together than their diagonal entries suggest, so an entry is
/// divided by this power of its column's count. They overlap most where columns outnumber rows.
const TEMPERING: f64 = 0.15;
const WIDE_TEMPERING: f64 = 0.5;

pub struct Planner {
    choice: Preconditioner,
    cost: Cost,
    form: Form,
    budget: Budget,
    memory: Reserved,
    pub sketch: Sketch,
    /// What the n x n form needs, once it has been built.
    products: Option<Arc<RowProducts>>,
    /// The columns whose Hessian stands beside the diagonal.
    frequent: Vec<u32>,
    resolves_frequent: bool,
    /// Whether a block for each class was the first choice, and is waiting.
    defers_blocks: bool,
    /// Directions that no score sees, once they have been looked for.
    flat: Option<Option<Arc<Csr<'static>>>>,
}

impl Planner {
    pub fn new(work: &Work<'_>, objective: &dyn Objective, choice: Preconditioner, seed: u64) -> Result<Self> {
        let (shape, layout) = (objective.shape(), objective.layout());
        let cost = Cost { shape, layout };
        let mut planner = Self {
            choice,
            cost,
            form: Form::Diagonal,
            budget: work.memory.clone(),
            memory: Reserved::default(),
            sketch: Sketch::new(seed),
            products: None,
            frequent: Self::affordable_frequent_columns(objective, cost),
            resolves_frequent: false,
            defers_blocks: false,
            flat: None,
        };
        let is_cheap = cost.hessian(shape.rows as f64) <= CHEAP_PASSES * shape.pass_cycles + NEGLIGIBLE;
        let (form, sampled) = match choice {
            _ if shape.kind == Kind::Implicit => (Form::Diagonal, true),
            _ if shape.kind == Kind::Grid => (Form::Tiles, false),
            Preconditioner::Diagonal => (Form::Diagonal, true),
            Preconditioner::Exact => (FULL, false),
            Preconditioner::Auto if (is_cheap || is_small(&shape, layout)) && planner.fits(FULL) => (FULL, false),
            _ => (planner.cheapest_form(), true),
        };
        drop(work.memory.reserve(cost.bytes(form), || {
            format!("the '{choice}' preconditioner of {} coefficients; 'diagonal' needs the least", layout.len())
        })?);
        planner.adopt(form, sampled);
        Ok(planner)
    }

    fn allows(&self, form: Form) -> bool {
        let Cost { shape, layout } = self.cost;
        let is_free = self.choice == Preconditioner::Auto && shape.kind != Kind::Kernel;
        match form {
            Form::Tiles => false,
            Form::Diagonal => is_free,
            _ if shape.kind == Kind::Implicit || self.choice == Preconditioner::Diagonal => false,
            Form::Wide => is_free && MARGIN * shape.rows as f64 <= layout.features as f64,
            // The transform mixes rows, and the classes of each are coupled in a way of its own.
            Form::Gram(GramForm::Full) => layout.outputs == 1 || self.choice != Preconditioner::Hadamard,
            Form::Gram(_) => layout.outputs > 1,
        }
    }

    fn cheapest_form(&self) -> Form {
        let forms = [FULL, Form::Gram(GramForm::Blocks), Form::Gram(GramForm::Shared), Form::Diagonal];
        let cost = |form| if self.fits(form) { (0.0, self.cost.total(form)) } else { (self.cost.bytes(form), 0.0) };
        let best =
            forms.into_iter().filter(|&form| self.allows(form)).reduce(|a, b| if cost(b) < cost(a) { b } else { a });
        let best = best.unwrap_or(Form::Diagonal);
        // The diagonal's cost is the least sure, so the n x n form is taken whenever it is brief.
        let is_better = MARGIN * self.cost.total(Form::Wide) < self.cost.total(best).max(BRIEF);
        if self.allows(Form::Wide) && self.fits(Form::Wide) && is_better { Form::Wide } else { best }
    }

    /// Puts off a block for each class until it would pay, as at the null model those are multiples of one matrix.
    /// Returns whether the classes now share one.
    pub fn share_one_matrix(&mut self) -> bool {
        if self.form == Form::Gram(GramForm::Blocks) && !std::mem::replace(&mut self.defers_blocks, true) {
            self.adopt(Form::Gram(GramForm::Shared), true);
        }
        self.form == Form::Gram(GramForm::Shared)
    }

    /// Moves to a form that fits.
    fn adopt(&mut self, form: Form, sampled: bool) {
        self.form = form;
        self.memory = Reserved::default();
        self.products = None;
        self.memory = self.budget.try_reserve(self.cost.bytes(form)).unwrap_or_default();
        self.sketch.resize(if sampled { self.cost.sample(form) } else { f64::INFINITY });
    }

    fn fits(&self, form: Form) -> bool {
        self.cost.bytes(form) <= self.budget.free() + self.memory.bytes()
    }

    pub fn bytes(&self) -> f64 {
        self.memory.bytes()
    }

    /// What a build costs, in iterations.
    pub fn build_cost(&self) -> f64 {
        self.cost.build(self.form, self.sketch.rows) / self.cost.iteration(self.form)
    }

    /// Whether the curvature is the Hessian itself.
    pub fn is_exact(&self) -> bool {
        self.form == FULL && self.sketch.rows.is_infinite()
    }

    /// Whether the curvature is that of blocks of terms, between which conjugate gradients find the rest.
    pub fn is_blocked(&self) -> bool {
        self.form == Form::Tiles
    }

    pub fn is_diagonal(&self) -> bool {
        self.form == Form::Diagonal
    }

    /// Whether the curvature is within a small factor of the Hessian, so that it tells how far there is to go.
    pub fn is_close(&self) -> bool {
        self.form == FULL || (self.form == Form::Wide && self.cost.layout.outputs == 1)
    }

    /// Called with the iterations so far. Once they have cost as much as a better form would, moves to it.
    pub fn reconsider(&mut self, iterations: usize) {
        let spent = iterations as f64 * self.cost.iteration(self.form);
        let blocks = Form::Gram(GramForm::Blocks);
        let better: &[Form] = match self.form {
            Form::Diagonal if self.cost.layout.outputs == 1 => &[Form::Wide, FULL],
            Form::Diagonal => &[Form::Wide, blocks],
            Form::Gram(GramForm::Shared) => &[blocks],
            Form::Gram(GramForm::Blocks) => &[FULL],
            Form::Gram(GramForm::Full) | Form::Wide | Form::Tiles => &[],
        };
        let price = |form: Form| match form {
            _ if form == blocks && self.defers_blocks => {
                DEFERRED_BUILDS * self.cost.build(form, self.cost.sample(form))
            }
            Form::Wide => self.cost.total(form),
            _ => MARGIN * self.cost.total(form),
        };
        let pays = |form: Form| spent > price(form);
        if let Some(&form) = better.iter().find(|&&form| self.allows(form) && self.fits(form) && pays(form)) {
            self.adopt(form, true);
        } else if spent > MARGIN * self.cost.total(Form::Diagonal) && self.choice == Preconditioner::Auto {
            self.resolve_frequent_columns();
        }
    }

    /// A few full columns that nearly reproduce each other are what a diagonal is worst at, and their own Hessian
    /// costs little. Returns whether it is now added to a diagonal that lacked it.
    pub fn resolve_frequent_columns(&mut self) -> bool {
        let cost = Cost { layout: Layout { features: self.frequent.len(), ..self.cost.layout }, ..self.cost };
        let is_new = self.form == Form::Diagonal && !self.frequent.is_empty() && !self.resolves_frequent;
        let added = is_new && 2.0 * cost.bytes(FULL) <= self.budget.free();
        self.resolves_frequent |= added;
        added
    }

    fn affordable_frequent_columns(objective: &dyn Objective, Cost { shape, layout }: Cost) -> Vec<u32> {
        let columns = objective.by_rows().map_or(Vec::new(), |rows| rows.frequent_columns());
        let cost =
            Cost { shape: Shape { kind: Kind::Dense, ..shape }, layout: Layout { features: columns.len(), ..layout } };
        let pays = cost.hessian(shape.rows as f64) <= FREQUENT_PASSES * (shape.pass_cycles + NEGLIGIBLE);
        if pays && columns.len() > 1 { columns } else { Vec::new() }
    }

    /// Moves to the Hessian of all rows, whatever was chosen, if a build costs no more than `cycles`. Returns whether
    /// it did.
    pub fn make_exact(&mut self, cycles: f64) -> bool {
        let possible = self.cost.shape.kind.has_gram() && !self.is_exact() && self.fits(FULL);
        let moves = possible && self.cost.build(FULL, f64::INFINITY) <= cycles;
        if moves {
            self.adopt(FULL, false);
        }
        moves
    }

    /// Whether a uniform sample of so many rows leaves enough to choose from, which saves a pass over the rest.
    pub fn can_draw_from(&self, rows: f64) -> bool {
        // More rows a coefficient than this make a sample little better.
        const AMPLE: f64 = 100.0;
        let wanted = self.sketch.rows.min(AMPLE * self.cost.layout.len() as f64);
        self.is_close() && self.cost.layout.outputs == 1 && rows >= MARGIN * wanted && !self.is_exact()
    }

    /// `last` is the preconditioner that this one replaces.
    pub fn measure(
        &mut self,
        linearisation: &Linearisation<'_, '_>,
        damping: f64,
        last: Option<Factored>,
    ) -> Result<Curvature> {
        let Linearisation { work, objective, point, penalty } = *linearisation;
        match (self.form, objective.by_rows()) {
            (Form::Tiles, _) => {
                drop(last);
                let measured = objective.evaluate_with_hessian(work, point.coefficients.clone(), damping)?;
                measured.hessian.map(Curvature::Blocks).ok_or_else(|| Error::System("a grid gave no curvature".into()))
            }
            (Form::Gram(form), Some(rows)) => {
                let request = self.sketch.request(linearisation, &self.cost, (self.choice, form), damping, last)?;
                let gram = rows.gram(work, point, request)?;
                self.sketch.diagonal = gram.diagonal();
                Ok(Curvature::Matrices(gram))
            }
            (Form::Wide, Some(rows)) => {
                drop(last);
                let products = match self.products.take() {
                    Some(products) => products,
                    None => Arc::new(RowProducts::new(work, rows.features(work)?, penalty)?),
                };
                self.products = Some(products.clone());
                Ok(Curvature::Rows { products, curvature: rows.row_curvatures(work, point, damping)? })
            }
            (_, rows) => {
                drop(last);
                if let Some(rows) = rows.filter(|_| self.flat.is_none() && !penalty.is_zero() && !penalty.has_l1()) {
                    self.flat = Some(rows.flat_directions(work)?.map(Arc::new));
                }
                // With no ridge, nothing else bounds how flat a direction can be.
                if penalty.is_zero() && self.choice == Preconditioner::Auto {
                    self.resolve_frequent_columns();
                }
                let tempering = match self.cost.layout {
                    _ if self.resolves_frequent => 0.0,
                    Layout { outputs, .. } if outputs > 1 || matches!(self.flat, Some(Some(_))) => 0.0,
                    Layout { features, .. } if features > self.cost.shape.rows => WIDE_TEMPERING,
                    _ => TEMPERING,
                };
                Ok(Curvature::Diagonal(objective.diagonal(work, point, damping, tempering)?))
            }
        }
    }

    /// Adds the penalty to curvature that `measure` gave, and factors the sum. `None` says that it lacked digits, and
    /// that the next will have more.
    pub fn factor(
        &mut self,
        linearisation: &Linearisation<'_, '_>,
        curvature: &Curvature,
        damping: f64,
    ) -> Result<Option<Factored>> {
        let mut factored = Factored::new(linearisation, curvature)?;
        // A kernel's tiles set its precision.
        let can_sharpen = self.sketch.is_rough && self.cost.shape.kind != Kind::Kernel;
        let is_jittered = factored.resolution() == Some(Resolution::Jittered);
        match &mut factored {
            _ if is_jittered && can_sharpen => {
                self.sketch.is_rough = false;
                return Ok(None);
            }
            Factored::Diagonal(diagonal) => {
                self.flat.iter().flatten().for_each(|flat| diagonal.set_flat(flat.clone(), linearisation.penalty));
                if let Some(rows) = linearisation.objective.by_rows().filter(|_| self.resolves_frequent) {
                    let request = Request { damping, columns: Some(self.frequent.clone()), ..Request::exact() };
                    diagonal.set_frequent(
                        &self.frequent,
                        linearisation.factor(&rows.gram(linearisation.work, linearisation.point, request)?)?,
                    );
                }
            }
            _ => {}
        }
        Ok(Some(factored))
    }
}
