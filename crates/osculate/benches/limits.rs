//! How near a pass comes to the machine's limits, which are measured in the same run.
//!
//!     cargo bench -p osculate --bench limits

use std::hint::black_box;
use std::time::Instant;

use osculate::{Dataset, Kernel, LinearSettings, Loss, Report, Result, Solver, Table, Target};
use osculate_engine::design::{Design, Features, Function, KernelMap, Precision, Rows, Source, View};
use osculate_engine::loss::Family;
use osculate_engine::pass::{Gradient, Scored};
use osculate_numerics::simd::*;
use osculate_numerics::work::Work;
use rand::{RngExt, SeedableRng};

const EPOCHS: usize = 12;

fn all_threads() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The least time that the threads take to run `job` once each, given their number.
fn fastest(job: impl Fn(usize) + Sync) -> f64 {
    let job = &job;
    let once = |_| {
        let started = Instant::now();
        std::thread::scope(|scope| (0..all_threads()).for_each(|thread| _ = scope.spawn(move || job(thread))));
        started.elapsed().as_secs_f64()
    };
    (0..EPOCHS).map(once).fold(f64::MAX, f64::min)
}

/// Single-precision flops in `rounds` of twelve independent chains of multiply-adds.
#[inline(always)]
fn multiply_adds<S: Simd>(simd: S, rounds: usize) -> f64 {
    let factor = S::f32s::splat(simd, black_box(0.5));
    let mut chains = black_box([factor; 12]);
    for _ in 0..rounds {
        for chain in &mut chains {
            *chain = chain.mul_add(factor, factor);
        }
    }
    black_box(chains);
    (2 * 12 * S::f32s::LEN * rounds) as f64
}

/// Reads every cache line, from four places at once, which keeps more requests in flight than one would.
fn read(values: &[f64]) -> f64 {
    let quarter = values.len() / 4;
    (0..quarter).step_by(8).map(|at| (0..4).map(|part| values[part * quarter + at]).sum::<f64>()).sum()
}

/// Gradient descent does a pass an epoch, and next to nothing else.
fn seconds_a_pass(report: &Report) -> f64 {
    let each = report.history.windows(2).map(|two| (two[1].seconds - two[0].seconds) / (two[1].passes - two[0].passes));
    each.fold(f64::MAX, f64::min)
}

/// The gradient as Newton's steps take it, with the first rows as centres.
fn seconds_a_kernel_pass(values: &[f64], width: usize, centers: usize) -> Result<f64> {
    let features = Features::new(values.len() / width, values.into(), width, None);
    let function = Function { kernel: Kernel::Rbf, gamma: 0.1, degree: 1, coef0: 0.0, smoothness: [0.0; 2] };
    let map = KernelMap::new(function, Vec::new(), features.take(&Vec::from_iter(0..centers)), Precision::Single);
    let view = View { is_rough: true, ..View::of(Design::Kernel(map.into())) };
    let targets = values.chunks(width).map(|row| f64::from(row[0] > 0.0)).collect();
    let source = Source::Memory(Rows { features, targets, ..Rows::default() });
    let at = Scored::new(Family::Logistic, &values[..=centers]);
    let (work, pass) = (Work::new(Some(all_threads()), None, None), Gradient { at, value_only: false });
    (0..EPOCHS).try_fold(f64::MAX, |least, _| {
        let started = Instant::now();
        source.sweep(&work, &view, &pass)?;
        Ok(least.min(started.elapsed().as_secs_f64()))
    })
}

fn dataset(values: &[f64], width: usize) -> Result<Dataset<'_>> {
    let labels = values.chunks(width).map(|row| if row[0] * row[1] > row[2] { "yes" } else { "no" });
    Dataset::new(Table::dense(values, width)?, Target::classes(labels))
}

fn main() -> Result<()> {
    let mut generator = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(0);
    let values: Vec<f64> = (0..54 * 784 * 2000).map(|_| generator.random_range(-1.0..1.0)).collect();
    let (bytes, share) = (size_of_val(&values[..]) as f64, values.len() / all_threads());
    let bandwidth = bytes / fastest(|thread| _ = black_box(read(&values[thread * share..][..share])));
    println!("memory: {:.1} GB/s", bandwidth / 1e9);
    for width in [54, 784] {
        let mut settings = LinearSettings::default();
        (settings.loss, settings.solver) = (Loss::Logistic, Solver::Gd);
        (settings.options.max_iter, settings.options.tol) = (Some(EPOCHS), Some(1e-14));
        let speed = bytes / seconds_a_pass(&settings.fit(&dataset(&values, width)?)?.1);
        println!("  dense pass, {width} columns: {:.1} GB/s, {:.0}%", speed / 1e9, 100.0 * speed / bandwidth);
    }

    let chains = || vectorised!(simd => multiply_adds(simd, 20_000_000));
    let peak = all_threads() as f64 * chains() / fastest(|_| _ = chains());
    println!("multiply-adds: {:.0} GFLOP/s", peak / 1e9);
    let (rows, width, centers) = (200_000, 28, 2000);
    let seconds = seconds_a_kernel_pass(&values[..rows * width], width, centers)?;
    let speed = (rows * centers * (2 * width + 20)) as f64 / seconds;
    println!("  kernel pass, {width} columns: {:.0} GFLOP/s, {:.0}%", speed / 1e9, 100.0 * speed / peak);
    Ok(())
}
