//! From data to a problem on whitened kernel features.

use std::sync::Arc;

use osculate_engine::design::{Design, Features, Function, KernelMap, Layout, Precision, Source, View};
use osculate_engine::newton::Newton;
use osculate_engine::objective::{Basis, KernelBasis, Profile, RowObjective};
use osculate_engine::pass::SquaredRadius;
use osculate_engine::penalty::Penalty;
use osculate_engine::settings::positive;
use osculate_engine::solve::Problem;
use osculate_numerics::budget::Reserved;
use osculate_numerics::linalg::{Lower, pivoted_cholesky};
use osculate_numerics::matrix::Csr;
use osculate_numerics::random::mix;
use osculate_numerics::work::Work;

use super::auto::Learned;
use super::{Centers, Gamma, KernelSettings, blended, centers};
use crate::data::Cells;
use crate::encode::Unseen;
use crate::fit::{AlphaSearch, Prepared};
use crate::{Error, Kernel, Note, Report, Result, Solver, Table};

/// Statistical accuracy: what is left is well below the noise in the test loss.
const DEFAULT_TOL: f64 = 5e-3;
/// Below this tolerance, or up to this many kernel values, tiles are in double precision. The second number is for a
/// learned kernel, whose matrix is better conditioned.
const TIGHT_TOL: f64 = 1e-4;
const FEW_VALUES: [f64; 2] = [1e7, 1e6];
/// Bytes for each pair of centres: their factor with its inverse and its square, which last, and beside them a Gram
/// matrix on its way with its own factor.
const BASIS_BYTES: f64 = 20.0;
const PAIR_BYTES: f64 = 48.0;
/// A centre that the others reproduce to within these shares, in single and double precision, adds nothing but the
/// rounding of the tiles.
const REPRODUCED: [f64; 2] = [1e-6, 1e-12];

/// The default number of centres rises from this with the root of the rows. A learned kernel needs fewer, and rises
/// only while a pass has no more than so many values.
const FEWEST_CENTERS: usize = 2000;
const LEARNED_VALUES: f64 = 3.3e9;

/// What learning gives a kernel machine beside its rows.
pub(crate) struct Guide {
    /// See `Function::smoothness`.
    pub smoothness: [f64; 2],
    /// Of the default number of centres.
    pub center_share: f64,
    /// Distinct points, of which the first so many give the centres.
    pub centers: Features<'static>,
}

/// A kernel problem, ready to solve.
pub(super) struct PosedKernel<'a, 'w> {
    pub settings: &'a KernelSettings,
    pub work: &'a Work<'w>,
    pub prepared: &'a Prepared<'a>,
    pub learned: Option<&'a Learned>,
    pub problem: Problem<'a>,
    pub search: AlphaSearch,
    /// On the centres kept, in the order of the problem's features.
    pub map: Arc<KernelMap>,
    /// Where each stood among the centres drawn or given.
    pub kept: Vec<usize>,
}

impl KernelSettings {
    /// The kernel, before the data has given it a gamma.
    pub(super) fn function(&self) -> Result<Function> {
        let gamma = if let Gamma::Value(gamma) = self.gamma { gamma } else { 1.0 };
        let function =
            Function { kernel: self.kernel, gamma, degree: self.degree, coef0: self.coef0, smoothness: [0.0; 2] };
        function.check().map(|()| function)
    }

