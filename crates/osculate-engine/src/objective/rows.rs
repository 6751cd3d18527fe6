//! A loss and a design make an objective.

use std::borrow::Cow;
use std::sync::Arc;

use osculate_numerics::budget::Reserved;
use osculate_numerics::linalg::{Lower, Products};
use osculate_numerics::matrix::Csr;
use osculate_numerics::random::mix;
use osculate_numerics::simd::vector::{largest_magnitude, scale};
use osculate_numerics::work::Work;

use super::{
    Barrier, Basis, ByRows, Diagonal, Kind, Matrices, Objective, Point, Profile, ROUNDING, Request, Risks, Rounding,
    Shape, sum_rounding,
};
use crate::Result;
use crate::design::{Design, Features, Fold, Layout, Rows, Source, Thinning, View};
use crate::loss::Family;
use crate::pass::{self, DualSums, GradientSums, Importance, Pass, Sampling, Scored, TargetSums};

/// Longer rows are not searched for nested columns, as each row costs the square of its length at first.
const MOST_FIELDS: usize = 100;
/// A column is frequent if this share of the rows have it. Rarer ones overlap too little to be nearly dependent
/// without being copies.
const FREQUENT: f64 = 0.3;
/// The share of the free memory that a sample of the rows may take.
const SAMPLE_MEMORY: f64 = 0.125;

#[derive(Clone)]
pub struct RowObjective<'a> {
    pub source: Arc<Source<'a>>,
    pub view: View,
    pub family: Family,
    pub layout: Layout,
    pub profile: Arc<Profile>,
    pub basis: Basis,
    /// What constraints add, during a step of their interior-point method.
    pub barrier: Option<Arc<Barrier>>,
    pub sums: TargetSums,
    /// For a loss that has risk sets.
    pub risks: Option<Risks>,
    /// Rows of the whole data set, by which passes are counted.
    pub all_rows: usize,
    /// For the profile, and for rows that are the objective's own.
    pub memory: Vec<Arc<Reserved>>,
}

impl<'a> RowObjective<'a> {
    /// An objective on the source's own features. Those that it must not be asked about can be left out of `profile`.
    pub fn new(
        work: &Work<'_>,
        source: Arc<Source<'a>>,
        family: Family,
        layout: Layout,
        profile: Profile,
    ) -> Result<Self> {
        let view = View::of(profile.shift.clone().map_or(Design::Columns, Design::Shifted));
        let (sums, all_rows) = source.sweep(work, &View::default(), &pass::Targets { family })?;
        let mut objective = Self {
            source,
            view,
            family,
            layout,
            profile: Arc::new(profile),
            basis: Basis::Identity,
            barrier: None,
            sums,
            risks: None,
            all_rows,
            memory: Vec::new(),
        };
        objective.count_risks(work, &View::default())?;
        Ok(objective)
    }

    /// Counts the targets again, after a change of rows or loss.
    pub fn recounted(mut self, work: &Work<'_>) -> Result<Self> {
        let view = View { fold: self.view.fold.clone(), ..View::default() };
        self.sums = self.source.sweep(work, &view, &pass::Targets { family: self.family })?.0;
        self.count_risks(work, &view)?;
        Ok(self)
    }

    pub fn with_fold(&self, work: &Work<'_>, fold: Fold) -> Result<Self> {
        Self { view: View { fold: Some(fold), ..self.view.clone() }, ..self.clone() }.recounted(work)
    }

    /// The same rows with no features.
    pub fn intercept_only(&self) -> Self {
        let view = View { fold: self.view.fold.clone(), design: Design::Intercept, ..View::default() };
        let layout = Layout { features: 0, ..self.layout };
        let sums = TargetSums { entries: 0, ..self.sums.clone() };
        Self { view, layout, sums, profile: Arc::default(), basis: Basis::Identity, barrier: None, ..self.clone() }
    }

    /// F(saturated).
    pub fn saturated(&self) -> f64 {
        self.sums.saturated / self.sums.weight
    }

