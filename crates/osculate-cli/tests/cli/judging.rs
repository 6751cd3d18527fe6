//! The flags that judge a model. tests/test_judging.py checks the figures against peers.

use crate::support::{Folder, assert_mentions, assert_near, spread, table};

fn policies() -> Folder {
    let row = |row: usize| {
        let (age, years, region) = (spread(row, 0), 1.05 + spread(row, 1), ["north", "south", "<b>"][row % 3]);
        let claims = (years * (age + (row % 3) as f64 / 2.0).exp() * (1.0 + spread(row, 2))).round();
        format!("{age},{region},2020-{:02}-{:02},{years},{claims}", 1 + row % 12, 1 + row % 28)
    };
    let folder = Folder::with("d.csv", &table("age,region,day,years,claims", 600, row));
    folder.ok("fit d.csv --target claims --exposure years --ignore day -o full.osc");
    folder.ok("fit d.csv --target claims --exposure years --ignore day,region -o small.osc");
    folder
}

#[test]
fn segments_may_be_columns_that_the_model_does_not_read() {
    let judged = policies().json("evaluate small.osc d.csv --by region --by day --by age");
    let names = |column: &str| -> Vec<&str> {
        judged["by"][column].as_array().unwrap().iter().map(|group| group["name"].as_str().unwrap()).collect()
    };
    assert_eq!(names("region"), ["<b>", "north", "south"]);
    assert!(names("day")[0].starts_with("2020-01-01 to 2020-0") && names("age").len() == 10);
    // The rates of the regions are as 1, 1.65 and 2.72, of which this model knows nothing.
    assert_near(judged["by"]["region"][1]["ratio"].clone(), 3.0 / 5.37, 0.06);
}

#[test]
fn two_models_differ_by_the_difference_of_their_deviances() {
    let folder = policies();
    let judged = folder.json("evaluate full.osc d.csv --against small.osc");
    let [full, small] =
        [&judged, &folder.json("evaluate small.osc d.csv")].map(|all| all["deviance"].as_f64().unwrap());
    assert_near(judged["against"]["difference"].clone(), full - small, 1e-12);
    let text = folder.ok("evaluate small.osc d.csv --against full.osc --by region --report r.html").out;
    assert_mentions(&text, &["decile", "double lift", "This model is worse than full.osc"]);
    let page = String::from_utf8(folder.read("r.html")).unwrap();
    assert_mentions(&page, &["Double lift", "by region", "&lt;b&gt;", "predicted rate", "Coefficients"]);
    assert!(!page.contains("<b>") && !page.contains("Convergence"));
}

#[test]
fn a_comparison_keeps_the_rows_of_many_batches_in_step() {
    let row = |row: usize| format!("{},{},{}", spread(row, 0), spread(row, 1), spread(row, 0) + spread(row, 1) / 2.0);
    let folder = Folder::with("d.csv", &table("x,z,y", 40_000, row));
    ["x", "z"]
        .iter()
        .for_each(|name| _ = folder.ok(&format!("fit d.csv --target y --ignore {name} --alpha 0 -o no_{name}")));
    let judged = folder.json("evaluate no_z d.csv --against no_x --by z --memory-limit 40MB");
    // Both columns have a variance of a third.
    assert_near(judged["against"]["difference"].clone(), 0.25 / 3.0 - 1.0 / 3.0, 1e-3);
    assert_near(judged["by"]["z"][0]["rows"].clone(), 4000.0, 40.0);
}

