//! `osculate fit`

mod cross_validation;
mod path;

use std::path::{Path, PathBuf, absolute};
use std::time::{Duration, Instant};

use clap::Args;
use osculate::internal::counted;
use osculate::{
    CrfModel, Estimator, Judgement, Loss, Metrics, Model, ModelKind, Observer, Report, Run, Sequences, Status,
};
use osculate_io::{FlagWording, check_output};

use crate::data::{Rows, TempStore, Testing, Training, TrainingSequences};
use crate::flags::{self, CrfFlags, Given, ModelFlags, ReadFlags, ResourceFlags, SequenceFlags};
use crate::report::folds::Folds;
use crate::report::model_page::ModelPage;
use crate::report::{crf, json, targets, text};
use crate::saved::Saved;
use crate::scoring::Scorer;
use crate::wording::{reword, source_name};
use crate::{Console, Error, Result, saved};

const NOT_CONVERGED: u8 = 3;

const EXAMPLES: &str = "\
Examples:
  osculate fit churn.csv --target left --ignore customer --holdout 0.2 -o churn.osc --report churn.html
  osculate fit policies.parquet --target claims --exposure years --alpha 0 -o frequency.osc
  osculate fit policies.parquet --additive --formula 'claims ~ s(age) + region' --exposure years -o smooth.osc
  osculate fit train.svm.gz --kernel rbf --test test.svm.gz -o kernel.osc
  osculate fit sentences.conll --loss crf --holdout 0.2 -o tagger.osc
  osculate fit spending.csv --target dollars --activation relu -o neuron.osc
  osculate fit 'clicks/*.csv.gz' --target click --cross site:ad --hash-bits 22 --memory-limit 2GB -o clicks.osc";

/// Fits a model to a table or to sequences, and saves it
#[derive(Args)]
#[command(after_help = EXAMPLES, allow_negative_numbers = true)]
pub struct Fit {
    #[command(flatten)]
    given: Given,
    /// CSV, Parquet, .xlsx or LIBSVM (CoNLL or CRFsuite for a CRF); a folder or quoted glob of parts; or - for standard
    /// input
    data: PathBuf,
    /// Where to save the model
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// A file to measure the model on
    #[arg(long, value_name = "DATA")]
    test: Option<PathBuf>,
    /// The share of rows to measure the model on, drawn by class, with their copies, and never trained on
    #[arg(long, value_name = "FRACTION", value_parser = flags::fraction, conflicts_with = "test")]
    holdout: Option<f64>,
    /// Also measures K fits, each on rows that it did not see, and prints the spread of the metrics
    #[arg(long, value_name = "K", value_parser = folds)]
    cv: Option<usize>,
    /// The seconds that the command may take. If they are too few, the model is fitted to a sample of the rows
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time_limit: Option<f64>,
    /// Writes a self-contained page about the fit
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Also writes a linear model's coefficients at each alpha of a list in --alpha, or else at 100, fitted to all the
    /// rows
    #[arg(long, value_name = "FILE.csv")]
    path: Option<PathBuf>,
    /// The probability above which the positive one of two classes is predicted. The model keeps it [default: 0.5]
    #[arg(long, value_name = "T", value_parser = flags::fraction)]
    threshold: Option<f64>,
    /// Prints one JSON object in place of the summary
    #[arg(long)]
    json: bool,
    /// Starts from an earlier linear model, if it has the same loss and classes
    #[arg(long, value_name = "MODEL")]
    warm_start: Option<PathBuf>,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    crf: CrfFlags,
    #[command(flatten)]
    sequences: SequenceFlags,
    #[command(flatten)]
    reading: ReadFlags,
    #[command(flatten)]
    resources: ResourceFlags,
    #[arg(skip = Instant::now())]
    started: Instant,
}

fn folds(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|&count| count >= 2).ok_or("it must be a whole number of at least 2")
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|seconds: &f64| seconds.is_finite() && *seconds > 0.0).ok_or("it must be a number above 0")
}

impl Fit {
    pub fn run(&mut self, console: &Console) -> Result<u8> {
        let _thrift = self.resources.thrift();
        self.check_paths()?;
        if self.model.is_crf() {
            return self.fit_crf(console);
        }
        self.given.refuse::<Self>(|flag| CrfFlags::NAMES.contains(&flag), "without --loss crf")?;
        self.warm_start.iter().try_for_each(|model| self.resources.make_room_for(model))?;
        self.fit_table(console)
    }

