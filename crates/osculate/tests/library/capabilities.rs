//! Walks the manual's table of what goes with what, with the rows in memory, on disk and on a cluster. Each cell either
//! gives a model that has learned the data, or is refused by name.

use osculate::internal::{Race, Spool};
use osculate::*;
use osculate_numerics::random::uniform;

use crate::places::{Shelf, Workers};

const MANUAL: &str = include_str!("../../../../docs/models.md");
const ROWS: usize = 90;
/// This row's label is wild, where the feature is clipping.
const WILD: usize = 41;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    Memory,
    Disk,
    Cluster,
}

/// Each feature with its cell for the kind in `column`.
fn table(column: &str) -> Vec<(&'static str, &'static str)> {
    let lines = MANUAL.lines().skip_while(|line| !line.starts_with("| feature |")).take_while(|line| !line.is_empty());
    let rows: Vec<Vec<&str>> = lines.map(|line| line.split('|').map(str::trim).collect()).collect();
    let at = rows[0].iter().position(|title| *title == column).unwrap();
    rows[2..].iter().map(|row| (row[1], row[at])).collect()
}

/// The target is a line in `x` with a step for each town, and is positive so that a neuron can fit it.
fn rows(feature: &str) -> Dataset<'static> {
    let draws = |seed| (0..ROWS as u64).map(move |row| uniform(seed, row));
    let x: Vec<f64> = draws(1).collect();
    let towns: Vec<&str> = draws(2).map(|draw| if draw < 0.5 { "Bonn" } else { "Kiel" }).collect();
    let plans = draws(3).map(|draw| if draw < 0.5 { "basic" } else { "plus" });
    let mean = |row: usize| 1.0 + 3.0 * x[row] + f64::from(towns[row] == "Kiel");
    let mut y: Vec<f64> = draws(4).enumerate().map(|(row, draw)| mean(row) + 0.2 * draw).collect();
    let columns = vec![Column::numbers("x", x), Column::categories("town", towns), Column::categories("plan", plans)];
    let target = match feature {
        "several targets" => Target::Several {
            names: vec!["y".into(), "twice".into()],
            values: y.iter().flat_map(|&y| [y, 2.0 * y]).collect(),
        },
        "a choice of link" => Target::numbers(y.iter().map(|y| y / 6.0).collect::<Vec<_>>()),
        "clipping" => {
            y[WILD] = 1e6;
            Target::numbers(y)
        }
        _ => Target::numbers(y),
    };
    let data = Dataset::new(Table::from_columns(columns).unwrap(), target).unwrap();
    let key = Column::numbers("key", (0..ROWS).map(|row| (row / 3) as f64).collect::<Vec<_>>());
    match feature {
        "groups" => data.with_groups(&key).unwrap(),
        "times" => data.with_times(&key).unwrap(),
        "robust and clustered errors" => data.with_clusters(&key).unwrap(),
        _ => data,
    }
}

/// Sets a field of the kinds of estimator that have it. Any other kind cannot ask for the feature at all.
macro_rules! set {
    ($estimator:ident: $($kind:ident)|+, $field:ident = $value:expr) => {
        match &mut $estimator {
            $(Estimator::$kind(settings) => settings.$field = $value,)+
            #[allow(unreachable_patterns)]
            _ => return None,
        }
    };
}

