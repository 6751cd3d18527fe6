//! The statistician's flags, against closed forms.

use serde_json::{Value, json};

use crate::support::{Folder, assert_mentions, assert_near, spread, table};

fn term(about: &Value, level: &str) -> Value {
    about["terms"].as_array().unwrap().iter().find(|term| term["level"] == level).unwrap().clone()
}

#[test]
fn successes_and_shares_give_the_pooled_share() {
    let folder = Folder::with("counts.csv", "arm,n,y\na,10,1\na,30,9\nb,5,5\nb,15,10\n");
    folder.write("shares.csv", "arm,n,y\na,10,0.1\na,30,0.3\nb,5,1\nb,20,0.6875\n");
    for file in ["counts.csv", "shares.csv"] {
        folder.ok(&format!("fit {file} --target y --trials n --alpha 0 -o m.osc"));
        let shares = folder.ok(&format!("predict m.osc {file}")).numbers("prediction");
        assert_near(shares[0], 0.25, 1e-9);
        assert_near(shares[3], 0.75, 1e-9);
        assert!(folder.json(&format!("evaluate m.osc {file}"))["mae"].as_f64().unwrap() < 0.15);
    }
    folder.write("bad.csv", "arm,n,y\na,10,3\nb,5,6\n");
    folder.assert_refused("fit bad.csv --target y --trials n -o m.osc", &["line 3", "6 successes, out of 5"]);
}

#[test]
fn each_group_gets_its_quantile_and_its_mean_count() {
    let rows = table("arm,y", 42, |row| format!("{},{}", ["a", "b"][row % 2], (row / 2).pow(2) * (1 + row % 2)));
    let folder = Folder::with("a.csv", &rows);
    let fit = folder.json("fit a.csv --target y --loss quantile --quantile 0.9 --alpha 0 -o m.osc");
    assert_eq!(fit["certified"], true);
    assert_near(folder.ok("predict m.osc a.csv").numbers("prediction")[1], 2.0 * 18.0 * 18.0, 1e-5);
    let fit = folder.json("fit a.csv --target y --loss negative_binomial --alpha 0 -o m.osc");
    assert!((0.3..1.5).contains(&fit["theta"].as_f64().unwrap()));
    assert_near(folder.ok("predict m.osc a.csv").numbers("prediction")[0], 2870.0 / 21.0, 1e-5);
    folder.assert_refused("fit a.csv --target y --loss poisson --theta 2 -o m.osc", &["--theta has no effect"]);
}

#[test]
fn thresholds_are_the_logits_of_the_cumulative_shares() {
    let grades = ["low", "mid", "mid", "high"];
    let folder = Folder::with("a.csv", &table("x,y", 40, |row| format!("{},{}", row / 20, grades[row % 4])));
    let fit = folder.json("fit a.csv --target y --order low,mid,high --alpha 0 -o m.osc");
    assert_eq!(fit["classes"], json!(["low", "mid", "high"]));
    assert_near(fit["thresholds"][1].clone(), 3f64.ln(), 1e-9);
    assert_eq!(folder.ok("predict m.osc a.csv").column("prediction")[0], "mid");
    assert_mentions(&folder.ok("inspect m.osc").out, &["low < mid < high", "low|mid"]);
    folder.assert_refused("fit a.csv --target y --loss ordinal --alpha 1 -o m.osc", &["--order"]);
}

#[test]
fn errors_and_intervals_of_two_groups() {
    let folder = Folder::with("a.csv", "arm,site,y\na,1,1\na,1,2\na,2,6\nb,3,4\nb,4,4\nb,4,10\n");
    let error = |flags: &str| {
        folder.ok(&format!("fit a.csv --target y --loss squared -o m.osc {flags}"));
        term(&folder.json("inspect m.osc"), "b")
    };
    // The residuals are -2, -1, 3 and -2, -2, 4.
    assert_near(
        error("--alpha 0 --cluster site")["std_error"].clone(),
        (26.0 / 9.0 * 4.0 / 3.0 * 1.25f64).sqrt(),
        1e-9,
    );
    assert_near(error("--alpha 0 --ignore site --errors HC3")["std_error"].clone(), 9.5f64.sqrt(), 1e-9);
    assert_near(error("--alpha 1e-9 --ignore site")["contrast"].clone(), 3.0, 1e-6);
    folder.assert_refused("predict m.osc a.csv --interval 0.95", &["--intervals"]);
    error("--alpha 0 --ignore site --intervals");
    let t = 2.776_445_105_197_8;
    assert_near(
        folder.ok("predict m.osc a.csv --interval 0.95").numbers("upper")[0],
        3.0 + t * (9.5f64 / 3.0).sqrt(),
        1e-8,
    );
    let new = folder.ok("predict m.osc a.csv --interval 0.95 --interval-kind prediction");
    assert_near(new.numbers("lower")[0], 3.0 - t * (9.5f64 * 4.0 / 3.0).sqrt(), 1e-8);
    folder.assert_refused("fit a.csv --target y --errors HC7 -o m.osc", &["HC7"]);
}

