//! `osculate predict`

use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::Args;
use osculate::internal::{Feature, counted, find_column};
use osculate::{Adverse, CrfModel, IntervalKind, Label, Loss, Model, Predictions};
use osculate_io::{CellType, Reader, TableWriter, Token, check_output};

use crate::data::{
    Expected, LabelledFile, Pile, Strangers, TempStore, check_kept, check_levels, fit_width, for_each_block, is_pipe,
};
use crate::diagnosis::Diagnosis;
use crate::flags::{self, Given, ReadFlags, ResourceFlags, SequenceFlags};
use crate::reasons::Reasons;
use crate::saved::Saved;
use crate::{Console, Error, Result, interrupt};

const EXAMPLES: &str = "\
Examples:
  osculate predict churn.osc new.csv --keep customer,region -o scores.csv
  osculate predict relapse.osc new.csv --at 365,730
  cat new.csv | osculate predict churn.osc - | head";

/// Writes a prediction, and the probability of each class, for every row
#[derive(Args)]
#[command(after_help = EXAMPLES, allow_negative_numbers = true)]
pub struct Predict {
    #[command(flatten)]
    given: Given,
    /// A model file
    model: PathBuf,
    /// Rows with the model's columns, in any order. Others are ignored
    data: PathBuf,
    /// Where to write: CSV, or Parquet if the name ends in .parquet [default: standard output]
    #[arg(short, long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    output: PathBuf,
    /// Columns to copy to the output, separated by commas
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    keep: Vec<String>,
    /// The probability above which the positive class is predicted [default: the model's]
    #[arg(long, value_name = "T", value_parser = flags::fraction)]
    threshold: Option<f64>,
    /// Adds the lower and upper end of an interval that covers with this chance, such as 0.95
    #[arg(long, value_name = "LEVEL", value_parser = flags::fraction)]
    interval: Option<f64>,
    /// What the interval covers: the mean, or a new observation [default: mean; prediction for a kernel model]
    #[arg(long, value_name = "KIND", requires = "interval", alias = "kind")]
    #[arg(value_parser = flags::choice::<IntervalKind>(IntervalKind::NAMES))]
    interval_kind: Option<IntervalKind>,
    /// Names the N terms that move each row's score the most, and says by how much
    #[arg(long, value_name = "N")]
    reasons: Option<NonZeroUsize>,
    /// Keeps to the reasons that count against a row. With --adverse=low, those are the ones that lower its score
    #[arg(long, value_name = "SCORES", requires = "reasons", num_args = 0..=1, require_equals = true, default_missing_value = "high")]
    #[arg(value_parser = flags::choice::<Adverse>(Adverse::NAMES))]
    adverse: Option<Adverse>,
    /// For a cox model: adds the chance of no event by each of these times, separated by commas
    #[arg(long, value_name = "TIMES", value_delimiter = ',')]
    at: Vec<f64>,
    /// Adds the response, Pearson and deviance residuals of the rows that have a target
    #[arg(long)]
    residuals: bool,
    /// Adds the leverage of each row in a linear model. The data must be that of the fit
    #[arg(long)]
    leverage: bool,
    /// The column of true values, for --residuals and --leverage [default: the one that the model was fitted to]
    #[arg(long, value_name = "COLUMN")]
    target: Option<String>,
    #[command(flatten)]
    sequences: SequenceFlags,
    #[command(flatten)]
    reading: ReadFlags,
    #[command(flatten)]
    resources: ResourceFlags,
}

#[allow(clippy::large_enum_variant, reason = "a command holds one")]
enum Input {
    Plain(Reader),
    Labelled(LabelledFile),
}

impl Input {
    fn reader(&mut self) -> &mut Reader {
        match self {
            Self::Plain(reader) => reader,
            Self::Labelled(file) => &mut file.reader,
        }
    }
}

impl Predict {
    pub fn run(&mut self, console: &Console) -> Result<()> {
        let _thrift = self.resources.thrift();
        check_output(&self.output, [&self.model, &self.data])?;
        self.resources.make_room_for(&self.model)?;
        match Saved::load(&self.model)? {
            Saved::Table(model) => self.predict_table(model, console),
            Saved::Crf(model) => self.predict_crf(&model),
        }
    }

