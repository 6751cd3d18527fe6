//! The library as a service uses it.

use std::ops::ControlFlow;

use osculate::internal::Spool;
use osculate::*;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::places::Shelf;

fn people(rows: std::ops::Range<usize>) -> Dataset<'static> {
    let age = |row: usize| (row * 37 % 50) as f64 + 20.0;
    let table = Table::from_columns(vec![
        Column::numbers(
            "age",
            rows.clone().map(|row| if row % 17 == 0 { f64::NAN } else { age(row) }).collect::<Vec<_>>(),
        ),
        Column::categories("town", rows.clone().map(|row| ["Ayr", "Bath", "7", "Diss"][row * row % 7 % 4])),
        Column::categories("plan", rows.clone().map(|row| ["basic", "plus"][row % 3 % 2])),
    ]);
    let target: Vec<f64> = rows.map(|row| f64::from(age(row) + (row * 13 % 31) as f64 > 60.0)).collect();
    Dataset::new(table.unwrap(), Target::numbers(target)).unwrap()
}

fn logistic() -> LinearSettings {
    let mut settings = LinearSettings::default();
    (settings.loss, settings.alpha, settings.errors) = (Loss::Logistic, 1e-3.into(), Some(StandardErrors::Classical));
    (settings.options.missing, settings.options.crosses) = (Missing::Fill, vec![("town".into(), "plan".into())]);
    settings
}

fn models() -> Vec<Model> {
    let (data, mut hashed, mut kernel, mut neuron) =
        (people(0..200), logistic(), KernelSettings::default(), NeuronSettings::default());
    (kernel.options, neuron.options, kernel.n_centers) = (hashed.options.clone(), hashed.options.clone(), Some(5));
    hashed.options.hash_bits = Some(4);
    [logistic().fit(&data), hashed.fit(&data), kernel.fit(&data), neuron.fit(&data)]
        .map(|fitted| fitted.unwrap().0)
        .into()
}

#[test]
fn one_row_scores_as_it_does_in_a_table() {
    fn shared<T: Send + Sync>(model: T) -> T {
        model
    }
    let columns = vec![
        Column::numbers("age", vec![f64::NAN]),
        Column::categories("town", ["7"]),
        Column::categories("plan", ["plus"]),
    ];
    let table = Table::from_columns(columns).unwrap();
    for model in models() {
        let served = shared(Model::from_bytes(&model.to_bytes().unwrap()).unwrap());
        for age in [Cell::Missing, "NA".into()] {
            let row = served
                .predict_row(&[("PLAN", "plus".into()), ("town", 7.0.into()), ("age", age), ("other", 1.0.into())])
                .unwrap();
            assert_eq!(row.scores(), model.predict(&table).unwrap().scores());
            assert!(row.unseen().is_empty());
        }
        assert!(matches!(served.predict_row(&[("age", 1.0.into())]), Err(Error::Data { .. })));
    }
}

#[test]
fn true_and_false_are_one_and_zero_in_a_numeric_column() {
    let table = Table::from_columns(vec![Column::numbers("member", vec![0.0, 1.0])]).unwrap();
    let (model, _) =
        LinearSettings::default().fit(&Dataset::new(table, Target::numbers(vec![3.0, 5.0])).unwrap()).unwrap();
    for (cell, expected) in [(true.into(), 5.0), (false.into(), 3.0), ("TRUE".into(), 5.0)] {
        assert!((model.predict_row(&[("member", cell)]).unwrap().mean(0) - expected).abs() < 1e-9);
    }
}

#[test]
fn a_model_of_a_newer_format_is_refused_by_name() {
    let (mut bytes, version) = (logistic().fit(&people(0..50)).unwrap().0.to_bytes().unwrap(), br#"{\"format\":3"#);
    let at = bytes.windows(version.len()).position(|window| window == version).unwrap();
    bytes[at + version.len() - 1] = b'9';
    for error in [Model::from_bytes(&bytes).err(), CrfModel::from_bytes(&bytes).err(), ModelKind::of(&bytes).err()] {
        assert!(matches!(&error, Some(Error::Model(text)) if text.contains("format version 9")), "{error:?}");
    }
}

#[test]
fn a_flipped_bit_never_changes_a_model_unnoticed() {
    for model in models() {
        let whole = model.to_bytes().unwrap();
        for at in 0..whole.len() {
            let mut bytes = whole.clone();
            bytes[at] ^= 1 << (at % 8);
            assert!(Model::from_bytes(&bytes).ok().is_none_or(|read| read.to_bytes().unwrap() == whole), "byte {at}");
        }
    }
}

/// Format 1 has no checksum, so its damage reaches the checks behind that.
fn without_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    for (text, last) in [(&br#"{\"format\":3"#[..], b'1'), (b"checksum", b'_')] {
        let at = bytes.windows(text.len()).position(|window| window == text).unwrap();
        bytes[at + text.len() - 1] = last;
    }
    bytes
}

#[test]
fn a_damaged_model_file_with_no_checksum_is_refused_or_usable() {
    let (mut random, data, mut refused) = (Xoshiro256PlusPlus::seed_from_u64(0), people(0..20), 0);
    for model in models() {
        let whole = without_checksum(model.to_bytes().unwrap());
        assert!(Model::from_bytes(&whole).is_ok());
        assert!((0..whole.len()).step_by(7).all(|length| Model::from_bytes(&whole[..length]).is_err()));
        for _ in 0..4000 {
            let (mut bytes, at) = (whole.clone(), random.random_range(0..whole.len()));
            bytes[at] = if bytes[at].is_ascii_digit() { random.random_range(b'0'..=b'9') } else { random.random() };
            match Model::from_bytes(&bytes) {
                Ok(model) => drop((
                    model.evaluate(&data),
                    model.terms(),
                    model.centers(),
                    model.coefficients(),
                    model.summary().map(Summary::to_string),
                )),
                Err(_) => refused += 1,
            }
        }
    }
    assert!(refused > 4000);
}

#[test]
fn spilled_batches_give_the_model_that_memory_does() {
    let shelf = Shelf::default();
    let mut spool = Spool::new(&shelf, 10_000);
    (0..10).for_each(|batch| spool.push(people(batch * 300..(batch + 1) * 300)).unwrap());
    let (streamed, whole) =
        (logistic().fit_with((&spool).into(), Run::default()).unwrap(), logistic().fit(&people(0..3000)).unwrap());
    assert!(spool.is_spilled() && (streamed.1.objective - whole.1.objective).abs() < 1e-12);
    assert_eq!(streamed.0.coefficient_names(), whole.0.coefficient_names());
}

#[test]
fn the_observer_sees_each_step_and_can_cancel() {
    for patience in [2, usize::MAX] {
        let mut steps = 0;
        let mut observer = |event: Event<'_>| {
            steps += usize::from(matches!(event, Event::Step(_)));
            if steps < patience { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let mut run = Run::default();
        run.observer = Some(&mut observer);
        let outcome = logistic().fit_with((&people(0..200)).into(), run).map(|fitted| fitted.1.newton_steps);
        assert_eq!(outcome, if patience == 2 { Err(Error::Cancelled) } else { Ok(steps) });
    }
}