    pub(super) fn on_centers<'a, 'w>(
        &'a self,
        work: &'a Work<'w>,
        prepared: &'a Prepared<'a>,
        guide: Option<&Guide>,
        report: &mut Report,
    ) -> Result<PosedKernel<'a, 'w>> {
        let function = Function { smoothness: guide.map_or([0.0; 2], |guide| guide.smoothness), ..self.function()? };
        let family = prepared.encoder.response.family;
        let intercept = self.options.fit_intercept;
        let layout = Layout { features: 0, outputs: family.outputs(), intercept };
        let plain = RowObjective::new(work, prepared.source.clone(), family, layout, Profile::default())?;
        let (drawn, memory) = self.draw_centers(work, prepared, &plain, guide, function)?;

        let values = plain.sums.rows as f64 * drawn.len() as f64;
        let single = self.options.tol.unwrap_or(DEFAULT_TOL) >= TIGHT_TOL
            && values > FEW_VALUES[usize::from(guide.is_some())]
            && function.is_stationary();
        let mut factor = Lower { size: drawn.len(), values: drawn.matrix(work, &drawn.centers)? };
        let size = factor.diagonal().into_iter().fold(0.0, f64::max);
        let kept = pivoted_cholesky(work, &mut factor, REPRODUCED[usize::from(!single)])?;
        if kept.is_empty() || size > 1e140 {
            return Err(Error::data(
                "the kernel's values at the centres are all zero, or overflow: standardise the columns",
            ));
        }
        if kept.len() < drawn.len() {
            let dropped = drawn.len() - kept.len();
            let all = drawn.len();
            report.notes.push(format!("{dropped} of {all} centres were dropped, as the others reproduce them").into());
        }
        let map =
            Arc::new(drawn.on(drawn.centers.take(&kept), if single { Precision::Single } else { Precision::Double }));
        // By Cauchy and Schwarz, no row's value against a centre is above the root of their own two.
        let longest = match function.is_stationary() {
            true => 1.0,
            false => map.own_value(plain.sweep(work, &View::default(), &SquaredRadius { metric: map.metric() })?.0),
        };
        let profile = Profile {
            center: vec![0.0; kept.len()],
            largest: vec![longest.max(size); kept.len()],
            root_mean_square: vec![size; kept.len()],
            precision: map.rounding(),
            ..Profile::default()
        };
        drop(drawn);
        let mut objective = RowObjective {
            view: View::of(Design::Kernel(map.clone())),
            layout: Layout { features: kept.len(), ..layout },
            profile: Arc::new(profile),
            basis: Basis::Kernel(Arc::new(KernelBasis::new(factor, intercept, single))),
            memory: vec![memory.into()],
            ..plain
        };
        self.cache_tiles(work, &mut objective, &map)?;
        let penalty = Penalty::none(objective.layout);
        let mut problem = Problem::new(work, objective, penalty, self.options.control(DEFAULT_TOL))?;
        problem.control.full_precision &= !single;
        let search = AlphaSearch::new(&self.alpha);
        Ok(PosedKernel { settings: self, work, prepared, learned: None, problem, search, map, kept })
    }