    pub fn sweep<P: Pass>(&self, work: &Work<'_>, view: &View, pass: &P) -> Result<P::Total> {
        let (total, visited) = self.source.sweep(work, view, pass)?;
        work.add_passes(if matches!(view.design, Design::Intercept) {
            0.0
        } else {
            visited as f64 / self.all_rows as f64
        });
        Ok(total)
    }

    /// Coefficients of the features that passes see.
    pub fn raw<'c>(&self, coefficients: &'c [f64]) -> Cow<'c, [f64]> {
        self.basis.lift(coefficients, coefficients.len() / self.layout.columns().max(1))
    }

    pub fn scored<'c>(&self, work: &Work<'_>, coefficients: &'c [f64], damping: f64) -> Result<Scored<'c>> {
        Ok(Scored { damping, ..self.scored_raw(work, self.raw(coefficients))? })
    }

    fn scored_raw<'c>(&self, work: &Work<'_>, raw: Cow<'c, [f64]>) -> Result<Scored<'c>> {
        let baseline = self.hazards(work, &raw)?.map(|hazards| hazards.baseline.clone());
        Ok(Scored { baseline, ..Scored::new(self.family, raw) })
    }

    /// Turns a pass's sums into a mean over the solver's features.
    pub(super) fn mean(&self, work: &Work<'_>, mut sums: Vec<f64>) -> Vec<f64> {
        self.basis.project(&mut sums, self.layout.outputs);
        let factor = self.sums.weight.recip();
        work.map_stretches(&mut sums, 1, |_, sums| scale(sums, factor));
        sums
    }

    /// The mean loss less its saturated value, from a pass's weighted sum.
    pub fn excess(&self, value: f64) -> f64 {
        let included = if self.family.with(|loss| loss.is_excess()) { 0.0 } else { self.sums.saturated };
        (value - included) / self.sums.weight
    }

    /// The mean derivatives in the parameters of the loss.
    pub fn shape_derivatives(&self, work: &Work<'_>, coefficients: &[f64]) -> Result<pass::NuisanceSums> {
        let mut sums =
            self.sweep(work, &self.view, &pass::NuisanceDerivatives(self.scored(work, coefficients, 0.0)?))?;
        self.basis.project(&mut sums.cross, sums.slopes.len());
        for values in [&mut sums.slopes, &mut sums.hessian.values, &mut sums.cross] {
            scale(values, self.sums.weight.recip());
        }
        Ok(sums)
    }

    /// The loss alone, less its saturated value.
    pub fn loss(&self, work: &Work<'_>, coefficients: &[f64]) -> Result<f64> {
        let raw = self.raw(coefficients);
        let of_barrier = self.barrier.as_ref().map_or(0.0, |barrier| barrier.add_gradient(&raw, &mut []));
        Ok(self.loss_of_raw(work, &raw)? + of_barrier / self.sums.weight)
    }

    /// The same at the design's own coefficients, and without any barrier.
    pub fn loss_of_raw(&self, work: &Work<'_>, raw: &[f64]) -> Result<f64> {
        let pass = pass::Gradient { at: self.scored_raw(work, raw.into())?, value_only: true };
        Ok(self.excess(self.sweep(work, &self.view, &pass)?.value))
    }

    pub fn thinned(&self, share: f64, seed: u64, unbiased: bool) -> View {
        let rate = share * self.sums.rows as f64 / self.sums.weight;
        View { thinning: (share < 1.0).then_some(Thinning { seed, rate, unbiased }), ..self.view.clone() }
    }

    /// A copy of about `share` of the rows as the source has them, weighted to stand for all.
    pub fn gather(&self, work: &Work<'_>, share: f64, seed: u64) -> Result<Rows<'static>> {
        let (rows, visited) = self.source.gather(work, &self.thinned(share, seed, true))?;
        work.add_passes(visited as f64 / self.all_rows as f64);
        Ok(rows)
    }

    /// The same objective on other rows of the same source.
    pub fn on_rows(&self, work: &Work<'_>, rows: Rows<'a>) -> Result<Self> {
        let view = View { fold: None, ..self.view.clone() };
        Self { source: Arc::new(Source::Memory(rows)), view, ..self.clone() }.recounted(work)
    }

    /// How large the terms that make up a score are: at most, and typically.
    pub(super) fn score_size(&self, raw: &[f64], sizes: &[f64]) -> f64 {
        let (weights, intercepts) = raw.split_at(self.layout.weights());
        let terms =
            weights.chunks_exact(self.layout.outputs).zip(sizes).map(|(row, size)| size * largest_magnitude(row));
        let (sum, largest) = terms.fold((0.0, 0.0), |(sum, largest), term| (sum + term, term.max(largest)));
        let offsets = self.sums.largest_offset.0;
        let longest =
            if self.basis.splines().is_some() { self.layout.features as f64 } else { self.sums.longest_row.0 };
        let terms = if self.basis.is_kernel() { self.layout.features as f64 } else { longest };
        sum.min(largest * longest) * sum_rounding(terms) / f64::EPSILON + largest_magnitude(intercepts) + offsets
    }

    /// From the sums of a pass, and the typical size of the terms of a score.
    pub(super) fn point(
        &self,
        work: &Work<'_>,
        coefficients: Vec<f64>,
        mut sums: GradientSums,
        size: f64,
    ) -> Result<Point> {
        scale(&mut sums.curvature, self.sums.weight.recip());
        let loss = self.excess(sums.value);
        let slope_size = (sums.squared_slopes / self.sums.weight).sqrt();
        let error = f64::EPSILON * size;
        let noise = 2.0 * ROUNDING * (sums.value / self.sums.weight).abs()
            + error * (slope_size + error * sums.curvature.iter().sum::<f64>());
        let gradient = self.mean(work, sums.gradient);
        let point = Point {
            coefficients,
            loss,
            value: loss,
            gradient,
            curvature: sums.curvature,
            slope_size,
            noise,
            ..Point::default()
        };
        self.anchored(work, point, size)
    }

    /// The design's numbers for some of the solver's features. On a grid, these must be values of nodes themselves.
    pub(super) fn design_columns<'c>(&self, columns: &'c [u32]) -> Cow<'c, [u32]> {
        match self.basis.splines() {
            Some(basis) => columns.iter().map(|&column| basis.node_of(column as usize) as u32).collect(),
            None => columns.into(),
        }
    }

    /// The pass that measures `request`, with no whitening.
    fn gram_pass<'c>(&'c self, work: &Work<'_>, at: &'c [f64], request: &'c Request) -> Result<pass::Gram<'c>> {
        Ok(pass::Gram {
            at: self.scored(work, at, request.damping)?,
            form: request.form,
            weighting: request.weighting,
            layout: Layout { features: request.columns.as_ref().map_or(self.layout.features, Vec::len), ..self.layout },
            columns: request.columns.as_deref().map(|columns| self.design_columns(columns)),
            center: self.profile.center[..].into(),
            single_precision: request.single_precision,
            sampling: request.importance.clone().map(|importance| Sampling {
                seed: mix(request.seed, 1),
                importance: match importance.scaled(self.sums.weight.recip()) {
                    Importance::Probes { vectors, count } => {
                        Importance::Probes { vectors: self.raw(&vectors).into(), count }
                    }
                    other => other,
                },
            }),
            hadamard: request.hadamard.map(|share| (mix(request.seed, 2), share)),
            whitening: None,
        })
    }
}

