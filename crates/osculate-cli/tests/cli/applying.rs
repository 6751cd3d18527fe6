use osculate::{Dataset, LinearSettings, Table, Target};

use crate::support::{Folder, assert_mentions, assert_near};

#[track_caller]
fn assert_predicts(folder: &Folder, data: &str, expected: &[f64]) {
    let predicted = folder.ok(&format!("predict m {data}")).numbers("prediction");
    assert_eq!(predicted.len(), expected.len());
    predicted.into_iter().zip(expected).for_each(|(actual, &expected)| assert_near(actual, expected, 1e-8));
}

#[test]
fn columns_are_found_by_name_and_read_as_in_training() {
    // y = 2x, plus 10 for the code 007.
    let folder = Folder::with("d.csv", "code,x,y\n007,1,12\n007,2,14\n7,1,2\nA1,3,6\n7,4,8\n");
    folder.ok("fit d.csv --target y --loss squared --alpha 0 --categorical code --reference code=7 -o m");
    folder.write("new.csv", "X;note;code\n5;=1+1;007\n5;-1;7.0\n5;b;8\n5;c;9\n");
    // Two training rows in five have that code.
    assert_predicts(&folder, "new.csv", &[20.0, 10.0, 14.0, 14.0]);

    let outcome = folder.ok("predict m new.csv --keep note,code");
    assert_eq!((outcome.column("note"), outcome.column("code")[0]), (vec!["'=1+1", "-1", "b", "c"], "007"));
    assert_eq!(outcome.err.matches("warning:").count(), 1);
    assert_mentions(&outcome.err, &["'code' in 2 rows"]);
    folder.ok("predict m new.csv --keep note,code -o out.csv");
    assert_eq!(folder.read("out.csv"), outcome.out.as_bytes());

    folder.write("typo.csv", "x,codes\n1,7\n");
    folder.assert_refused("predict m typo.csv", &["typo.csv", "did you mean 'codes'"]);
}

#[test]
fn text_in_the_table_of_terms_stays_text() {
    let folder = Folder::with("d.csv", "=cmd,y\n@a,1\n@a,2\n-1,4\n");
    folder.ok("fit d.csv --target y --loss squared --alpha 0 -o m");
    let terms = folder.ok("inspect m --csv");
    assert_eq!((terms.column("column"), terms.column("level")), (vec!["'=cmd"; 2], vec!["-1", "'@a"]));
    assert_near(terms.numbers("estimate")[1], -2.5, 1e-9);
}

#[test]
fn a_libsvm_test_file_follows_the_training_file_at_any_width() {
    // y = x0 + 2 x1 + 3 x2
    let folder = Folder::with("d.svm", "1 0:1\n2 1:1\n3 2:1\n6 0:1 1:1 2:1\n4 1:2\n");
    folder.write("narrow.svm", "2 1:1\n");
    folder.write("wide.svm", "3 2:1 9:5\n");
    for test in ["narrow.svm", "wide.svm"] {
        let fit = folder.json(&format!("fit d.svm --loss squared --alpha 0 --test {test} -o m"));
        assert_near(fit["test"]["rmse"].clone(), 0.0, 1e-8);
        assert_near(folder.json(&format!("evaluate m {test}"))["rmse"].clone(), 0.0, 1e-8);
    }
    assert_predicts(&folder, "narrow.svm", &[2.0]);
    assert_predicts(&folder, "wide.svm", &[3.0]);
}

#[test]
fn a_model_of_a_matrix_takes_columns_by_position() {
    // y = a - b
    let table = Table::dense(vec![1.0, 0.0, 0.0, 1.0, 3.0, 1.0, 2.0, 2.0], 2).unwrap();
    let data = Dataset::new(table, Target::numbers(vec![1.0, -1.0, 2.0, 0.0])).unwrap();
    let folder = Folder::with("d.csv", "id,a,b\nk,5,2\n");
    folder.write("m", LinearSettings::default().fit(&data).unwrap().0.to_bytes().unwrap());
    assert_predicts(&folder, "d.csv --keep id", &[3.0]);
    assert_predicts(&folder, "d.csv --ignore id", &[3.0]);
    folder.assert_refused("predict m d.csv", &["3 features", "expecting 2"]);

    folder.write("test.csv", "y,a,b\n4,5,2\n");
    assert_near(folder.json("evaluate m test.csv --target y")["mae"].clone(), 1.0, 1e-8);
    folder.assert_refused("evaluate m test.csv", &["--target"]);
}

#[test]
fn the_model_remembers_what_a_later_file_cannot_show() {
    // The first column is twice the second, whose mean is 2.
    let folder = Folder::with("d.csv", "2,1,0\n4,2,1\n6,3,0\n4,2,0\n4,-999,1\n");
    folder.ok("fit d.csv --target 1 --loss squared --alpha 0 --missing-values -999 -o m");
    assert_predicts(&folder, "d.csv", &[2.0, 4.0, 6.0, 4.0, 4.0]);
    folder.write("shifted.csv", "1,0\n2,1\n");
    folder.assert_refused("predict m shifted.csv", &["2 columns", "had 3"]);
}

#[test]
fn a_label_that_training_lacked_is_an_error_in_the_accuracy() {
    let folder = Folder::with("d.csv", "x,y\n-2,no\n-1,no\n1,yes\n2,yes\n");
    folder.ok("fit d.csv --target y --alpha 0.1 -o m");
    folder.write("test.csv", "x,y\n-2,no\n2,yes\n2,maybe\n3,yes\n1,\n");
    assert_near(folder.json("evaluate m test.csv")["accuracy"].clone(), 0.75, 1e-12);
    assert_mentions(&folder.ok("evaluate m test.csv").err, &["1 row had a label not seen", "dropped 1 row"]);
}
