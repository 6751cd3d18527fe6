use serde_json::json;

use crate::support::{Folder, assert_mentions, assert_near};

const SENTENCES: &str = "Ada B-PER\nKing I-PER\nsaw O\nOslo B-LOC\n\n007 O\nsaw O\nRome B-LOC\n\n";

fn fitted() -> Folder {
    let folder = Folder::with("train.txt", &SENTENCES.repeat(10));
    folder.ok("fit train.txt --loss crf -o m.osc");
    folder
}

#[test]
fn a_fit_reports_as_others_do() {
    let folder = fitted();
    let fit = folder.json("fit train.txt --loss crf -o m.osc --holdout 0.2 --c1 0.1 --c2 0.01 --solver newton");
    assert_eq!((&fit["status"], &fit["kind"]), (&json!("converged"), &json!("crf")));
    assert_eq!(fit["test"]["sequences"], 4);
    assert_eq!(fit["rows"].as_u64().unwrap() + fit["test"]["rows"].as_u64().unwrap(), 70);
    assert_eq!(folder.json("fit train.txt --loss crf -o m.osc --test train.txt")["test"]["f1"], 1.0);
    assert_eq!(folder.run("fit train.txt --loss crf -o m.osc --max-iter 1 --all-possible-transitions").status, 3);
    assert_eq!(folder.json("inspect m.osc")["transition_features"].as_array().unwrap().len(), 16);
    assert_mentions(&folder.ok("inspect m.osc").out, &["crf", "B-LOC", "c2 1"]);
    assert!(folder.ok("inspect m.osc --csv").column("from").contains(&"exact=Oslo"));
}

#[test]
fn entities_count_only_when_whole() {
    let folder = fitted();
    // Of 3 predicted entities and 4 true ones, only Oslo is in both. 5 of the 7 labels agree.
    folder.write("test.txt", "Ada B-PER\nKing B-PER\nsaw O\nOslo B-LOC\n\n007 O\nsaw O\nRome B-ORG\n");
    let metrics = folder.json("evaluate m.osc test.txt");
    for (name, expected) in [("accuracy", 5.0 / 7.0), ("precision", 1.0 / 3.0), ("recall", 0.25), ("f1", 2.0 / 7.0)] {
        assert_near(metrics[name].clone(), expected, 1e-12);
    }
    assert_mentions(&folder.ok("evaluate m.osc test.txt").out, &["0.71429", "0.2857"]);
}

#[test]
fn tokens_are_tagged_with_or_without_labels() {
    let folder = fitted();
    folder.write("words.txt", "007\nsaw\nRome\n\nAda\nKing\n");
    let tagged = folder.ok("predict m.osc words.txt");
    assert_eq!(tagged.column("word"), ["007", "saw", "Rome", "Ada", "King"]);
    assert_eq!(tagged.column("sequence"), ["1", "1", "1", "2", "2"]);
    assert_eq!(tagged.column("prediction"), ["O", "O", "B-LOC", "B-PER", "I-PER"]);
    assert!(tagged.numbers("probability_B-LOC")[2] > 0.5);
    let tagged = folder.ok("predict m.osc train.txt");
    assert_eq!(tagged.column("prediction"), tagged.column("label"));
    folder.assert_refused("evaluate m.osc words.txt", &["words.txt, line 1", "label"]);
}

#[test]
fn attribute_files_keep_their_values() {
    let folder = Folder::with("train.txt", &"up\tx:2\n\ndown\tx:-2\n\n".repeat(5));
    let fit = folder.json("fit train.txt --loss crf -o m.osc --test train.txt");
    assert_eq!((&fit["test"]["accuracy"], &fit["test"]["f1"]), (&json!(1.0), &json!(null)));
    folder.write("new.txt", "x:-1\n\n\tx:3\n");
    assert_eq!(folder.ok("predict m.osc new.txt").column("prediction"), ["down", "up"]);
}

#[test]
fn idle_flags_and_empty_files_are_refused() {
    let folder = fitted();
    for flag in ["--alpha 1", "--C 1", "--target y", "--no-header", "--report r.html", "--seed 1", "--solver sgd"] {
        let name = flag.split(' ').next().unwrap();
        folder.assert_refused(&format!("fit train.txt --loss crf -o x.osc {flag}"), &[name, "no effect"]);
    }
    for flag in ["--c1 1", "--c2 2", "--all-possible-states", "--format conll"] {
        folder.assert_refused(&format!("fit cancer.csv --target diagnosis -o x.osc {flag}"), &["without --loss crf"]);
    }
    folder.assert_refused("fit train.txt --loss crf -o x.osc --c2 -1", &["--c2"]);
    folder.assert_refused("predict m.osc train.txt --keep word", &["--keep"]);
    folder.assert_refused("predict m.osc train.txt --format crfsuite", &["--format conll"]);
    folder.assert_refused("compare train.txt --loss crf", &["osculate fit"]);
    folder.write("empty.txt", "\n-DOCSTART- O\n");
    folder.assert_refused("fit empty.txt --loss crf -o x.osc", &["empty.txt", "no tokens"]);
    folder.assert_refused("predict m.osc empty.txt", &["no tokens"]);
}
