//! The names of the Rust library that the manual and the examples show, with their signatures. Change or remove a line
//! only with an upgrade step in CHANGELOG.md. It is compiled among the tests of osculate-cli, which can see all the
//! crates, and stops compiling if an item goes away or changes its type.

#![allow(clippy::type_complexity)]

use std::ffi::OsString;
use std::fmt::{Debug, Display};
use std::path::Path;
use std::str::FromStr;

use osculate::*;
use osculate_io as io;

/// `fields!(Type { name: Type, ... })`
macro_rules! fields {
    ($owner:ty { $($name:ident: $type:ty),+ $(,)? }) => {
        $(let _: fn($owner) -> $type = |owner| owner.$name;)+
    };
}

/// `methods!(Type { name(arguments) -> Result; ... })`. Lifetimes are elided as in a function's signature.
macro_rules! methods {
    ($owner:ty { $($name:ident($($argument:ty),*) $(-> $result:ty)?;)+ }) => {
        $(let _: fn($($argument),*) $(-> $result)? = <$owner>::$name;)+
    };
}

/// `traits!(Type, ...; Trait + ...)`
macro_rules! traits {
    ($($type:ty),+; $($bounds:tt)+) => {{
        fn holds<T: $($bounds)+>() {}
        $(holds::<$type>();)+
    }};
}

