//! Reads everything that a fit needs, and completes its settings.

use std::path::Path;
use std::rc::Rc;

use osculate::internal::{Holdout, find_column};
use osculate::{Centers, ClassWeight, Estimator, L1Groups, Label, LinearSettings, Loss};
use osculate_io::{ReadOptions, Reader};

use super::footprint::Footprint;
use super::guess::TargetProfile;
use super::keys::KeyColumns;
use super::rows::Pile;
use super::truths::Spelling;
use super::{Expected, LabelledFile, Rows, TempStore};
use crate::flags::{CenterChoice, ModelFlags, ReadFlags, ResourceFlags};
use crate::{Console, Error, Result};

/// Where test rows come from.
#[derive(Clone, Copy)]
pub enum Testing<'a> {
    None,
    Holdout(f64),
    /// One of so many parts of sequences.
    Turn(usize, usize),
    File(&'a Path),
}

pub struct Training<'a> {
    pub rows: Rows<'a>,
    pub test: Option<Rows<'a>>,
    pub estimator: Estimator,
    pub loss: Loss,
    pub expected: Expected,
    /// How many the training rows have, or 0 for numbers.
    pub classes: usize,
}

impl<'a> Training<'a> {
    /// A test file is read now too, so that its faults show before the fit.
    pub fn load(
        path: &Path,
        testing: Testing<'_>,
        (flags, reading, resources): (&ModelFlags, &ReadFlags, &ResourceFlags),
        store: &'a TempStore,
        console: &Console,
    ) -> Result<Self> {
        flags.check()?;
        let flags = &flags.completed()?;
        let stated_loss = flags.stated_loss()?;
        let has_classes = stated_loss.map(|loss| flags.has_classes(loss)).transpose()?;
        let memory = resources.memory();
        let mut options = reading.options(resources)?;
        options.memory_limit = Some(memory.reader());
        let mut file = open(path, flags, options.clone())?;
        // The loss has no bearing on the columns.
        let mut footprint = Footprint::new(flags.estimator(Loss::Squared), has_classes == Some(true));
        let mut rows = Pile::new(store, memory.training_rows());
        let mut test = Pile::new(store, memory.test_rows());
        // Groups, times and copies can only be split once all the rows are known.
        let mut unsplit = match testing {
            Testing::Holdout(share) => Some((
                Pile::new(store, memory.test_rows()),
                Holdout::new(share, flags.seed).with_strata(flags.strata()?),
            )),
            _ => None,
        };
        let mut profile = TargetProfile::default();
        let mut first_row = None;
        while let Some(batch) = file.next(console)? {
            profile.add(batch.data.target());
            first_row.get_or_insert_with(|| batch.data.table().take(&[0]));
            match &mut unsplit {
                Some((unsplit, _)) => unsplit.push(batch)?,
                None => {
                    footprint.add(&batch.data, rows.prose(), memory)?;
                    rows.push(batch)?;
                }
            }
        }
        if let Some((unsplit, holdout)) = unsplit {
            let by_class = has_classes.unwrap_or(profile.suggests_classes());
            unsplit.split(holdout, by_class, |trained, held| {
                footprint.add(&trained.data, unsplit.prose(), memory)?;
                rows.push(trained).and_then(|()| test.push(held))
            })?;
        }
        file.announce("", console);
        file.keys.notes().iter().for_each(|note| console.note(note));
        let loss = match stated_loss {
            Some(loss) => loss,
            None => guess_loss(&profile, flags, console)?,
        };

        let table = first_row.ok_or_else(|| Error::input("there are no rows of data").in_file(path))?;
        let target = file.target.clone();
        let description = file.reader.description();
        let named_levels = file.reader.named_levels();
        let expected =
            Expected::of_training(&table, flags, (target.clone(), profile.is_text), description, named_levels);
        let declared_order = file.spelling.order();
        let file = Rc::new(file);
        options.skip.clear();
        options.total_row_is_inherited = true;
        let test = match testing {
            Testing::None | Testing::Turn(..) => None,
            Testing::Holdout(_) => Some(test.read_from(file.clone())),
            Testing::File(path) => Some(test.read(expected.open_labelled(path, options.clone())?, console)?)
                .inspect(|rows| rows.announce("test file: ", console)),
        };
        let rows = rows.read_from(file);
        let training_bytes = rows.bytes();
        let test_bytes = test.as_ref().map_or(0, Rows::bytes);
        let held = memory.held_by_training(training_bytes) + test_bytes.min(memory.test_rows());
        let beside_rows = memory.after_reading(training_bytes + test_bytes).take(held, "the rows")?;
        let encoded = if rows.is_on_disk() { 0 } else { footprint.encoded_bytes() };
        let mut solver = footprint.take_from(beside_rows.take(encoded, "the encoded rows")?)?;
        let classes = if flags.has_classes(loss)? { footprint.classes() } else { 2 * usize::from(loss.classifies()) };
        if let Some(test) = &test {
            if test.count() == 0 {
                return Err(Error::input("--holdout leaves no rows to test on: there are too few"));
            }
            // The training rows are dropped before the test.
            footprint.take_from(memory)?.check_metrics(test.count(), classes)?;
        }
        let scored = |rows: Rows<'a>| rows.in_batches_of(memory.rows_to_score(classes));
        let rows = scored(rows);
        let test = test.map(scored);
        if rows.is_on_disk() {
            console.note("the rows do not fit in memory, so passes read a temporary file (--memory-limit, --temp-dir)");
        }

        let mut estimator = flags.estimator(loss);
        if let (Estimator::Kernel(settings), CenterChoice::File(path)) = (&mut estimator, &flags.centers) {
            let centers = expected.open(path, options)?.read_all()?.table;
            solver = solver.take(centers.bytes() as u64, "the given centres")?;
            settings.centers = Centers::Given(centers);
        }
        if let Estimator::Linear(LinearSettings { l1_groups: Some(L1Groups::Named(pairs)), .. }) = &mut estimator {
            for (name, _) in pairs.iter_mut().filter(|_| !table.is_sparse()) {
                *name = table.column(name).map_err(|error| rows.locate(error))?.name.clone();
            }
        }
        let shared = estimator.options_mut();
        shared.target_column = target;
        shared.missing_values.clone_from(&reading.missing_values);
        [&mut shared.categorical, &mut shared.text]
            .into_iter()
            .for_each(|names| names.retain(|name| table.column(name).is_ok()));
        if loss == Loss::Ordinal && shared.order.is_empty() {
            shared.order = declared_order;
        }
        shared.threads = Some(resources.threads());
        shared.memory_limit = Some(solver.left());
        if !profile.is_text {
            shared.positive = flags.positive.as_deref().map(numeric_label);
            shared.order.iter_mut().for_each(|label| *label = numeric_label(&label.to_string()));
            if let ClassWeight::Given(weights) = &mut shared.class_weight {
                weights.iter_mut().for_each(|(label, _)| *label = numeric_label(&label.to_string()));
            }
        }
        Ok(Self { rows, test, estimator, loss, expected, classes })
    }
}