/// The estimator that asks for a feature, and the name by which a refusal must call it.
fn asking(mut estimator: Estimator, feature: &str) -> Option<(Estimator, &'static str)> {
    let options = estimator.options_mut();
    options.threads = Some(1);
    options.intervals = feature.starts_with("intervals");
    let name = match feature {
        "a formula" => {
            set!(estimator: Linear | Additive | Kernel | Neuron, formula = Some("log(x + 9) + town".into()));
            "formula"
        }
        "a reference level" => {
            options.references = vec![("town".into(), "Kiel".into())];
            set!(estimator: Linear | Additive | Kernel | Neuron, formula = Some("x + town".into()));
            "reference"
        }
        "crosses" => {
            options.crosses = vec![("town".into(), "plan".into())];
            "crosses"
        }
        "free text" => {
            estimator.options_mut().text = vec!["town".into()];
            "text_features"
        }
        "a time limit" => {
            estimator.options_mut().time_limit = Some(1e4);
            "time_limit"
        }
        "hashing" => {
            options.hash_bits = Some(6);
            "hash_bits"
        }
        "special codes" => {
            options.special = vec![("x".into(), vec![999.0])];
            "special"
        }
        "bands" => {
            set!(estimator: Additive, bands = Some(8.into()));
            "bands"
        }
        "the stability index" => "the stability index",
        "monotone terms" => {
            set!(estimator: Linear | Additive, monotone = vec![("x".into(), Monotone::Increasing)]);
            "monotone"
        }
        "a given alpha" => {
            set!(estimator: Linear | Kernel | Neuron, alpha = 1e-4.into());
            "alpha"
        }
        "an L1 penalty" => {
            set!(estimator: Linear | Neuron, alpha = 1e-3.into());
            set!(estimator: Linear | Neuron, l1_ratio = 1.0);
            "l1_ratio"
        }
        "the group lasso" | "a path of coefficients" => {
            set!(estimator: Linear, alpha = 1e-3.into());
            set!(estimator: Linear, l1_ratio = 1.0);
            set!(estimator: Linear, l1_groups = Some(L1Groups::Terms));
            "l1_groups"
        }
        "survival times" => {
            set!(estimator: Linear | Additive | Kernel, loss = Loss::Cox);
            "loss"
        }
        "residuals" => "residuals",
        "leverage" => "leverage",
        "marginal effects" => "marginal effects",
        "anova" => "an anova",
        "a choice of link" => {
            options.link = Some(Link::Probit);
            set!(estimator: Linear | Additive | Kernel, loss = Loss::Binomial);
            "link"
        }
        "clipping" => {
            set!(estimator: Linear | Additive | Kernel | Neuron, clip = Clip::Auto);
            "clip"
        }
        "groups" | "times" => {
            match &mut estimator {
                Estimator::Linear(settings) => settings.alpha = Alpha::Auto,
                Estimator::Neuron(settings) => settings.alpha = Alpha::Auto,
                _ => {}
            }
            "alpha"
        }
        _ if feature.starts_with("the solver") => {
            let solver = feature.rsplit('`').nth(1).unwrap().parse().unwrap();
            options.max_iter = Some(100);
            set!(estimator: Linear | Additive | Kernel | Neuron, solver = solver);
            "solver"
        }
        "several targets" => "several targets",
        "a race of solvers" => "a race",
        "a summary" => "a summary",
        "robust and clustered errors" => "cluster",
        "intervals for the mean" | "intervals for a new observation" => "kind",
        "evaluation" => "an evaluation",
        "terms and reasons" => "reasons",
        "ONNX" => "an export",
        "SQL and rating tables" => "an SQL query",
        _ => panic!("the manual lists '{feature}', which this test does not know"),
    };
    Some((estimator, name))
}

/// Calls `body` with the rows in three parts, unless they are in memory.
fn at<T>(place: Place, data: &Dataset<'_>, body: impl FnOnce(Data<'_>) -> T) -> T {
    let parts = [0..20, 20..55, 55..ROWS].map(|rows| data.take(&rows.collect::<Vec<_>>()));
    match place {
        Place::Memory => body(data.into()),
        Place::Cluster => body(Data::Cluster(&Workers::new(parts.into()))),
        Place::Disk => {
            let shelf = Shelf::default();
            let mut spool = Spool::new(&shelf, 0);
            parts.into_iter().for_each(|part| spool.push(part).unwrap());
            body((&spool).into())
        }
    }
}

