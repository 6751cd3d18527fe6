//! `--memory-limit` is one budget. `benchmarks/memory.py` measures the peaks; these check what is counted.

use crate::support::{Folder, assert_near, spread, table};

const FIT: &str = "fit d.csv --target y --alpha 1 --memory-limit 40MB -o m";

#[test]
fn the_vocabularies_of_all_columns_count_together() {
    let row = |row: usize| format!("{}{}", format!("u{},", row % 12_000).repeat(6), row % 2);
    let folder = Folder::with("d.csv", &table("a,b,c,d,e,f,y", 12_000, row));
    folder
        .assert_refused(&format!("{FIT} --categorical a,b,c,d,e,f"), &["categories", "--memory-limit", "--hash-bits"]);
    assert_eq!(folder.json(&format!("{FIT} --categorical a --ignore b,c,d,e,f"))["rows"], 12_000);
}

#[test]
fn the_levels_of_a_cross_count() {
    let folder =
        Folder::with("d.csv", &table("a,b,y", 90_000, |row| format!("u{},v{},{}", row % 300, row / 300, row % 2)));
    folder.assert_refused(&format!("{FIT} --cross a:b"), &["column 'a:b'", "--hash-bits"]);
    assert_eq!(folder.json(FIT)["rows"], 90_000);
}

#[test]
fn a_model_counts_when_it_is_applied() {
    let folder = Folder::with("d.csv", &table("user,y", 100_000, |row| format!("u{row},{}", row % 2)));
    folder.ok("fit d.csv --target y --categorical user --alpha 1 -o m");
    for command in ["predict", "evaluate"] {
        folder.assert_refused(&format!("{command} m d.csv --memory-limit 32MB"), &["the model", "--memory-limit"]);
        folder.ok(&format!("{command} m d.csv --memory-limit 60MB"));
    }
}

#[test]
fn many_classes_are_scored_in_pieces_with_the_same_result() {
    let rows = |bad: usize| {
        let row = |row: usize| format!("{},{},k{}", spread(row, 0), if row == bad { -1 } else { 1 }, row % 100);
        table("x,w,y", 3000, row)
    };
    let folder = Folder::with("d.csv", &rows(usize::MAX));
    let whole = folder.json("fit d.csv --target y --weight w --alpha 1 --test d.csv -o m");
    let pieces = folder.json(&format!("{FIT} --weight w --test d.csv"));
    assert_near(pieces["test"]["log_loss"].clone(), whole["test"]["log_loss"].as_f64().unwrap(), 1e-6);
    assert_eq!(pieces["test"]["rows"], 3000);
    assert_eq!(folder.ok("predict m d.csv --memory-limit 40MB").out.lines().count(), 3001);

    folder.write("bad.csv", rows(2500));
    folder.assert_refused(&format!("{FIT} --weight w --test bad.csv"), &["bad.csv, line 2502, column 'w'"]);
}

#[test]
fn the_text_of_sequences_counts() {
    let line = |row: usize| format!("{} O\n", format!("w{row}").repeat(100));
    let folder = Folder::with("one.conll", &(0..4000).map(line).collect::<String>());
    folder.write("many.conll", (0..4000).map(|row| line(row) + "\n").collect::<String>());
    folder
        .assert_refused("fit one.conll --loss crf --memory-limit 40MB -o m", &["line", "too long for --memory-limit"]);
    folder.assert_refused("fit many.conll --loss crf --memory-limit 40MB -o m", &["the sequences", "--memory-limit"]);
}
