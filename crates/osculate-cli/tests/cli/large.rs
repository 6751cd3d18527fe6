use crate::support::{Folder, assert_mentions, assert_near, spread, table};

/// Several batches of a file, with a row that has no target now and then.
fn rows(weight: impl Fn(usize) -> i32) -> String {
    table("a,b,shop,w,y", 120_000, |row| {
        let (a, b) = (spread(row, 0), spread(row, 1));
        let label = if row % 1000 == 7 {
            ""
        } else if a - b + 2.0 * spread(row, 2) > 0.0 {
            "yes"
        } else {
            "no"
        };
        format!("{a:.3},{b:.3},s{},{},{label}", row / 10_000, weight(row))
    })
}

const FIT: &str = "fit d.csv --target y --weight w --alpha 1e-4 --holdout 0.2 -o m";

#[test]
fn rows_on_disk_give_the_fit_of_rows_in_memory() {
    let folder = Folder::with("d.csv", &rows(|row| 1 + row as i32 % 2));
    let in_memory = folder.json(FIT);
    let outcome = folder.ok(&format!("{FIT} --memory-limit 32MB --temp-dir . --json"));
    assert_mentions(&outcome.err, &["temporary file", "dropped 120 rows"]);
    let on_disk: serde_json::Value = serde_json::from_str(&outcome.out).unwrap();
    assert_near(on_disk["rows"].clone(), 0.8 * 119_880.0, 1.0);
    assert_near(on_disk["objective"].clone(), in_memory["objective"].as_f64().unwrap(), 1e-8);
    assert_near(on_disk["test"]["auc"].clone(), in_memory["test"]["auc"].as_f64().unwrap(), 1e-5);
    assert_eq!(std::fs::read_dir(folder.path(".")).unwrap().count(), 3);
    assert_eq!(folder.ok("predict m d.csv").out.lines().count(), 120_001);
}

#[test]
fn an_error_names_its_line_past_dropped_and_held_out_rows() {
    let folder = Folder::with("d.csv", &rows(|row| if row == 110_000 { -1 } else { 1 }));
    // The bad row is trained on with the first share, and all but surely held out with the second.
    for share in ["0.01", "0.99"] {
        let line = FIT.replace("0.2", share) + " --memory-limit 32MB";
        folder.assert_refused(&line, &["d.csv, line 110002, column 'w'", "negative"]);
    }
}

#[test]
fn a_vocabulary_that_would_not_fit_is_refused_unless_it_is_hashed() {
    let folder = Folder::with("d.csv", &table("user,y", 40_000, |row| format!("u{row},{}", row % 2)));
    let line = "fit d.csv --target y --alpha 1 --memory-limit 32MB -o m";
    folder.assert_refused(line, &["column 'user'", "--hash-bits"]);
    assert_eq!(folder.json(&format!("{line} --hash-bits 6"))["rows"], 40_000);
}