fn open(path: &Path, flags: &ModelFlags, mut options: ReadOptions) -> Result<LabelledFile> {
    options.categorical = [&flags.categorical[..], &flags.text].concat();
    options.numeric.clone_from(&flags.numeric);
    let classifies = flags.stated_loss()?.map_or(Ok(false), |loss| flags.has_classes(loss))?;
    options.classes = flags.targets.first().filter(|_| classifies).cloned();
    let sides = [
        ("weight", &flags.weight),
        ("trials", &flags.statistics.trials),
        ("offset", &flags.offset),
        ("exposure", &flags.exposure),
        ("event", &flags.statistics.event),
    ];
    let named = sides
        .into_iter()
        .filter_map(|(flag, name)| Some((flag, name.as_ref()?)))
        .chain(flags.statistics.keys())
        .chain(flags.statistics.strata.iter().map(|name| ("strata", name)));
    let jobs: Vec<(&str, &String)> = flags.targets.iter().map(|name| ("target", name)).chain(named).collect();
    options.needed.extend(jobs.iter().map(|job| job.1.clone()));
    // Long identifiers would lose digits as numbers.
    let identifiers = flags.statistics.groups.iter().chain(&flags.statistics.cluster);
    let is_time = |name: &String| flags.statistics.holdout_last.as_ref() == Some(name);
    options.categorical.extend(identifiers.filter(|name| !flags.reads(name) && !is_time(name)).cloned());
    options.categorical.extend(flags.statistics.strata.iter().cloned());
    options.numeric.extend(flags.targets.iter().filter(|_| flags.targets.len() > 1).cloned());
    // A column that only ties rows together is no feature anyway.
    options.skip.retain(|name| !flags.statistics.keys().any(|key| key.1 == name));
    let file = LabelledFile::new(Reader::open(path, &options)?, path, flags.targets.first().map(String::as_str))?;
    let mut file = file.with_targets(&flags.targets)?;
    file.spelling = Spelling::default();
    if file.target.is_none() && !flags.targets.is_empty() {
        return Err(
            Error::input("--target has no effect: each line of a LIBSVM file starts with its label").in_file(path)
        );
    }
    let mut taken: Vec<(&str, usize)> = Vec::new();
    for (flag, name) in jobs.into_iter().chain(options.skip.iter().map(|name| ("ignore", name))) {
        let found = find_column(file.reader.column_names(), name);
        // The reader looks for it in the later parts.
        if found.is_err() && flag == "ignore" && file.reader.has_parts() {
            continue;
        }
        let position = found.map_err(|error| file.reader.locate(error, 0))?;
        let clashes = |other: &str| other == "target" || (flag == "ignore" && other != flag);
        if let Some((other, _)) = taken.iter().find(|(other, at)| *at == position && clashes(other)) {
            return Err(Error::input(format!("--{other} and --{flag} both name the column '{name}'")));
        }
        taken.push((flag, position));
    }
    file.keys = KeyColumns::new(flags, file.reader.column_names())?;
    Ok(file)
}

fn guess_loss(profile: &TargetProfile, flags: &ModelFlags, console: &Console) -> Result<Loss> {
    let (loss, reason) = profile.guess(flags.exposure.is_some())?;
    console.note(&format!("using the {loss} loss, as the target {reason} (--loss overrides it)"));
    Ok(loss)
}

/// The class that a cell spelt like this, such as +1 or true, is read as.
fn numeric_label(text: &str) -> Label {
    let truth = text.to_lowercase().parse::<bool>().ok().map(f64::from);
    text.parse::<f64>().ok().or(truth).map_or_else(|| text.into(), |number| number.to_string().into())
}
