//! `osculate compare`

use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};

use clap::{Arg, Args};
use osculate::internal::{Feature, Race, Standings, Test, counted};
use osculate::{Model, Solver, Status};
use osculate_io::check_output;

use crate::data::{Rows, TempStore, Testing, Training};
use crate::flags::{self, ModelFlags, NEURON, ReadFlags, ResourceFlags, choice};
use crate::report::race::Results;
use crate::scoring::Scorer;
use crate::wording::source_name;
use crate::{Console, Error, Result, saved};

const DEFAULT_PASSES: f64 = 100.0;

const EXAMPLES: &str = "\
Examples:
  osculate compare churn.csv --target left --holdout 0.2 --report race.html
  osculate compare train.svm.gz --kernel rbf --alpha 1e-9 --test test.svm.gz --solvers newton,saga --max-seconds 30

Every solver starts from the model with no features. It stops at an excess of --tol [default: 1e-8], or at its budget.";

/// Races solvers on one model of a table
#[derive(Args)]
#[command(after_help = EXAMPLES, allow_negative_numbers = true, mut_args = hide_if_idle)]
pub struct Compare {
    /// CSV, Parquet, .xlsx or LIBSVM; a folder or quoted glob of parts; or - for standard input
    data: PathBuf,
    /// The solvers, separated by commas [default: all that can fit the model]
    #[arg(long, value_name = "A,B,...", value_delimiter = ',', value_parser = choice::<Solver>(Solver::NAMES))]
    solvers: Vec<Solver>,
    /// The passes over the data that each solver may make [default: 100, unless --max-seconds is given]
    #[arg(long, value_name = "N", value_parser = budget)]
    max_passes: Option<f64>,
    /// The time that each solver may take, not counting its measurement
    #[arg(long, value_name = "S", value_parser = budget)]
    max_seconds: Option<f64>,
    /// A file to measure the iterates on
    #[arg(long, value_name = "DATA")]
    test: Option<PathBuf>,
    /// The share of rows to measure the iterates on, drawn by class, with their copies, and never trained on
    #[arg(long, value_name = "FRACTION", value_parser = flags::fraction, conflicts_with = "test")]
    holdout: Option<f64>,
    /// Writes a self-contained page with plots of the race
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Prints one JSON object, with every iterate measured, in place of the table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    reading: ReadFlags,
    #[command(flatten)]
    resources: ResourceFlags,
}

/// Hides the flags of `fit` that a race refuses.
fn hide_if_idle(flag: Arg) -> Arg {
    let is_idle = flag.get_help_heading() == Some(NEURON) || ["solver", "max_iter"].contains(&flag.get_id().as_str());
    if is_idle { flag.hide(true) } else { flag }
}

fn budget(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&amount: &f64| amount > 0.0 && amount.is_finite()).ok_or("it must be a number above 0")
}

impl Compare {
    pub fn run(&self, console: &Console) -> Result<()> {
        let _thrift = self.resources.thrift();
        self.check_flags()?;
        let store = TempStore::new(self.resources.temp_dir.clone())?;
        let testing = self.test.as_deref().map(Testing::File).or(self.holdout.map(Testing::Holdout));
        let flags = (&self.model, &self.reading, &self.resources);
        let training = Training::load(&self.data, testing.unwrap_or(Testing::None), flags, &store, console)?;

        let mut standings = self.race(&training, console)?;
        training.rows.restate(&mut standings.reference);
        let reference = &standings.reference;
        console.announce(reference);
        if reference.status != Status::Converged {
            console.warn(&format!("the optimum is known only to {:.1e}, so small excesses are unsure", reference.gap));
        }

        let results = Results { standings: &standings, loss: training.loss };
        if let Some(path) = &self.report {
            let title = format!("Solvers compared on {}", source_name(&self.data));
            saved::save(path, results.page(&title, &console.remarks()).as_bytes())?;
        }
        console.print(&if self.json { results.json() } else { results.text() })
    }

    fn check_flags(&self) -> Result<()> {
        if self.model.solver != Solver::Newton {
            return Err(Error::input("--solver has no effect on a race: list the solvers with --solvers"));
        }
        self.model.uses().with(Feature::Race).check()?;
        if self.model.max_iter.is_some() {
            return Err(Error::input("--max-iter has no effect on a race: use --max-passes or --max-seconds"));
        }
        let inputs = self.model.inputs(&self.data, self.test.as_deref())?;
        match &self.report {
            Some(path) if path == Path::new("-") => {
                Err(Error::input("--report needs a file, as the table goes to standard output"))
            }
            Some(path) => check_output(path, inputs),
            None => Ok(()),
        }
    }

    /// Those asked for, once each.
    fn entrants(&self) -> Vec<Solver> {
        if self.solvers.is_empty() {
            let all = Solver::NAMES.iter().filter_map(|name| name.parse().ok());
            return all.filter(|&solver| self.model.uses().with_solver(solver).check().is_ok()).collect();
        }
        let firsts = self.solvers.iter().enumerate().filter(|&(at, solver)| !self.solvers[..at].contains(solver));
        firsts.map(|(_, &solver)| solver).collect()
    }

    fn race(&self, training: &Training<'_>, console: &Console) -> Result<Standings> {
        let max_passes = self.max_passes.or(self.max_seconds.is_none().then_some(DEFAULT_PASSES));
        let race = Race { solvers: self.entrants(), max_passes, max_seconds: self.max_seconds };
        // A fault in the test rows is kept whole, since only here is its file known.
        let (fault, is_first) = (RefCell::new(None), Cell::new(true));
        let test = training.test.as_ref().map(|rows| {
            |model: &Model| {
                self.test_error(model, rows, is_first.take().then_some(console)).map_err(|error| {
                    fault.replace(Some(error));
                    osculate::Error::Cancelled
                })
            }
        });
        console.progress(format!("racing on {}", counted(training.rows.count(), "row")));
        let test = test.as_ref().map(|test| test as Test<'_>);
        race.run(&training.estimator, training.rows.data(), test, Some(&mut console.observer()))
            .map_err(|error| fault.take().unwrap_or_else(|| training.rows.locate(error)))
    }

    /// The share of rows misclassified, or else the mean deviance. Any warnings go to `console`.
    fn test_error(&self, model: &Model, rows: &Rows<'_>, console: Option<&Console>) -> Result<f64> {
        let mut model = model.clone();
        model.set_threads(Some(self.resources.threads()));
        let mut scorer = Scorer::new(&model);
        rows.for_each(|batch| scorer.add(batch).map(drop))?;
        let metrics = scorer.finish(console)?.metrics;
        Ok(metrics.get("accuracy").map(|accuracy| 1.0 - accuracy).or(metrics.get("deviance")).unwrap_or(f64::NAN))
    }
}
