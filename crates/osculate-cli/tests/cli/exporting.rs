//! `export` and `predict --reasons`. tests/test_export.py runs the exports.

use crate::support::{Folder, assert_mentions, assert_near, spread, table};

fn folder() -> Folder {
    let row = |row: usize| {
        let (x, z, kind) = (spread(row, 0), spread(row, 1), row % 2);
        format!("{x},{z},{},{}", ["=cmd()", "b"][kind], 3.0 * x - z + kind as f64)
    };
    Folder::with("d.csv", &table("x,z,kind,y", 200, row))
}

#[test]
fn reasons_are_the_largest_contributions() {
    let folder = folder();
    folder.ok("fit d.csv --target y --alpha 0 -o m");
    let predicted = folder.ok("predict m d.csv --reasons 5");
    assert!(
        predicted
            .out
            .starts_with("prediction,reason_1,contribution_1,reason_2,contribution_2,reason_3,contribution_3\n")
    );
    let centred = |row, column| spread(row, column) - (0..200).map(|row| spread(row, column)).sum::<f64>() / 200.0;
    for row in 0..200 {
        let mut terms = [("x", 3.0 * centred(row, 0)), ("z", -centred(row, 1)), ("kind", (row % 2) as f64 - 0.5)];
        terms.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        for (rank, (name, contribution)) in (1..).zip(terms) {
            assert_eq!(predicted.column(&format!("reason_{rank}"))[row], name);
            assert_near(predicted.numbers(&format!("contribution_{rank}"))[row], contribution, 1e-7);
        }
    }
}

#[test]
fn levels_stay_text_in_the_rating_table() {
    let folder = folder();
    folder.ok("fit d.csv --target y --alpha 0 --missing error -o m");
    let table = folder.ok("export m --format table");
    assert_eq!(table.column("level"), ["identity", "x", "z", "'=cmd()", "b", ""]);
    table.numbers("points").into_iter().zip([0.0, 3.0, -1.0, 0.0, 1.0]).for_each(|(a, b)| assert_near(a, b, 1e-7));
    assert_mentions(&folder.ok("export m --format sql --schema s --table t").out, &[r#"FROM "s"."t""#]);
}

#[test]
fn what_cannot_be_exported_is_refused_with_the_reason() {
    let folder = folder();
    folder.write("words.conll", "a O\nb B-X\n\nb B-X\na O\n");
    folder.ok("fit words.conll --loss crf -o crf");
    folder.ok("fit d.csv --target y --alpha 0.1 --hash-bits 4 -o hashed");
    folder.ok("fit d.csv --target y --alpha 0.1 --kernel rbf -o kernel");
    for format in ["onnx", "sql", "table"] {
        folder.assert_refused(&format!("export crf --format {format}"), &["CRF", "sequences"]);
        folder.assert_refused(&format!("export hashed --format {format}"), &["hashed", "levels"]);
    }
    folder.assert_refused("export kernel --format sql", &["kernel", "ONNX"]);
    folder.assert_refused("export kernel --format onnx --dialect sqlite", &["--dialect has no effect"]);
    folder.assert_refused("export kernel --format onnx -o kernel", &["overwrite"]);
    folder.ok("fit d.csv --target y --target z --alpha 0.1 -o both");
    folder.assert_refused("predict both d.csv --reasons 1", &["--reasons", "one target"]);
}

#[test]
fn the_reasons_of_a_wide_sparse_row_are_its_own_entries() {
    let folder = Folder::with("d.svm", "2 1:1 50000:1\n-1 50000:1\n3 1:1\n0 7:1\n");
    folder.ok("fit d.svm --loss squared --alpha 1e-12 --no-intercept -o m");
    let predicted = folder.ok("predict m d.svm --reasons 2");
    assert_eq!(predicted.column("reason_1"), ["x0", "x49999", "x0", "x6"]);
    assert_eq!(predicted.column("reason_2"), ["x49999", "", "", ""]);
    assert_near(predicted.numbers("contribution_1")[1], -1.0, 1e-4);
    assert_mentions(&predicted.err, &["measured from zero"]);
}

#[test]
fn the_page_of_an_additive_model_draws_each_shape() {
    let row = |row: usize| {
        let (x, z, kind) = (spread(row, 0), spread(row, 1), row % 2);
        format!("{x},{z},{},{}", ["=cmd()", "<b>"][kind], x * z + kind as f64 * x * x + spread(row, 2) / 10.0)
    };
    let folder = Folder::with("d.csv", &table("x,z,kind,y", 200, row));
    folder.ok("fit d.csv --additive --formula y~s(x,by=kind)+ti(x,z)+kind --report page.html -o m");
    let page = String::from_utf8(folder.read("page.html")).unwrap();
    assert_mentions(&page, &["<h2>Terms</h2>", "class=\"band s1\"", "class=\"cells\"", "</i>=cmd()"]);
    assert!(!page.contains("NaN") && !page.contains("<b>") && !page.contains("Largest effects"));
}

#[test]
fn adverse_reasons_have_one_sign() {
    let folder = Folder::with("d.csv", "x,z,y\n0,0,0\n2,0,2\n0,2,-6\n2,2,-4\n");
    folder.ok("fit d.csv --target y --loss squared --alpha 0 -o m");
    assert_eq!(folder.ok("predict m d.csv --reasons 1 --adverse").column("reason_1"), ["z", "z", "", "x"]);
    assert_eq!(folder.ok("predict m d.csv --reasons 1 --adverse=low").column("reason_1"), ["x", "", "z", "z"]);
}

#[test]
fn points_double_the_odds() {
    // The odds are 1 to 1 in the first group, and 4 to 1 in the second.
    let folder = Folder::with("d.csv", "g,y\na,0\na,1\nb,0\nb,1\nb,1\nb,1\nb,1\n");
    folder.ok("fit d.csv --target y --alpha 0 --tol 1e-14 -o m");
    let points = folder.ok("export m --format table --points 600,2,20").numbers("points");
    points.into_iter().zip([580.0, 0.0, 40.0]).for_each(|(found, expected)| assert_near(found, expected, 1e-4));
    folder.assert_refused("export m --format sql --points 600,2,20", &["--points", "--format table"]);
}