impl Objective for RowObjective<'_> {
    fn layout(&self) -> Layout {
        self.layout
    }

    fn shape(&self) -> Shape {
        let (rows, outputs) = (self.sums.rows as f64, self.layout.outputs as f64);
        let stored = self.sums.entries as f64 / rows;
        let (kind, entries, cycles) = match &self.basis {
            Basis::Splines(basis) => (Kind::Grid, 2.0 * basis.lookups.len() as f64, 3.0 + 2.0 * outputs),
            Basis::Kernel(basis) => {
                let tile = self.view.design.kernel().map_or(0.5, |kernel| kernel.cycles());
                (Kind::Kernel, basis.factor.size as f64, tile + 0.4 + 0.15 * outputs)
            }
            Basis::Identity if self.profile.center.len() < self.layout.features => {
                (Kind::Sparse, stored, 2.0 + outputs)
            }
            Basis::Identity => (Kind::Dense, stored, 1.2 + 0.2 * outputs),
        };
        let coupling = self.risks().map(|risks| risks.sets.rank);
        // Risk sets take a second pass, and a scan of their times.
        let pass_cycles = rows * (entries * cycles + 12.0 * outputs);
        Shape {
            rows: self.sums.rows,
            entries,
            coupling,
            pass_cycles: coupling.map_or(pass_cycles, |rank| 2.0 * pass_cycles + 200.0 * rank as f64),
            kind,
            concordance: self.family.concordance(),
            provable: self.family.concordance().is_some() && self.profile.precision < 1e-10,
            flat_start: self.sums.largest_offset.0 > 0.0 || self.family.with(|loss| loss.softened(1.0)).is_some(),
            may_separate: self.family.classifies() || self.family.with(|loss| loss.recession(0.0) != 0.0),
        }
    }

    fn evaluate(&self, work: &Work<'_>, coefficients: Vec<f64>) -> Result<Point> {
        if let Some(basis) = self.basis.splines() {
            return self.evaluate_on_grid(work, basis, coefficients, None);
        }
        let pass = pass::Gradient { at: self.scored(work, &coefficients, 0.0)?, value_only: false };
        let sums = self.sweep(work, &self.view, &pass)?;
        // Very wide models are far from their rounding limits, and sizing their scores would cost a pass.
        let size = if coefficients.len() < 1 << 16 {
            self.score_size(&pass.at.coefficients, &self.profile.root_mean_square)
        } else {
            1.0
        };
        self.point(work, coefficients, sums, size)
    }

    fn evaluate_roughly(&self, work: &Work<'_>, coefficients: Vec<f64>, allowed: f64) -> Result<Point> {
        match self.gains_by_single_precision() {
            true => self.evaluate_in_single_precision(work, coefficients, allowed),
            false => self.evaluate(work, coefficients),
        }
    }

    fn evaluate_with_hessian(&self, work: &Work<'_>, coefficients: Vec<f64>, damping: f64) -> Result<Point> {
        match self.basis.splines() {
            Some(basis) => self.evaluate_on_grid(work, basis, coefficients, Some(damping)),
            None => self.evaluate(work, coefficients),
        }
    }

    fn hessian_product(&self, work: &Work<'_>, at: &Point, damping: f64, direction: &[f64]) -> Result<Vec<f64>> {
        let pass = self.product_pass(work, self.scored(work, &at.coefficients, damping)?, direction, f64::INFINITY)?;
        let mut product = self.sweep(work, &self.view, &pass)?;
        if let Some(barrier) = &self.barrier {
            barrier.add_product(&pass.direction, &mut product);
        }
        let mut product = self.mean(work, product);
        self.add_anchor(work, direction, &mut product)?;
        Ok(product)
    }

    fn diagonal(&self, work: &Work<'_>, at: &Point, damping: f64, tempering: f64) -> Result<Diagonal> {
        let pass = pass::Diagonal {
            at: self.scored(work, &at.coefficients, damping)?,
            center: self.profile.center[..].into(),
        };
        let (mut center, mut diagonal) = self.sweep(work, &self.view, &pass)?;
        let totals = center.split_off(self.layout.weights());
        let profile = &self.profile;
        let rows = self.sums.rows as f64;
        let weight = self.sums.weight;
        let reciprocals: Vec<f64> = totals.iter().map(|total| total.max(f64::MIN_POSITIVE).recip()).collect();
        let mut sums = center.chunks_exact_mut(self.layout.outputs);
        for (feature, squares) in diagonal.chunks_exact_mut(self.layout.outputs).enumerate() {
            let origin = profile.center.get(feature).copied().unwrap_or(0.0);
            let count = (rows * profile.filled.get(feature).unwrap_or(&1.0)).max(1.0);
            let factor =
                if tempering > 0.0 && count > 1.0 { f64::from((count as f32).powf(-tempering as f32)) } else { 1.0 }
                    / weight;
            for (((square, sum), total), reciprocal) in
                squares.iter_mut().zip(sums.next().unwrap_or_default()).zip(&totals).zip(&reciprocals)
            {
                *sum *= reciprocal;
                *square = (*square - total * (*sum - origin).powi(2)).max(1e-12 * *square);
            }
            scale(squares, factor);
        }
        Ok(Diagonal { entries: diagonal, center: if self.layout.intercept { center } else { Vec::new() }, block: None })
    }

    fn rounding(&self, work: &Work<'_>, at: &Point) -> Result<Rounding> {
        let profile = &self.profile;
        let outputs = self.layout.outputs;
        // The profile of a grid is of the solver's own features.
        let raw = if self.basis.is_kernel() { self.raw(&at.coefficients) } else { at.coefficients[..].into() };
        let precision = ROUNDING + profile.precision;
        let mut returned = raw.to_vec();
        profile.move_intercepts(&mut returned, outputs, -1.0);
        let intercept = f64::EPSILON * largest_magnitude(&returned[self.layout.weights()..]);
        let mut sizes = profile.root_mean_square.clone();
        let mut largest = profile.largest.clone();
        let mut score = precision * self.score_size(&raw, &profile.largest) + intercept;
        if let Some(basis) = self.basis.kernel() {
            let kernel_size = largest_magnitude(&profile.largest);
            sizes = basis.inverse(work)?.1.iter().map(|length| length * kernel_size).collect();
            largest.fill(kernel_size.sqrt());
            // The errors of different kernel values are independent, and add as squares.
            score = precision * kernel_size * osculate_numerics::simd::vector::dot(&raw, &raw).sqrt() + intercept;
        }
        if self.risks().is_some() {
            // A feature curves the anchor as well as the loss, and each by no more than its largest square.
            scale(&mut largest, std::f64::consts::SQRT_2);
            score *= std::f64::consts::SQRT_2;
        }
        let gradient = sizes.iter().chain(&[1.0]).map(|size| ROUNDING * at.slope_size * size).collect();
        Ok(Rounding { score, intercept, gradient, any_gradient: 0.0, largest })
    }

    fn sample(&self, work: &Work<'_>, share: f64, seed: u64) -> Result<Option<Box<dyn Objective + '_>>> {
        let bytes = 12.0 * (self.sums.entries + 3 * self.sums.rows) as f64;
        let share = share.min(SAMPLE_MEMORY * work.memory.free() / bytes);
        let reserved = work.memory.reserve(share * bytes, || "a sample of the rows".into())?;
        let rows = self.gather(work, share, seed)?;
        if rows.len() == 0 {
            return Ok(None);
        }
        let mut sample = self.on_rows(work, rows)?;
        sample.memory.push(reserved.into());
        Ok(Some(Box::new(sample)))
    }

    fn softened(&self, factor: f64) -> Option<Box<dyn Objective + '_>> {
        Some(Box::new(Self { family: self.family.with(|loss| loss.softened(factor))?, ..self.clone() }))
    }

    fn by_rows(&self) -> Option<&dyn ByRows> {
        Some(self)
    }
}