    fn draw_centers(
        &self,
        work: &Work<'_>,
        prepared: &Prepared<'_>,
        rows: &RowObjective<'_>,
        guide: Option<&Guide>,
        mut function: Function,
    ) -> Result<(KernelMap, Reserved)> {
        let seed = mix(self.options.seed, 5);
        let scales = self.scales(prepared)?;
        let oversampling = match self.centers {
            Centers::Leverage => 8,
            Centers::Blended => blended::ROWS_A_CENTER,
            _ => 1,
        };
        let center_bytes =
            KernelMap::bytes_a_center(rows.sums.entries as f64 / rows.all_rows as f64, prepared.moments.mean.len());
        // Each centre is also a few thousand entries of the batches that go into a Gram matrix.
        let row_bytes = oversampling as f64 * center_bytes + Newton::bytes(rows.layout.outputs) + 1e4;
        let bytes = |count: usize| count as f64 * (PAIR_BYTES * count as f64 + row_bytes);
        let root = (row_bytes * row_bytes + 4.0 * PAIR_BYTES * work.memory.free()).sqrt();
        let most = ((root - row_bytes) / (2.0 * PAIR_BYTES)) as usize;
        let mut automatic = FEWEST_CENTERS + 3 * rows.sums.rows.isqrt();
        if let Some(guide) = guide {
            automatic = (guide.center_share * automatic as f64) as usize;
            let affordable = LEARNED_VALUES / (rows.sums.rows as f64 * (rows.layout.outputs as f64).sqrt());
            automatic = automatic.min(FEWEST_CENTERS.max(affordable as usize));
        }
        let count = match &self.centers {
            Centers::Given(table) => table.rows(),
            _ => self.n_centers.unwrap_or(automatic.min(most.max(1))).min(rows.sums.rows),
        };
        let reserve = |bytes: f64| {
            let advice = Note::from("; the largest ").setting("n_centers").then(format!(" that fits is {most}"));
            work.memory.reserve(bytes, || format!("{count} centres")).map_err(|error| error.followed_by(advice))
        };
        drop(reserve(bytes(count))?);
        let memory = reserve(count as f64 * (BASIS_BYTES * count as f64 + center_bytes))?;
        let centers = match (&self.centers, guide) {
            (Centers::Given(table), _) => given_centers(prepared, table)?,
            (Centers::Uniform | Centers::Blended, Some(Guide { centers, .. })) => {
                centers.take(&Vec::from_iter(0..centers.rows.min(oversampling * count)))
            }
            _ => centers::uniform_centers(work, rows, oversampling * count, seed)?,
        };
        let centers = match self.centers {
            Centers::Blended => blended::blended_centers(work, centers, &scales, count, seed)?,
            _ => centers,
        };
        let width = centers.width() as f64;
        function.gamma = match self.gamma {
            _ if self.kernel == Kernel::Auto => 1.0,
            Gamma::ByColumn(_) => 1.0,
            Gamma::Value(gamma) => gamma,
            Gamma::Auto => width.recip(),
            Gamma::Scale => Some((width * variance_of_cells(prepared, &scales)).recip())
                .filter(|gamma| gamma.is_finite())
                .unwrap_or(1.0),
            Gamma::Median => {
                centers::gamma_from_data(&function, &scales, &centers::uniform_centers(work, rows, 1000, seed)?, seed)
            }
        };
        let map = KernelMap::new(function, scales, centers, Precision::Double);
        let chosen = (map.len() > count).then(|| centers::leverage_centers(work, &map, count, seed)).transpose()?;
        Ok((chosen.map(|centers| map.on(centers, Precision::Double)).unwrap_or(map), memory))
    }

    /// What each feature is divided by.
    fn scales(&self, prepared: &Prepared<'_>) -> Result<Vec<f64>> {
        let encoding = &prepared.encoder.encoding;
        let scales = prepared.scales(self.standardize && self.kernel != Kernel::Auto)?;
        let Gamma::ByColumn(gammas) = &self.gamma else { return Ok(scales) };
        let columns = if encoding.is_bare_matrix() { encoding.width() } else { encoding.inputs.len() };
        if gammas.len() != columns {
            return Err(Error::setting(
                "gamma",
                format!("has {} values, but there are {columns} feature columns", gammas.len()),
            ));
        }
        gammas.iter().try_for_each(|&gamma| positive("gamma", gamma).map(drop))?;
        // Gamma multiplies a square in these kernels, and a length in the others.
        let power = if matches!(self.kernel, Kernel::Rbf | Kernel::Polynomial | Kernel::Linear) { 0.5 } else { 1.0 };
        let of_terms = |kind: usize| {
            let widths = encoding.term_widths().map(move |widths| [widths.0, widths.1][kind]);
            widths.zip(gammas).flat_map(|(width, gamma)| std::iter::repeat_n(gamma, width))
        };
        let by_feature = of_terms(0).chain(of_terms(1)).chain(gammas.iter().filter(|_| encoding.is_bare_matrix()));
        Ok(by_feature.enumerate().map(|(at, gamma)| scales.get(at).unwrap_or(&1.0) / gamma.powf(power)).collect())
    }