    fn fit_crf(&self, console: &Console) -> Result<u8> {
        let used = [
            CrfFlags::NAMES,
            SequenceFlags::SHARED,
            &["loss", "tol", "max-iter", "test", "holdout", "cv", "time-limit", "seed"],
        ]
        .concat();
        self.given.refuse::<Self>(|flag| !used.contains(&flag), "with --loss crf")?;
        self.given.refuse::<Self>(
            |flag| flag == "seed" && self.holdout.is_none() && self.cv.is_none(),
            "on a CRF without --holdout or --cv",
        )?;
        let folds = self.cross_validate_crf(console)?;
        let (mut model, mut report, test) = self.train_crf(self.testing(), self.cv.unwrap_or(0), console)?;
        reword(&mut report, &FlagWording);
        self.reading.encoding.iter().for_each(|encoding| model.set_attribute(SequenceFlags::ENCODING, encoding));
        console.announce(&report);
        let metrics = test.map(|test| model.evaluate(&test)).transpose()?;
        saved::save(&self.output, &model.to_bytes()?)?;
        let summary = if self.json {
            crf::fit_json(&model, &report, metrics.as_ref())
        } else {
            crf::fit_text(&model, &report, metrics.as_ref(), &self.output)
        };
        console.print(&folds.beside(summary, self.json))?;
        Ok(exit_status(&report))
    }

    /// With any sequences to test it on. It comes after `turn` other fits.
    fn train_crf(
        &self,
        testing: Testing<'_>,
        turn: usize,
        console: &Console,
    ) -> Result<(CrfModel, Report, Option<Sequences>)> {
        let options = self.sequences.options(&self.reading, &self.resources);
        let memory = self.resources.memory();
        let TrainingSequences { train, test, solver_bytes } =
            TrainingSequences::load(&self.data, testing, self.model.seed, options, memory, console)?;

        console.progress(format!("fitting {}", counted(train.len(), "sequence")));
        let mut settings = self.crf.settings(&self.model);
        settings.threads = Some(self.resources.threads());
        settings.memory_limit = Some(solver_bytes);
        let mut observer = console.observer();
        settings.time_limit = self.time_limit;
        let run = self.run_of(turn, &mut observer);
        let (mut model, report) = settings.fit_with(&train, run)?;
        model.set_threads(settings.threads);
        Ok((model, report, test))
    }