impl ByRows for RowObjective<'_> {
    fn gram(&self, work: &Work<'_>, at: &Point, mut request: Request) -> Result<Matrices> {
        let basis = self.basis.kernel().filter(|_| request.columns.is_none());
        request.single_precision = basis.map_or(request.single_precision, |basis| basis.single_precision);
        let whitening = basis.map(|basis| basis.inverse(work)).transpose()?.map(|inverse| Cow::Borrowed(&inverse.0));
        let pass = pass::Gram { whitening, ..self.gram_pass(work, &at.coefficients, &request)? };
        let mut matrices = self.sweep(work, &self.thinned(request.share, request.seed, request.unbiased), &pass)?;
        matrices.iter_mut().for_each(|matrix| scale(&mut matrix.values, self.sums.weight.recip()));
        if let Some(basis) = basis {
            basis.add_centers(work, &mut matrices, request.smoothing, &at.curvature)?;
        }
        let center = &self.profile.center;
        let center = match &request.columns {
            Some(columns) => columns.iter().filter_map(|&column| center.get(column as usize).copied()).collect(),
            None => center.clone(),
        };
        let mut gram =
            Matrices { matrices, center, request, at: at.coefficients.clone(), curvature: at.curvature.clone() };
        // A sample keeps the curvature of the Poisson counts, which is near enough to precondition.
        if self.risks().is_some() && gram.request.is_whole() {
            self.couple_gram(work, &mut gram)?;
        }
        Ok(gram)
    }

    fn gram_products(&self, work: &Work<'_>, gram: &Matrices, directions: &[Vec<f64>]) -> Result<Products> {
        let request = &gram.request;
        let count = directions.len();
        let outputs = self.layout.outputs;
        let pass = self.gram_pass(work, &gram.at, request)?;
        let mut all = pass.layout.side_by_side(count, |index, one| one.copy_from_slice(&directions[index]));
        let basis = self.basis.kernel().filter(|_| request.columns.is_none());
        basis.iter().for_each(|basis| basis.to_dual(&mut all, outputs * count));
        let changes = pass::RiskChanges {
            at: pass.at.clone(),
            columns: pass.columns.clone(),
            center: gram.center[..].into(),
            directions: all[..].into(),
            count,
            limit: f64::INFINITY,
        };
        let centres = if request.is_whole() { self.centres(work, &changes)? } else { None };
        let view = self.thinned(request.share, request.seed, request.unbiased);
        let (mut all, mut cross) =
            self.sweep(work, &view, &pass::GramProducts { gram: pass, directions: all, centres })?;
        basis.iter().for_each(|basis| basis.whiten(&mut all, outputs * count));
        [&mut all, &mut cross].into_iter().for_each(|sums| scale(sums, self.sums.weight.recip()));
        let image = |index: usize| all.chunks_exact(outputs).skip(index).step_by(count).flatten().copied().collect();
        let mut products =
            Products { images: (0..count).map(image).collect(), cross: Lower { size: count, values: cross } };
        if request.is_whole() {
            self.anchor_products(work, gram, directions, &mut products)?;
        }
        Ok(products)
    }

    fn squared_radius(&self, work: &Work<'_>, unit: &dyn Fn(usize) -> f64) -> Result<f64> {
        let of_features = match self.basis {
            Basis::Splines(_) => {
                (self.profile.largest.iter().enumerate()).map(|(feature, size)| (size * unit(feature)).powi(2)).sum()
            }
            // Whitened features are no longer than those of the kernel itself.
            Basis::Kernel(_) => largest_magnitude(&self.profile.largest),
            Basis::Identity => {
                let metric = (0..self.layout.features).map(|feature| unit(feature).powi(2)).collect();
                self.sweep(work, &self.view, &pass::SquaredRadius { metric })?.0
            }
        };
        Ok(of_features + f64::from(self.layout.intercept))
    }

    fn frequent_columns(&self) -> Vec<u32> {
        (0..).zip(&self.profile.filled).filter(|column| *column.1 >= FREQUENT).map(|column| column.0).collect()
    }

    fn column_sizes(&self) -> Vec<(f64, f64)> {
        let columns = self.profile.root_mean_square.iter().zip(&self.profile.filled);
        columns.map(|(size, filled)| (size * size, filled * self.sums.rows as f64)).collect()
    }

    fn rows_in_memory(&self, work: &Work<'_>) -> Result<Option<(Rows<'_>, Family)>> {
        let Some(all) = self.source.in_memory().filter(|_| self.risks().is_none()) else { return Ok(None) };
        let mut rows = match self.profile.shift {
            None if self.sums.rows == all.len() => all.slice(0..all.len()),
            None => self.source.gather(work, &self.view)?.0,
            Some(_) => {
                let rows = self.sweep(work, &self.view, &pass::Gather)?;
                rows.take(&(0..rows.len()).filter(|&row| rows.weights[row] > 0.0).collect::<Vec<_>>())
            }
        };
        rows.weights = (0..rows.len()).map(|row| rows.weight(row) / self.sums.weight).collect();
        Ok(Some((rows, self.family)))
    }

    fn dual_step(&self, work: &Work<'_>, at: &Point, step: &[f64], rows: &Request) -> Result<DualSums> {
        let concordance =
            if self.layout.outputs > 1 { 1.0 } else { self.family.concordance().unwrap_or(f64::INFINITY) };
        let product = self.product_pass(
            work,
            self.scored(work, &at.coefficients, 0.0)?,
            step,
            pass::DualStep::limit(concordance),
        )?;
        let sums =
            self.sweep(work, &self.thinned(rows.share, rows.seed, false), &pass::DualStep { product, concordance })?;
        let mut sums = DualSums { product: self.mean(work, sums.product), gaps: sums.gaps / self.sums.weight, ..sums };
        self.complete_dual_step(work, step, &mut sums)?;
        Ok(sums)
    }

    fn reach(&self, work: &Work<'_>, at: &Point, basis: &[f64], limits: &[f64], rows: &Request) -> Result<Vec<f64>> {
        let pass = pass::Reach {
            at: self.scored(work, &at.coefficients, 0.0)?,
            basis: self.raw(basis),
            limits: limits.to_vec(),
        };
        let mut dropped = match self.risks() {
            Some(_) => self.reach_in_risk_sets(work, pass)?,
            None => self.sweep(work, &self.thinned(rows.share, rows.seed, false), &pass)?,
        };
        scale(&mut dropped, self.sums.weight.recip());
        Ok(dropped)
    }

    fn recession(&self, work: &Work<'_>, direction: &[f64]) -> Result<(f64, f64)> {
        if let Some(Risks { sets, .. }) = self.risks() {
            let pass = pass::RiskRanges { direction: self.raw(direction), exits: 2 * sets.len() };
            return Ok(sets.recession(&self.sweep(work, &self.view, &pass)?.0));
        }
        let (against, along) =
            self.sweep(work, &self.view, &pass::Recession { family: self.family, direction: self.raw(direction) })?;
        Ok((against.0, along.0))
    }

    fn flat_directions(&self, work: &Work<'_>) -> Result<Option<Csr<'static>>> {
        let dense = self.profile.center.len();
        let longest = self.sums.longest_row.0 as usize;
        let pass = pass::Nesting { width: self.layout.features - dense, fields: longest.saturating_sub(dense) };
        let equally_long = (1..=MOST_FIELDS).contains(&pass.fields) && self.sums.entries.is_multiple_of(longest);
        if !equally_long || !self.basis.is_identity() || 4.0 * pass.bytes() as f64 > work.memory.free() {
            return Ok(None);
        }
        Ok(self.sweep(work, &self.view, &pass)?.flat_directions(self.layout))
    }

    fn features(&self, work: &Work<'_>) -> Result<Features<'static>> {
        let rows = self.sweep(work, &self.view, &pass::Gather)?;
        let kept: Vec<usize> = (0..rows.len()).filter(|&row| rows.weights[row] > 0.0).collect();
        Ok(if kept.len() < rows.len() { rows.features.take(&kept) } else { rows.features })
    }

    fn row_curvatures(&self, work: &Work<'_>, at: &Point, damping: f64) -> Result<Vec<f64>> {
        let mut curvatures =
            self.sweep(work, &self.view, &pass::RowCurvatures(self.scored(work, &at.coefficients, damping)?))?.0;
        scale(&mut curvatures, self.sums.weight.recip());
        Ok(curvatures)
    }

    fn weighted_columns(&self, work: &Work<'_>, at: &Point, request: &Request) -> Result<Option<Rows<'static>>> {
        let (Some(columns), Some(_), 1) = (&request.columns, self.source.in_memory(), self.layout.outputs) else {
            return Ok(None);
        };
        // The entries are gathered by rows, and then stored again by columns.
        let entries = (self.sums.entries as f64).min(self.sums.rows as f64 * columns.len() as f64);
        if 36.0 * entries > work.memory.free() {
            return Ok(None);
        }
        let pass =
            pass::GatherColumns { at: self.scored(work, &at.coefficients, request.damping)?, columns: columns.clone() };
        let mut rows = self.sweep(work, &self.view, &pass)?;
        scale(rows.weights.to_mut(), self.sums.weight.recip());
        Ok(Some(rows))
    }
}
