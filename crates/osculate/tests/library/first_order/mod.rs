//! Every solver against Newton, closed forms and the rates of theory.

/// Settings with some fields changed.
macro_rules! changed {
    ($base:expr, $($field:ident = $value:expr),+) => {{
        let mut settings = $base;
        $(settings.$field = $value;)+
        settings
    }};
}

mod limits;
mod optimum;

mod racing;

use osculate::{Dataset, LinearSettings, Loss, Solver, Table, Target};
use osculate_numerics::random::uniform;

const SOLVERS: [Solver; 7] =
    [Solver::Gd, Solver::Nesterov, Solver::Sgd, Solver::Sag, Solver::Saga, Solver::Svrg, Solver::Katyusha];
const ROWS: usize = 240;
const WIDTH: usize = 11;

/// Row-major, with about two cells in three zero.
fn cells() -> Vec<f64> {
    let cell = |index| if uniform(1, index) < 0.35 { 4.0 * uniform(2, index) - 1.5 } else { 0.0 };
    (0..(ROWS * WIDTH) as u64).map(cell).collect()
}

fn sparse_table(cells: &[f64]) -> Table<'static> {
    let (mut starts, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
    for row in cells.chunks(WIDTH) {
        for (column, &value) in (0u32..).zip(row).filter(|entry| *entry.1 != 0.0) {
            columns.push(column);
            values.push(value);
        }
        starts.push(columns.len());
    }
    Table::sparse(starts, columns, values, WIDTH).unwrap()
}

/// Targets that follow the first four columns of `cells`.
fn target(loss: Loss) -> Target<'static> {
    let score = |(index, row): (u64, &[f64])| row[0] - 0.7 * row[1] + 0.5 * row[2] + 0.3 * row[3] + uniform(3, index);
    let scores: Vec<f64> = (0..).zip(cells().chunks(WIDTH)).map(score).collect();
    let numbers = |map: fn(f64) -> f64| Target::numbers(scores.iter().copied().map(map).collect::<Vec<_>>());
    match loss {
        Loss::Logistic => Target::classes(scores.iter().map(|&score| i32::from(score > 0.6))),
        Loss::Softmax => Target::classes(scores.iter().map(|&score| score.clamp(-0.5, 1.5).floor() as i32)),
        Loss::Poisson | Loss::Tweedie { .. } => numbers(|score| (0.7 * score).exp().floor()),
        Loss::Gamma => numbers(|score| (0.7 * score).exp()),
        _ => numbers(|score| score),
    }
}

fn dataset(loss: Loss, sparse: bool) -> Dataset<'static> {
    let table = if sparse { sparse_table(&cells()) } else { Table::dense(cells(), WIDTH).unwrap() };
    Dataset::new(table, target(loss)).unwrap()
}

fn settings(loss: Loss, solver: Solver) -> LinearSettings {
    let mut settings = changed!(LinearSettings::default(), loss = loss, solver = solver, alpha = 0.01.into());
    settings.options.tol = (solver == Solver::Sgd).then_some(1e-3);
    settings
}