/// Fits a model, saves and loads it, uses the feature, and checks what the model has learned.
fn attempt(estimator: &Estimator, feature: &str, place: Place) -> Result<()> {
    let data = rows(feature);
    if feature == "a race of solvers" {
        let race = Race { solvers: vec![Solver::Newton, Solver::NewtonPath], max_passes: None, max_seconds: None };
        let standings = at(place, &data, |data| race.run(estimator, data, None, None))?;
        assert!(standings.runners.iter().all(|runner| runner.last().excess < 1e-6), "{place:?}: {standings:?}");
        return Ok(());
    }
    let (model, _) = at(place, &data, |data| estimator.fit_with(data, Run::default()))?;
    let model = Model::from_bytes(&model.to_bytes()?)?;
    let (table, export) = (data.table(), ExportSettings::default());
    let has_width = |ends: Vec<[f64; 2]>| ends.iter().all(|[lower, upper]| lower < upper && upper - lower < 2.0);
    let is_sound = match feature {
        "a summary" => at(place, &data, |data| model.summarize_with(data, StandardErrors::Classical))?.rows == ROWS,
        "robust and clustered errors" => {
            at(place, &data, |data| model.summarize_with(data, StandardErrors::Hc1))?.clusters == Some(ROWS / 3)
        }
        "intervals for the mean" => has_width(model.predict_interval(table, 0.9, IntervalKind::Mean)?),
        "intervals for a new observation" => has_width(model.predict_interval(table, 0.9, IntervalKind::Prediction)?),
        "residuals" => model.residuals(&data, ResidualKind::Response)?.iter().all(|residual| residual.abs() < 1.0),
        "leverage" => (at(place, &data, |data| model.leverage(data))?.iter().sum::<f64>() - 4.0).abs() < 1e-6,
        "marginal effects" => (model.marginal_effects(table)?.estimate[0] - 3.0).abs() < 0.5,
        "anova" => anova(&[&model, &model])?.rows[1].difference == Some(0.0),
        "survival times" => {
            model.predict_survival(table, &[0.0, 9.0])?.chunks(2).any(|ends| ends[0] == 1.0 && ends[1] < 0.01)
        }
        "a path of coefficients" => {
            let Estimator::Linear(settings) = estimator else { unreachable!() };
            at(place, &data, |data| settings.path(data, None))?.objectives.is_sorted_by(|before, after| before > after)
        }
        "terms and reasons" => model.predict_terms(table)?.len() == ROWS * model.term_names().len(),
        "the stability index" => model.stability(table, table)?.psi == 0.0,
        "ONNX" => !model.to_onnx(&export)?.is_empty(),
        "SQL and rating tables" => model.to_sql(&export)?.contains("town") && !model.to_table(&export)?.is_empty(),
        _ => true,
    };
    assert!(is_sound, "{feature} {place:?}");

    let clean = data.take(&(0..ROWS).filter(|&row| row != WILD).collect::<Vec<_>>());
    let metrics = match model.for_target(1).zip(clean.for_target(1)) {
        Some((second, rows)) => second.evaluate(&rows)?,
        None => model.evaluate(&clean)?,
    };
    let explained = metrics.get("explained_deviance").unwrap();
    // A partial likelihood is saturated only by the exact order of the events, which the noise hides.
    let least = if feature == "survival times" { 0.5 } else { 0.9 };
    assert!(explained > least, "{feature} {place:?}: {explained}");
    Ok(())
}

fn walk(kind: &str, plain: Estimator) {
    for (feature, cell) in table(kind) {
        let Some((estimator, name)) = asking(plain.clone(), feature) else {
            assert_eq!(cell, "no", "{feature}");
            continue;
        };
        for place in [Place::Memory, Place::Disk, Place::Cluster] {
            let is_promised = match cell {
                "yes" => true,
                "no" => false,
                "in memory" => place == Place::Memory,
                "not on Dask" => place != Place::Cluster,
                _ => panic!("the manual says '{cell}', which this test does not know"),
            };
            match attempt(&estimator, feature, place) {
                Ok(()) if is_promised => {}
                Err(Error::Setting { name: refused, problem })
                    if !is_promised && (refused == name || problem.contains(name)) => {}
                outcome => panic!("{feature} {place:?}: the manual says '{cell}', but it is {outcome:?}"),
            }
        }
    }
}

#[test]
fn linear() {
    walk("linear", Estimator::Linear(LinearSettings::default()));
}

#[test]
fn additive() {
    walk("additive", Estimator::Additive(AdditiveSettings::default()));
}

#[test]
fn kernel() {
    let mut settings = KernelSettings::default();
    settings.n_centers = Some(20);
    walk("kernel", Estimator::Kernel(settings));
}

#[test]
fn learned_kernel() {
    let mut settings = KernelSettings::default();
    settings.kernel = Kernel::Auto;
    walk("learned kernel", Estimator::Kernel(settings));
}

#[test]
fn neuron() {
    walk("neuron", Estimator::Neuron(NeuronSettings::default()));
}