    /// For the fit that comes after `turn` others. It gets an equal share of the time that they have left.
    fn run_of<'r>(&self, turn: usize, observer: Observer<'r>) -> Run<'r> {
        let mut run = Run::default();
        run.observer = Some(observer);
        run.started = self.time_limit.and_then(|limit| {
            let left = (limit - self.started.elapsed().as_secs_f64()).max(0.0);
            let own = left / (self.cv.unwrap_or(0) + 1 - turn) as f64;
            Instant::now().checked_sub(Duration::try_from_secs_f64(limit - own).ok()?)
        });
        run
    }

    fn fit_table(&self, console: &Console) -> Result<u8> {
        let is_idle = |flag: &str| self.model.targets.len() > 1 && ["report", "warm-start"].contains(&flag);
        self.given.refuse::<Self>(is_idle, "with several targets")?;
        self.check_path()?;
        let earlier = self.warm_start.as_deref().map(|path| self.earlier_model(path)).transpose()?;
        let store = TempStore::new(self.resources.temp_dir.clone())?;
        let flags = (&self.model, &self.reading, &self.resources);
        let Training { rows, test, mut estimator, expected, classes, loss } =
            Training::load(&self.data, self.testing(), flags, &store, console)?;
        if self.threshold.is_some() && classes != 2 && self.model.positive.is_none() {
            return Err(Error::input("--threshold needs a logistic model of two classes"));
        }

        estimator.options_mut().time_limit = self.time_limit;
        let folds = self.cross_validate(&rows, &estimator, self.model.has_classes(loss)?, console)?;
        console.progress(format!("fitting {}", counted(rows.count(), "row")));
        let mut observer = console.observer();
        let mut run = self.run_of(self.cv.unwrap_or(0), &mut observer);
        run.warm_start = earlier.as_ref();
        let (mut model, mut report) = estimator.fit_with(rows.data(), run).map_err(|error| rows.locate(error))?;
        rows.restate(&mut report);
        expected.record_in(&mut model);
        model.set_threshold(self.threshold)?;
        model.set_threads(Some(self.resources.threads()));
        console.announce(&report);

        self.write_path(&rows, &estimator, console)?;
        let page = self.report.as_ref().map(|_| ModelPage::of_fit(&model, &rows, test.as_ref()));
        // Metrics need the memory. They go first because, unlike the page's sample, they can name a bad row.
        drop(rows);
        if !model.target_names().is_empty() {
            return self.finish_several(&model, &report, (test.as_ref(), &folds), console);
        }
        let metrics = test.map(|test| measure(&model, &test, None, Some(console))).transpose()?;
        saved::save(&self.output, &model.to_bytes()?)?;
        let summary = if self.json {
            json::fit(&model, &report, metrics.as_ref())
        } else {
            text::fit(&model, &report, metrics.as_ref(), &self.output)
        };
        console.print(&folds[0].beside(summary, self.json))?;
        // The page comes last, so that its failure loses nothing else.
        if let Some((path, page)) = self.report.as_ref().zip(page) {
            let target = expected.target().unwrap_or("the labels");
            let title = format!("Model of {target} in {}", source_name(&self.data));
            let judgement = metrics.map(Judgement::from);
            let html =
                page.map(|page| page.render(&title, &model, Some(&report), judgement.as_ref(), &console.remarks()));
            html.and_then(|html| saved::save(path, html.as_bytes())).inspect_err(|_| {
                console.warn(&format!("the model was saved to {}, but not the report", self.output.display()));
            })?;
        }
        Ok(exit_status(&report))
    }

    /// Saves a model of several targets, and prints what is known of each.
    fn finish_several(
        &self,
        model: &Model,
        report: &Report,
        (test, folds): (Option<&Rows<'_>>, &[Folds]),
        console: &Console,
    ) -> Result<u8> {
        let mut parts = Vec::new();
        for (index, (name, own)) in targets::each(model).enumerate() {
            let metrics = test.map(|test| measure(&own, test, Some(index), Some(console))).transpose()?;
            let describe = if self.json { json::target } else { text::target };
            parts.push((name, folds[index].beside(describe(&own, metrics.as_ref()), self.json)));
        }
        saved::save(&self.output, &model.to_bytes()?)?;
        console.print(&match self.json {
            true => targets::json(Some(json::fit(model, report, None)), &parts),
            false => targets::text(Some(text::fit(model, report, None, &self.output)), &parts),
        })?;
        Ok(exit_status(report))
    }

    fn earlier_model(&self, path: &Path) -> Result<Model> {
        // The loss has no bearing on which estimator it is.
        if !matches!(self.model.estimator(Loss::Squared), Estimator::Linear(linear) if !linear.alpha.is_chosen()) {
            return Err(Error::input(
                "--warm-start has no effect except on a linear model with a given --alpha or --C",
            ));
        }
        match Saved::load(path)? {
            Saved::Table(model) if model.kind() == ModelKind::Linear => Ok(model),
            _ => Err(Error::input("--warm-start needs a linear model").in_file(path)),
        }
    }

    fn testing(&self) -> Testing<'_> {
        self.test.as_deref().map(Testing::File).or(self.holdout.map(Testing::Holdout)).unwrap_or(Testing::None)
    }

    fn check_paths(&self) -> Result<()> {
        let mut inputs = self.model.inputs(&self.data, self.test.as_deref())?;
        inputs.extend(self.warm_start.as_deref());
        let outputs = [("-o", Some(&self.output)), ("--report", self.report.as_ref()), ("--path", self.path.as_ref())];
        let outputs: Vec<(&str, &PathBuf)> =
            outputs.into_iter().filter_map(|(flag, file)| Some((flag, file?))).collect();
        for &(flag, output) in &outputs {
            if output == Path::new("-") {
                return Err(Error::input(format!("{flag} needs a file, as the summary goes to standard output")));
            }
            check_output(output, &inputs)?;
        }
        let place = |file: &Path| {
            let file = file.canonicalize().or_else(|_| absolute(file)).ok()?;
            Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?))
        };
        for (at, (flag, file)) in outputs.iter().enumerate() {
            if let Some((earlier, _)) = outputs[..at].iter().find(|earlier| place(earlier.1) == place(file)) {
                return Err(Error::input(format!("{earlier} and {flag} name the same file")));
            }
        }
        Ok(())
    }
}

fn exit_status(report: &Report) -> u8 {
    if report.status == Status::Converged { 0 } else { NOT_CONVERGED }
}

/// `target` is the position of the model's own, if the rows have several.
fn measure(model: &Model, test: &Rows<'_>, target: Option<usize>, console: Option<&Console>) -> Result<Metrics> {
    console.inspect(|console| console.progress(format!("testing on {}", counted(test.count(), "row"))));
    let mut scorer = Scorer::new(model);
    test.for_each(|batch| {
        scorer.add(target.and_then(|index| batch.for_target(index)).as_ref().unwrap_or(batch)).map(drop)
    })?;
    Ok(scorer.finish(console)?.metrics)
}