    fn predict_crf(&self, model: &CrfModel) -> Result<()> {
        self.given.refuse::<Self>(|flag| !SequenceFlags::SHARED.contains(&flag), "on a CRF")?;
        let labels = model.classes();
        let mut options = self.sequences.options_for(model, &self.reading, &self.resources)?;
        options.optional_labels = Some(labels.to_vec());
        let mut writer = None;
        let mut sequence = 0usize;
        let mut has_labels = false;
        let mut write = |tokens: &[Token], path: Vec<usize>, marginals: Vec<f64>| -> Result<()> {
            let writer = match &mut writer {
                Some(writer) => writer,
                None => {
                    has_labels = tokens.iter().any(|token| token.label.is_some());
                    let places = ["sequence", "token"].map(|title| (title.into(), CellType::Integer));
                    let texts = [model.template().map(|_| "word"), has_labels.then_some("label")]
                        .into_iter()
                        .flatten()
                        .map(|title| (title.into(), CellType::Text));
                    let titles = places.into_iter().chain(texts).chain(prediction_titles(&[], labels, CellType::Text));
                    writer.insert(TableWriter::create(&self.output, &Vec::from_iter(titles))?)
                }
            };
            sequence += 1;
            for (place, (token, marginals)) in tokens.iter().zip(marginals.chunks(labels.len())).enumerate() {
                [sequence, place + 1].iter().try_for_each(|number| writer.text(&number.to_string()))?;
                let label = has_labels.then(|| token.label.as_deref().unwrap_or_default());
                let cells = [token.columns.first().map(String::as_str), label, Some(labels[path[place]].as_str())];
                cells.into_iter().flatten().try_for_each(|cell| writer.text(cell))?;
                marginals.iter().try_for_each(|&marginal| writer.number(marginal))?;
                writer.end_row()?;
            }
            Ok(())
        };
        let threads = Some(self.resources.threads());
        for_each_block(model, &self.data, &options, |block, data| {
            let tagged = model.predict_on(data, threads)?.into_iter().zip(model.predict_marginals_on(data, threads)?);
            block.iter().zip(tagged).try_for_each(|(tokens, (path, marginals))| write(tokens, path, marginals))
        })?;
        self.commit(writer)
    }

    fn predict_table(&self, mut model: Model, console: &Console) -> Result<()> {
        self.given.refuse::<Self>(|flag| flag == "format", "except on a CRF")?;
        model.set_threads(Some(self.resources.threads()));
        model.set_threshold(self.threshold.or(model.threshold()))?;
        let mut reasons =
            self.reasons.map(|count| Reasons::new(&model, count.get(), self.adverse, console)).transpose()?;
        let is_labelled = self.residuals || self.leverage;
        self.given.refuse::<Self>(|flag| flag == "target" && !is_labelled, "without --residuals or --leverage")?;
        self.given.refuse::<Self>(|flag| flag == "at" && model.loss() != Loss::Cox, "except on a cox model")?;
        let expected = Expected::of_model(&model, self.target.clone());
        let leverages = self.leverage.then(|| self.leverages(&model, &expected, console)).transpose()?;
        let mut diagnosis = Diagnosis::new(&model, self.residuals, leverages)?;
        let mut options = self.reading.options(&self.resources)?;
        options.keep.clone_from(&self.keep);
        let mut input = match is_labelled {
            true => Input::Labelled(expected.open_labelled(&self.data, options)?),
            false if self.at.is_empty() => Input::Plain(expected.open(&self.data, options)?),
            false => Input::Plain(expected.open_stratified(&self.data, options)?),
        };
        let reader = input.reader();
        let names = reader.column_names();
        let kept =
            self.keep.iter().map(|name| Ok(names[find_column(names, name)?].clone())).collect::<Result<Vec<_>>>()?;
        let labels: Vec<String> = model.classes().iter().map(ToString::to_string).collect();
        let kind = self.interval_kind.or(model.interval_kinds().first().copied()).unwrap_or_default();
        if self.interval.is_some() && model.interval_kinds().is_empty() {
            return Err(Error::input(
                "--interval needs a model of one score that is additive, or was fitted with --intervals",
            ));
        }
        if let Some(reason) = self.interval.and(model.why_no_intervals(kind)) {
            console.warn(&format!("the intervals are blank: {reason}"));
        }
        let shares_terminal = self.output == Path::new("-") && io::stdout().is_terminal();

        let ends = self.interval.iter().flat_map(|_| ["lower", "upper"]).map(|title| (title.into(), CellType::Number));
        let titles: Vec<_> = (kept.iter().map(|name| (name.clone(), reader.kept_type(name))))
            .chain(prediction_titles(&model.target_names(), &labels, label_type(model.classes())))
            .chain(ends)
            .chain(self.at.iter().map(|time| (format!("survival_{time}"), CellType::Number)))
            .chain(diagnosis.titles())
            .chain(reasons.iter().flat_map(Reasons::titles))
            .collect();
        let mut writer = None;
        let mut strangers = Strangers::default();
        let mut rows = 0;
        while let Some(batch) = input.reader().next_batch()? {
            let diagnosed = match &mut input {
                Input::Labelled(file) => diagnosis.columns(file, &batch)?,
                Input::Plain(_) => Vec::new(),
            };
            let reader = &*input.reader();
            let table = fit_width(expected.features_only(batch.table, &kept), &model);
            let predictions = model.predict(&table).map_err(|error| reader.locate(error, batch.first_row))?;
            check_levels(reader, &model, &table, &predictions)?;
            check_kept(reader, &kept, &batch.kept)?;
            strangers.add(&predictions);
            let intervals =
                self.interval.map(|level| model.intervals_of(&table, &predictions, level, kind)).transpose()?;
            let survival = match self.at.is_empty() {
                true => Vec::new(),
                false => model
                    .survival_of(&table, &predictions, &[], &self.at)
                    .map_err(|error| reader.locate(error, batch.first_row))?,
            };
            let figures = |row: usize| {
                let ends = intervals.iter().flat_map(move |intervals| intervals[row]);
                let chances = survival[row * self.at.len()..][..self.at.len()].iter().copied();
                ends.chain(chances).chain(diagnosed.iter().map(move |column| column[row]))
            };
            // Nothing is written until the first rows have been scored.
            let writer = match &mut writer {
                Some(writer) => writer,
                None => writer.insert(TableWriter::create(&self.output, &titles)?),
            };
            reasons.iter_mut().try_for_each(|reasons| reasons.find(&table))?;
            write_rows(writer, &batch.kept, &labels, &predictions, figures, reasons.as_ref())?;
            rows += batch.rows;
            if !shares_terminal {
                console.progress(format!("predicted {}", counted(rows, "row")));
            }
        }
        self.commit(writer)?;
        input.reader().notes().iter().for_each(|note| console.note(note));
        if let Some(target) = model.derived_target().filter(|_| model.loss() != Loss::Cox) {
            console.note(&format!("the predictions are of {target}, on its own scale"));
        }
        strangers.warn(console);
        Ok(())
    }