    /// Keeps the tiles if they fit, and reading them back would save more than writing them costs.
    fn cache_tiles(&self, work: &Work<'_>, objective: &mut RowObjective<'_>, map: &KernelMap) -> Result<()> {
        let Some(rows) = objective.source.in_memory() else { return Ok(()) };
        let count = map.len() as f64;
        let width = if map.precision == Precision::Single { 4.0 } else { 8.0 };
        let passes = if self.alpha.is_chosen() || self.solver != Solver::Newton || objective.layout.outputs > 1 {
            100.0
        } else {
            12.0
        };
        let pays = passes * (map.cycles() - 0.2 * width) > map.cycles() + 1.5 * width;
        let matrices = PAIR_BYTES * count * count * (objective.layout.outputs as f64).min(3.0);
        // A row-by-row solver needs room for the whitened features too.
        let copies = if osculate_engine::first_order::goes_by_rows(self.solver) { 2.2 } else { 1.1 };
        let bytes = (width * count + 32.0) * rows.len() as f64 + 8.0 * rows.all_targets.len() as f64;
        if !pays || copies * bytes + matrices > work.memory.free() {
            return Ok(());
        }
        objective.memory.extend(work.memory.try_reserve(bytes).map(Arc::new));
        let values = match map.precision {
            Precision::Single => map.matrix::<f32>(work, &rows.features)?.into(),
            Precision::Double => map.matrix::<f64>(work, &rows.features)?.into(),
        };
        work.add_passes(1.0);

        let features = Features::new(rows.len(), values, map.len(), None);
        objective.sums.entries = features.entries();
        objective.source = Arc::new(Source::Memory(rows.with_features(features)));
        objective.view.design = Design::Columns;
        Ok(())
    }
}

fn given_centers(prepared: &Prepared<'_>, table: &Table<'_>) -> Result<Features<'static>> {
    let encoding = &prepared.encoder.encoding;
    let in_centers = |error: Error| Error::setting("centers", format!("cannot be used: {error}"));
    if table.rows() == 0 {
        return Err(Error::setting("centers", "has no rows"));
    }
    let all: Vec<usize> = (0..table.rows()).collect();
    if matches!(table.cells, Cells::Columns(_)) || table.width() != encoding.width() || encoding.inputs.is_empty() {
        return Ok(encoding.features(table, true, &mut Unseen::default()).map_err(in_centers)?.take(&all));
    }
    // A matrix of features, in the order that users see.
    let plain = crate::encode::Encoding {
        matrix_width: Some(table.width()),
        inputs: Vec::new(),
        hash_bits: None,
        missing: encoding.missing,
        recipe: None,
        scored_texts: Vec::new(),
        limits: Vec::new(),
        missing_values: Vec::new(),
    };
    let given = plain.features(table, true, &mut Unseen::default()).map_err(in_centers)?;
    let order = encoding.order();
    let matrix = Csr::from_rows(table.rows(), table.width(), |row, entries| {
        entries.extend(given.row(row).filter(|entry| entry.1 != 0.0).map(|(place, value)| (order[place], value)));
        entries.sort_by_key(|entry| entry.0);
    });
    Ok(Features::new(table.rows(), Default::default(), 0, Some(matrix)))
}

/// The variance of all the cells that the kernel sees. Standardised columns count as centred.
fn variance_of_cells(prepared: &Prepared<'_>, scales: &[f64]) -> f64 {
    let moments = &prepared.moments;
    let width = prepared.moments.mean.len();
    let scale = |column: usize| scales.get(column).copied().unwrap_or(1.0);
    let mean = |column: usize| {
        if scale(column) == moments.spread(column) && !scales.is_empty() { 0.0 } else { moments.mean[column] }
    };
    let overall = (0..width).map(mean).sum::<f64>() / width as f64;
    (0..width)
        .map(|column| (moments.spread(column) / scale(column)).powi(2) + (mean(column) - overall).powi(2))
        .sum::<f64>()
        / width as f64
}