#[test]
fn a_holdout_keeps_groups_whole_and_takes_the_latest() {
    // Only the rows of the last fifth are 5 too high.
    let row = |row: usize| {
        let (x, day) = (spread(row, 0), row * 7 % 100);
        format!("{x},p{},{day},{}", row / 25, x + 5.0 * f64::from(day >= 80))
    };
    let folder = Folder::with("a.csv", &table("x,who,day,y", 100, row));
    let test =
        &folder.json("fit a.csv --target y --ignore who --holdout-last day --holdout 0.2 --alpha 0 -o m.osc")["test"];
    assert_eq!(test["rows"], 20);
    assert_near(test["rmse"].clone(), 5.0, 1e-9);
    let fit = folder.json("fit a.csv --target y --groups who --holdout 0.2 --alpha 1,0.1 -o m.osc");
    assert_eq!((&fit["test"]["rows"], &fit["path"]["alphas"]), (&json!(25), &json!([1.0, 0.1])));
    folder.write("new.csv", "x,day\n1,2\n");
    folder.ok("predict m.osc new.csv");
}

#[test]
fn several_targets_are_fitted_predicted_and_judged() {
    let row = |row: usize| format!("{},{},{}", spread(row, 0), 2.0 * spread(row, 0) + 1.0, -spread(row, 0));
    let folder = Folder::with("a.csv", &(table("x,u,v", 50, row) + "1,,3\n"));
    let fit = folder.json("fit a.csv --target u --target v --alpha 0 --holdout 0.2 -o m.osc");
    assert_near(fit["targets"]["v"]["test"]["rmse"].clone(), 0.0, 1e-9);
    let predicted = folder.ok("predict m.osc a.csv");
    assert_near(predicted.numbers("prediction_u")[50], 3.0, 1e-9);
    assert_near(predicted.numbers("prediction_v")[50], -1.0, 1e-9);
    assert_near(folder.json("evaluate m.osc a.csv")["targets"]["v"]["mae"].clone(), 4.0 / 51.0, 1e-9);
    assert_near(folder.json("evaluate m.osc a.csv --target u")["mae"].clone(), 0.0, 1e-9);
    assert_mentions(&folder.ok("inspect m.osc").out, &["u, v"]);
    folder.assert_refused("fit a.csv --target u --target u -o m.osc", &["both name"]);
}

#[test]
fn an_additive_model_has_tests_and_intervals() {
    let row = |row: usize| format!("{},{},{}", spread(row, 0), ["a", "b"][row % 2], row % 2 + row / 2 % 2);
    let folder = Folder::with("a.csv", &table("x,arm,y", 200, row));
    folder.ok("fit a.csv --additive --formula y~s(x)+arm --loss squared -o m.osc");
    let about = folder.json("inspect m.osc");
    // Each arm has 100 rows, which are half a unit from its mean.
    assert_near(about["estimates"][1]["std_error"].clone(), 0.5 * 0.02f64.sqrt(), 2e-3);
    assert_eq!((&about["tests"][0]["name"], &about["tests"][1]["name"]), (&json!("arm"), &json!("s(x)")));
    assert_mentions(&folder.ok("inspect m.osc").out, &["arm[b]", "p-value"]);
    let new = folder.ok("predict m.osc a.csv --interval 0.95 --interval-kind prediction");
    assert_near(new.numbers("upper")[0] - new.numbers("lower")[0], 2.0, 5e-2);
}