    /// Those of the rows that have a target.
    fn leverages(&self, model: &Model, expected: &Expected, console: &Console) -> Result<Vec<f64>> {
        model.require(Feature::Leverage)?;
        if is_pipe(&self.data) {
            return Err(Error::input("--leverage reads the data twice, so it needs a file and not a pipe"));
        }
        let store = TempStore::new(self.resources.temp_dir.clone())?;
        let file = expected.open_labelled(&self.data, self.reading.options(&self.resources)?)?;
        let rows = Pile::new(&store, self.resources.memory().training_rows()).read(file, console)?;
        model.leverage(rows.data()).map_err(|error| rows.locate(error))
    }

    fn commit(&self, writer: Option<TableWriter>) -> Result<()> {
        let writer = writer.ok_or_else(|| Error::input("there are no rows of data").in_file(&self.data))?;
        // A full pipe would block in `finish`, where Ctrl-C must still work.
        let file = writer.finish()?;
        interrupt::deferred(|| file.commit())
    }
}

/// That of the predictions of a model with these classes, or with none.
fn label_type(classes: &[Label]) -> CellType {
    let all = |test: fn(&Label) -> bool| classes.iter().all(test);
    match classes {
        [] => CellType::Number,
        _ if all(|label| matches!(label, Label::Bool(_))) => CellType::Truth,
        _ if all(|label| matches!(label, Label::Integer(_))) => CellType::Integer,
        _ if all(|label| matches!(label, Label::Integer(_) | Label::Float(_))) => CellType::Number,
        _ => CellType::Text,
    }
}

/// `targets` is empty if there is one.
fn prediction_titles(targets: &[&str], labels: &[String], kind: CellType) -> Vec<(String, CellType)> {
    let predictions =
        targets.iter().map(|name| format!("prediction_{name}")).chain(targets.is_empty().then(|| "prediction".into()));
    let probabilities = labels.iter().map(|label| (format!("probability_{label}"), CellType::Number));
    predictions.map(|title| (title, kind)).chain(probabilities).collect()
}

/// `figures` gives the numbers that follow a row's prediction.
fn write_rows<I: Iterator<Item = f64>>(
    writer: &mut TableWriter,
    kept: &[Vec<String>],
    labels: &[String],
    predictions: &Predictions<'_>,
    figures: impl Fn(usize) -> I,
    reasons: Option<&Reasons<'_>>,
) -> Result<()> {
    for row in 0..predictions.rows() {
        kept.iter().try_for_each(|cells| writer.text(&cells[row]))?;
        if labels.is_empty() {
            predictions.means(row).try_for_each(|mean| writer.number(mean))?;
        } else {
            writer.text(&labels[predictions.class(row)])?;
            predictions.probabilities(row).try_for_each(|probability| writer.number(probability))?;
        }
        figures(row).try_for_each(|figure| writer.number(figure))?;
        reasons.iter().try_for_each(|reasons| reasons.write(writer, row))?;
        writer.end_row()?;
    }
    Ok(())
}
