use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::containers::{PARQUET, workbook};
use crate::support::*;

fn soup(random: &mut Xoshiro256PlusPlus, pieces: &[&str], most: usize) -> String {
    (0..random.random_range(0..most)).map(|_| pieces[random.random_range(0..pieces.len())]).collect()
}

#[test]
fn what_the_csv_crate_writes_is_read_back() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    for case in 0..200 {
        let delimiter = b",;\t "[case % 4];
        let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
        writer.write_record(["x", "text"]).unwrap();
        let numbers: Vec<f64> = (0..8).map(|_| (random.random::<f64>() - 0.5).powi(case as i32 % 9 + 1)).collect();
        let texts: Vec<String> =
            (0..8).map(|_| format!("<{}>", soup(&mut random, &["\"", ",", ";", "\n", " ", "é"], 6))).collect();
        for (number, text) in numbers.iter().zip(&texts) {
            writer.write_record([&format!("{number:e}"), text]).unwrap();
        }
        let given = options(|o| (o.delimiter, o.batch_bytes) = (Some(delimiter.into()), Some(case + 1)));
        assert_eq!(shown(read_with(writer.into_inner().unwrap(), &given)), format!("x={numbers:?} text={texts:?}"));
    }
}

#[test]
fn any_text_gives_one_outcome_whatever_the_batch_size() {
    let structure = ["\"", "\"\"", ",", ",", ";", "\t", " ", "\n", "\n", "\r", "\r\n", "a", "1", "é", "#"];
    let values = ["1", "0", "234", ",", ".", "-", "/", ":", " ", "T", "+", "%", "€", "(", ")", "2020-01-02 ", "\n"];
    let sparse = ["1", " 2:3", " 0:", "4", "#", "\n", "\r", " qid:1", "é", "-"];
    let mut random = Xoshiro256PlusPlus::seed_from_u64(2);
    for case in 0..3000 {
        let (start, pieces): (_, &[&str]) =
            [("", &structure[..]), ("a,b\n", &structure), ("sep=;\nx\n", &values), ("1 1:1\n", &sparse)][case % 4];
        let text = start.to_string() + &soup(&mut random, pieces, 16);
        let outcome = |batch_bytes| match read_with(&text, &options(|o| o.batch_bytes = Some(batch_bytes))) {
            Ok((batch, reader)) => {
                let lines: Vec<_> = (0..batch.rows).map(|row| reader.place(row).line).collect();
                format!("{lines:?} {:?} {}", batch.labels.clone(), shown(Ok((batch, reader))))
            }
            Err(osculate_io::Error::Input { place, problem }) => format!("{:?} {problem}", place.line),
            Err(other) => panic!("{other} for {text:?}"),
        };
        assert_eq!(outcome(1 + case % 5), outcome(1000), "{text:?}");
    }
}

#[test]
fn damaged_binary_files_are_bad_input() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(3);
    for (intact, skip) in [(PARQUET.to_vec(), names(&["tags"])), (workbook(), Vec::new())] {
        let mut refused = 0;
        for _ in 0..300 {
            let mut bytes = intact.clone();
            for _ in 0..3 {
                bytes[random.random_range(0..intact.len())] = random.random();
            }
            if let Err(error) = read_with(bytes, &options(|o| o.skip = skip.clone())) {
                assert_eq!(error.exit_status(), 2, "{error}");
                refused += 1;
            }
        }
        assert!(refused > 100);
    }
}