#[test]
fn a_threshold_is_saved_and_can_be_overridden() {
    let folder = Folder::new();
    let fitted = folder.json("fit cancer.csv --target diagnosis --alpha 1 --threshold 0.3 --test cancer.csv -o m");
    assert_near(fitted["test"]["threshold"].clone(), 0.3, 0.0);
    let positive = fitted["classes"][1].as_str().unwrap();
    for (flag, threshold) in [("", 0.3), ("--threshold 0.5", 0.5), ("--threshold 0.8", 0.8)] {
        let predicted = folder.ok(&format!("predict m cancer.csv {flag}"));
        let shares = predicted.numbers(&format!("probability_{positive}"));
        let flagged: Vec<bool> = predicted.column("prediction").iter().map(|label| *label == positive).collect();
        assert_eq!(flagged, shares.iter().map(|&share| share > threshold).collect::<Vec<_>>());
        let judged = folder.json(&format!("evaluate m cancer.csv {flag}"));
        let cut = judged["cuts"].as_array().unwrap().iter().find(|cut| cut["threshold"] == threshold).unwrap();
        assert_near(cut["flagged"].clone(), flagged.iter().filter(|&&is| is).count() as f64 / 569.0, 1e-12);
        assert_near(cut["recall"].clone(), judged["recall"].as_f64().unwrap(), 1e-12);
    }
}

#[test]
fn what_cannot_be_judged_is_refused() {
    let folder = policies();
    folder.ok("fit d.csv --target region --ignore day -o classes.osc");
    folder.ok("fit d.csv --target age --ignore day -o signed.osc");
    for (line, pieces) in [
        ("evaluate full.osc d.csv --by regoin", &["did you mean 'region'"][..]),
        ("evaluate full.osc d.csv --threshold 0.2", &["--threshold", "two classes"]),
        ("fit d.csv --target region --threshold 0.2 -o m", &["--threshold", "two classes"]),
        ("evaluate full.osc d.csv --against classes.osc", &["--against", "the classes '<b>'"]),
        ("evaluate full.osc - --against small.osc", &["twice"]),
        ("evaluate full.osc d.csv --report d.csv", &["d.csv"]),
    ] {
        folder.assert_refused(line, pieces);
    }
}

#[test]
fn the_convergence_plot_shows_the_search_for_alpha() {
    let folder = Folder::new();
    let fitted = folder.json("fit cancer.csv --target diagnosis -o m --report r.html");
    assert!(fitted["path"]["steps"].as_array().unwrap().len() >= fitted["path"]["alphas"].as_array().unwrap().len());
    assert_mentions(&String::from_utf8(folder.read("r.html")).unwrap(), &["choosing alpha", "What each cut would do"]);
}

#[test]
fn a_report_that_cannot_be_written_leaves_the_model() {
    let folder = Folder::new();
    // A name that is too long passes the checks that come before the fit.
    let outcome = folder.run(&format!("fit cancer.csv --target diagnosis -o m --report {}", "r".repeat(300)));
    assert_ne!(outcome.status, 0);
    assert_mentions(&outcome.err, &["the model was saved"]);
    folder.ok("inspect m");
}

#[test]
fn a_column_of_predictions_is_compared_as_its_model_is() {
    let folder = policies();
    folder.ok("predict small.osc d.csv --keep age,region,years,claims -o both.csv");
    let [of_column, of_model] = ["both.csv --against-column prediction", "d.csv --against small.osc"]
        .map(|rest| folder.json(&format!("evaluate full.osc {rest}"))["against"].clone());
    assert_near(of_column["upper"].clone(), of_model["upper"].as_f64().unwrap(), 1e-9);
    folder.assert_refused("evaluate full.osc both.csv --against-column boosted", &["boosted"]);
}

#[test]
fn the_stability_index_sees_rows_move() {
    let folder = Folder::with("d.csv", &table("x,y", 1000, |row| format!("{row},{row}")));
    folder.write("later.csv", table("x", 1000, |row| (row / 2 + row % 2 * row / 2).to_string()));
    folder.ok("fit d.csv --target y --alpha 0 -o m");
    assert_near(folder.json("stability m d.csv d.csv")["psi"].clone(), 0.0, 0.0);
    // Half of the later rows lie evenly over the lower five tenths, and the others over all.
    assert_near(folder.json("stability m d.csv later.csv")["psi"].clone(), 0.25 * 3f64.ln(), 0.01);
}