/// `choices!(Enum { Variant = "name", ... })`, the default first.
macro_rules! choices {
    ($owner:ident { $($variant:ident = $name:literal),+ $(,)? }) => {
        traits!($owner; Copy + Debug + Display + Eq + Send + Sync + FromStr<Err = Error> + TryFrom<String> + Into<&'static str>);
        assert_eq!($owner::default(), [$($owner::$variant),+][0]);
        $(assert!($owner::NAMES.contains(&$name) && $owner::$variant.name() == $name && $name.parse() == Ok($owner::$variant), $name);)+
    };
}

#[test]
#[rustfmt::skip]
fn every_choice_keeps_its_name() {
    choices!(Solver {
        Newton = "newton", NewtonPath = "newton-path", Gd = "gd", Nesterov = "nesterov", Sgd = "sgd", Sag = "sag",
        Saga = "saga", Svrg = "svrg", Katyusha = "katyusha",
    });
    choices!(Link { Identity = "identity", Log = "log", Logit = "logit", Probit = "probit" });
    choices!(Kernel {
        Rbf = "rbf", Laplacian = "laplacian", Polynomial = "polynomial", Linear = "linear", Matern12 = "matern12",
        Matern32 = "matern32", Matern52 = "matern52", Auto = "auto",
    });
    choices!(Activation {
        Relu = "relu", LeakyRelu = "leaky_relu", Elu = "elu", Softplus = "softplus", Gelu = "gelu", Swish = "swish",
        Learned = "learned",
    });
    choices!(Missing { Error = "error", Fill = "fill" });
    choices!(Status { Converged = "converged", MaxIter = "max_iter", Separable = "separable", Stalled = "stalled" });
    choices!(StandardErrors { Auto = "auto", Overdispersed = "overdispersed", Classical = "classical", Hc0 = "HC0", Hc1 = "HC1", Hc2 = "HC2", Hc3 = "HC3" });
    choices!(IntervalKind { Mean = "mean", Prediction = "prediction" });
    for (loss, name) in [
        (Loss::Squared, "squared"), (Loss::LogCosh { scale: 1.0 }, "logcosh"), (Loss::Poisson, "poisson"),
        (Loss::Gamma, "gamma"), (Loss::Tweedie { power: 1.5 }, "tweedie"), (Loss::Logistic, "logistic"),
        (Loss::Softmax, "softmax"), (Loss::CrossEntropy, "cross_entropy"), (Loss::Binomial, "binomial"),
        (Loss::NegativeBinomial { theta: None }, "negative_binomial"), (Loss::Quantile { quantile: 0.5 }, "quantile"),
        (Loss::Ordinal, "ordinal"),
    ] {
        assert_eq!((loss.to_string(), name.parse()), (name.into(), Ok(loss)));
    }
}

// The functions below only have to compile.

#[rustfmt::skip]
fn _data<'a>(numbers: &'a [f64], singles: &'a [f32], starts: &'a [usize], codes: &'a [u32]) -> Result<()> {
    let columns = vec![Column::numbers("a", numbers), Column::categories("b", ["c"])];
    let _: [Table<'a>; 2] = [Table::from_columns(columns)?, Table::sparse(starts, codes, singles, 1)?];
    let _: [Target<'a>; 3] = [Target::classes([0]), Target::classes(["a"]), Target::numbers(numbers)];
    let _: Dataset<'a> = Dataset::new(Table::dense(numbers, 1)?, Target::numbers(numbers))?
        .with_weights(numbers)?
        .with_offsets(numbers)?;
    traits!(Target<'static>; From<Column<'static>>);
    methods!(Table<'a> { rows(&Table<'a>) -> usize; remove(&mut Table<'a>, &str) -> Result<Column<'a>>; });
    methods!(Dataset<'static> {
        with_groups(Dataset<'static>, &Column<'_>) -> Result<Dataset<'static>>;
        with_times(Dataset<'static>, &Column<'_>) -> Result<Dataset<'static>>;
        with_clusters(Dataset<'static>, &Column<'_>) -> Result<Dataset<'static>>;
        with_targets(Table<'static>, Vec<String>, Vec<f64>) -> Result<Dataset<'static>>;
    });
    Ok(())
}

#[rustfmt::skip]
fn _settings(table: Table<'static>) {
    traits!(LinearSettings, AdditiveSettings, KernelSettings, NeuronSettings, CrfSettings; Clone + Default + Send + Sync);
    traits!(Alpha, Gamma; From<f64>);
    let _ = [Alpha::Auto, Alpha::Among(vec![0f64]), Alpha::Value(0f64), Alpha::C(0f64)];
    let _ = [Gamma::Median, Gamma::Value(0f64), Gamma::ByColumn(vec![0f64])];
    let _ = [Centers::Uniform, Centers::Leverage, Centers::Given(table)];
    let _ = [Clip::Auto, Clip::Off, Clip::Value(0f64)];

    fields!(Options {
        link: Option<Link>, missing: Missing, intervals: bool, exposure_column: Option<String>,
        trials_column: Option<String>, order: Vec<Label>,
    });
    fields!(LinearSettings {
        loss: Loss, alpha: Alpha, solver: Solver, errors: Option<StandardErrors>, formula: Option<String>, clip: Clip,
        options: Options,
    });
    fields!(AdditiveSettings { loss: Loss, solver: Solver, formula: Option<String>, clip: Clip, options: Options });
    fields!(KernelSettings {
        loss: Loss, alpha: Alpha, kernel: Kernel, gamma: Gamma, centers: Centers, solver: Solver,
        formula: Option<String>, clip: Clip, options: Options,
    });
    fields!(NeuronSettings { activation: Activation, solver: Solver, formula: Option<String>, options: Options });
    methods!(LinearSettings { fit(&LinearSettings, &Dataset<'_>) -> Result<(Model, Report)>; });
    methods!(AdditiveSettings { fit(&AdditiveSettings, &Dataset<'_>) -> Result<(Model, Report)>; });
    methods!(KernelSettings { fit(&KernelSettings, &Dataset<'_>) -> Result<(Model, Report)>; });
    methods!(NeuronSettings { fit(&NeuronSettings, &Dataset<'_>) -> Result<(Model, Report)>; });
    methods!(CrfSettings { fit(&CrfSettings, &Sequences) -> Result<(CrfModel, Report)>; });
    methods!(Estimator { fit_with(&Estimator, Data<'_>, Run<'_>) -> Result<(Model, Report)>; });
}

#[rustfmt::skip]
fn _outcomes() {
    traits!(Error; std::error::Error + Send + Sync);
    traits!(Note, Summary, Label; Display);
    fields!(Report {
        status: Status, objective: f64, gap: f64, certified: bool, newton_steps: usize, message: Option<Note>,
        warnings: Vec<Note>, notes: Vec<Note>, clipped_rows: Option<Vec<usize>>, dominant_rows: Vec<usize>,
    });
    fields!(AdditiveTerm { name: String, edf: f64 });
    methods!(Metrics { get(&Metrics, &str) -> Option<f64>; });
}

#[rustfmt::skip]
fn _models<'a>(model: &Model, data: &Dataset<'_>, predictions: &Predictions<'a>, mut scorer: RowScorer<'_>) {
    traits!(Model; Clone + Send + Sync);
    traits!(Cell<'static>; From<f64> + From<&'static str>);
    methods!(Model {
        from_bytes(&[u8]) -> Result<Model>;
        to_bytes(&Model) -> Result<Vec<u8>>;
        coefficients(&Model) -> Vec<f64>;
        additive_terms(&Model) -> &[AdditiveTerm];
        summary(&Model) -> Option<&Summary>;
        evaluate(&Model, &Dataset<'_>) -> Result<Metrics>;
        evaluate_by(&Model, &Dataset<'_>, &Column<'_>) -> Result<Vec<Group>>;
        evaluate_against(&Model, &Dataset<'_>, &Model) -> Result<Comparison>;
        set_threshold(&mut Model, Option<f64>) -> Result<()>;
        predict_terms(&Model, &Table<'_>) -> Result<Vec<f64>>;
        predict_interval(&Model, &Table<'_>, f64, IntervalKind) -> Result<Vec<[f64; 2]>>;
        to_onnx(&Model, &ExportSettings) -> Result<Vec<u8>>;
        to_sql(&Model, &ExportSettings) -> Result<String>;
        to_table(&Model, &ExportSettings) -> Result<Vec<Rating>>;
        row_scorer(&Model) -> RowScorer<'_>;
    });
    let _: Result<Summary> = model.summarize_with(data, StandardErrors::Hc1);
    let _: for<'m> fn(&'m Model, &Table<'_>) -> Result<Predictions<'m>> = Model::predict;
    let _: for<'m> fn(&'m Model, &[(&str, Cell<'_>)]) -> Result<Predictions<'m>> = Model::predict_row;
    methods!(Predictions<'a> {
        mean(&Predictions<'a>, usize) -> f64;
        label(&Predictions<'a>, usize) -> Option<&'a Label>;
    });
    let _: Vec<f64> = predictions.probabilities(0).collect();
    let _: Vec<(&str, ColumnRole)> = scorer.columns().collect();
    let _: Result<&Predictions<'_>> = scorer.predict(&[Cell::Missing]);
}

#[rustfmt::skip]
fn _files(path: &Path) -> io::Result<()> {
    let mut reader = io::Reader::open(path, &io::ReadOptions::default())?;
    let _: &[String] = reader.column_names();
    let _: Table<'static> = reader.read_all()?.table;
    let _: u8 = osculate_cli::run([OsString::new()]);
    Ok(())
}

#[rustfmt::skip]
fn _textbook(model: &Model, data: Dataset<'_>, column: &Column<'_>, mut settings: LinearSettings) -> Result<()> {
    let data = data.with_events(column)?.with_strata(column)?;
    let _ = (Loss::Cox, Link::Cloglog, ResidualKind::Response, ResidualKind::Pearson);
    let _ = [L1Groups::Labels(vec![String::new()]), L1Groups::Named(vec![(String::new(), String::new())])];
    settings.l1_groups = Some(L1Groups::Terms);
    let CoefficientPath { alphas, coefficients, intercepts, objectives, .. } = settings.path((&data).into(), None)?;
    let _: [Vec<f64>; 4] = [alphas, coefficients, intercepts, objectives];
    let _: Vec<f64> = model.predict_survival(data.table(), &[1.0])?;
    let _: Vec<f64> = model.residuals(&data, ResidualKind::Deviance)?;
    let _: Vec<f64> = model.leverage(&data)?;
    let _: Summary = model.marginal_effects(data.table())?;
    let _: Option<f64> = anova(&[model, model])?.rows[1].p_value;
    Ok(())
}

#[rustfmt::skip]
fn _tariffs(model: &Model, data: Dataset<'_>, mut settings: AdditiveSettings, mut export: ExportSettings) -> Result<()> {
    settings.options.special = vec![(String::new(), vec![999.0])];
    settings.bands = Some(Banding::from(8));
    let _: (Model, Report) = model.banded(&data, Banding::default())?;
    export.points = Some(Points { at_odds: 600.0, odds: 50.0, to_double: 20.0 });
    let Rating { exposure, factor_lower, factor_upper, .. } = model.to_table_with_severity(model, &export)?[0];
    let _: [Option<f64>; 3] = [exposure, factor_lower, factor_upper];
    let _: Comparison = model.evaluate_against_predictions(&data, &[0.5])?;
    let _: f64 = model.stability(data.table(), data.table())?.psi;
    let _: Vec<Vec<Reason>> = model.adverse_reasons(data.table(), 3, Adverse::Low)?;
    Ok(())
}
