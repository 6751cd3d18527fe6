use serde_json::json;

use crate::support::{Folder, assert_mentions, assert_near, spread, table};

/// The figures are those of scikit-learn's `StandardScaler` and `LogisticRegression(C=1, tol=1e-13)`.
#[test]
fn the_example_matches_scikit_learn() {
    let folder = Folder::new();
    let fit = folder.json("fit cancer.csv --target Diagnosis --C 1 --test cancer.csv -o m");
    assert_eq!([&fit["status"], &fit["loss"]], ["converged", "logistic"]);
    assert_eq!((&fit["rows"], &fit["certified"]), (&json!(569), &json!(true)));
    assert_eq!(fit["newton_steps"], fit["history"].as_array().unwrap().len());
    assert_near(fit["alpha"].clone(), 1.0 / 569.0, 1e-15);
    let test = &fit["test"];
    for (name, expected) in
        [("accuracy", 0.987697715), ("log_loss", 0.053391858), ("auc", 0.997449923), ("brier", 0.012799674)]
    {
        assert_near(test[name].clone(), expected, 1e-8);
    }
    assert_near(test["null"]["accuracy"].clone(), 357.0 / 569.0, 1e-12);
    assert_eq!(test["confusion_matrix"], json!([[355, 2], [5, 207]]));
    assert_eq!(&folder.json("evaluate m cancer.csv"), test);

    assert_near(folder.json("inspect m")["terms"][0]["estimate"].clone(), 0.10312343, 1e-7);
    let predicted = folder.ok("predict m cancer.csv");
    assert!(predicted.out.starts_with("prediction,probability_benign,probability_malignant\nmalignant,"));
    assert_near(predicted.numbers("probability_malignant")[19], 0.0738719615, 1e-8);
}

#[test]
fn the_summary_goes_to_standard_output_and_notes_to_standard_error() {
    let folder = Folder::new();
    let outcome = folder.ok("fit cancer.csv --target diagnosis --holdout 0.2 -o m");
    assert_mentions(&outcome.out, &["logistic", "456", "converged", "passes", "113 test rows", "accuracy"]);
    assert_eq!(outcome.err, "note: using the logistic loss, as the target has two values (--loss overrides it)\n");
    assert_eq!(folder.ok("fit cancer.csv --target diagnosis -o m --quiet").err, "");
    assert_mentions(&folder.ok("fit cancer.csv --target diagnosis -o m --verbose").err, &["step 1: alpha"]);
}

#[test]
fn the_loss_is_guessed_only_where_that_is_safe() {
    let row = |row: usize| {
        let (x, word) = (spread(row, 0), ["red", "green", "blue"][row % 3]);
        format!("{x},{},{word},{},{},{},{}", 1 + row % 2, row % 5, spread(row, 1) + 1.0, row * 7 % 41, row % 3 * 950)
    };
    let folder = Folder::with("d.csv", &table("x,two,word,few,real,many,money", 120, row));
    for (flags, loss) in [
        ("two", "logistic"),
        ("word", "softmax"),
        ("real", "squared"),
        ("many", "squared"),
        ("few --exposure two", "poisson"),
        ("word --positive red", "logistic"),
    ] {
        assert_eq!(folder.json(&format!("fit d.csv -o m --alpha 0.1 --target {flags}"))["loss"], loss, "{flags}");
    }
    folder.assert_refused("fit d.csv -o m --target few", &["--loss softmax", "--loss poisson", "--loss squared"]);
    folder.assert_refused("fit d.csv -o m --target real --exposure two", &["--loss tweedie", "--loss gamma"]);
    folder.assert_refused("fit d.csv -o m --target money --exposure two", &["--loss tweedie"]);
}

/// With one factor, each level's rate is its claims over its years, and the variance of a log rate is 1 / claims.
#[test]
fn claim_frequencies_are_the_observed_rates() {
    let folder = Folder::with("d.csv", "region,years,claims\nA,1,1\nA,3,1\nB,2,3\nB,2,5\nB,1,\n");
    let outcome = folder.ok("fit d.csv --target claims --exposure years --alpha 0 --reference region=B -o m");
    assert_mentions(&outcome.err, &["dropped 1 row with no target", "poisson"]);
    let model = folder.json("inspect m");
    assert_eq!([&model["link"], &model["terms"][0]["level"], &model["terms"][1]["level"]], ["log", "A", "B"]);
    assert_near(model["intercept"].clone(), 2f64.ln(), 1e-9);
    assert_near(model["terms"][0]["exp_estimate"].clone(), 0.25, 1e-9);
    assert_near(model["terms"][0]["std_error"].clone(), (1.0 / 2.0 + 1.0 / 8.0f64).sqrt(), 1e-7);
    assert_eq!((&model["terms"][1]["estimate"], &model["terms"][1]["std_error"]), (&json!(0.0), &json!(null)));
    assert_near(folder.ok("predict m d.csv").numbers("prediction")[1], 1.5, 1e-9);
}

#[test]
fn held_out_rows_are_stratified_seeded_and_never_trained_on() {
    // Each row has a level of its own, so the model shows which rows it saw.
    let label = |row: usize| {
        if row == 0 {
            "lone"
        } else if row <= 20 {
            "rare"
        } else {
            "common"
        }
    };
    let folder = Folder::with("d.csv", &table("id,y", 101, |row| format!("r{row},{}", label(row))));
    let trained = |seed: u32| {
        let fit =
            folder.json(&format!("fit d.csv --target y --categorical id --alpha 1 --holdout 0.6 --seed {seed} -o m"));
        let count = |class: usize| {
            fit["test"]["confusion_matrix"][class]
                .as_array()
                .unwrap()
                .iter()
                .flat_map(|cell| cell.as_u64())
                .sum::<u64>()
        };
        assert_eq!([0, 1, 2].map(count), [48, 0, 12]);
        let levels: Vec<String> = folder.ok("inspect m --csv").column("level").into_iter().map(String::from).collect();
        assert_eq!(levels.len(), 3 * 41);
        levels
    };
    assert_eq!(trained(1), trained(1));
    assert_ne!(trained(1), trained(2));
}

#[test]
fn a_kernel_and_a_neuron_fit_what_a_line_cannot() {
    let row = |row: usize| {
        format!("{},{},{}", spread(row, 0), (3.0 * spread(row, 0)).cos(), (2.0 * spread(row, 0) - 0.5).max(0.0))
    };
    let folder = Folder::with("d.csv", &table("x,wave,hinge", 300, row));
    let kernel =
        folder.json("fit d.csv --target wave --ignore hinge --kernel gaussian --n-centers 30 --holdout 0.2 -o m");
    assert_near(kernel["test"]["rmse"].clone(), 0.0, 0.01);
    assert_eq!(folder.json("inspect m")["kernel"], "rbf");
    folder.assert_refused("inspect m --csv", &["kernel"]);

    folder.write("centres.csv", "x\n-1\n0\n1\n");
    folder.ok("fit d.csv --target wave --ignore hinge --kernel rbf --centers centres.csv --alpha 1e-3 -o m");
    assert_eq!(folder.json("inspect m")["n_centers"], 3);

    assert_eq!(folder.json("fit d.csv --target hinge --ignore wave --activation relu -o m")["alpha"], 0.0);
    let neuron = folder.json("inspect m");
    assert_near(neuron["terms"][0]["estimate"].clone(), 2.0, 1e-6);
    assert_near(neuron["intercept"].clone(), -0.5, 1e-6);
}

#[test]
fn flags_reach_the_settings() {
    let folder =
        Folder::with("d.csv", &table("a,b,y", 60, |row| format!("{},k{},{}", row % 3, row % 4, spread(row, 0) + 1.0)));
    folder.ok("fit d.csv --target y -o m --loss tweedie --power 1.2 --alpha 0.01 --l1-ratio 0.5 --no-standardize \
               --no-intercept --tol 1e-6 --max-iter 77 --random-state 9 --n-jobs 1 --missing error --categorical a \
               --cross a:b --hash-bits 6");
    let settings = &folder.json("inspect m")["settings"];
    let own = json!({"loss": "tweedie", "power": 1.2, "alpha": 0.01, "l1_ratio": 0.5, "standardize": false});
    let shared = json!({"fit_intercept": false, "tol": 1e-6, "max_iter": 77, "seed": 9, "threads": 1,
                        "missing": "error", "crosses": [["a", "b"]], "hash_bits": 6});
    for (actual, expected) in [(settings, own), (&settings["options"], shared)] {
        expected.as_object().unwrap().iter().for_each(|(name, value)| assert_eq!(&actual[name], value, "{name}"));
    }
}

/// With a constant feature, the probability of a class is its share of the weight.
#[test]
fn weights_of_rows_and_classes_multiply() {
    let folder = Folder::with("d.csv", "x,w,y\n1,3,true\n1,1,false\n1,1,false\n");
    folder.ok("fit d.csv --target y --weight w --class-weight False=3,1=1 --positive false --alpha 1 -o m");
    assert_near(folder.ok("predict m d.csv").numbers("probability_false")[0], 6.0 / 9.0, 1e-9);
    assert_near(folder.json("evaluate m d.csv")["accuracy"].clone(), 2.0 / 5.0, 1e-12);
    folder.write("unweighted.csv", "x,y\n1,true\n1,false\n1,false\n");
    assert_near(folder.json("evaluate m unweighted.csv")["accuracy"].clone(), 2.0 / 3.0, 1e-12);
}

#[test]
fn a_target_of_true_and_false_keeps_those_labels() {
    let folder = Folder::with("d.csv", "x,y,z\n0,NA,\n-2,FALSE,0\n-1,false,0\n1,True,1\n2,true,1\n3,true,1\n");
    let fit = folder.json("fit d.csv --target Y --ignore z --alpha 0.01 --test d.csv -o m");
    assert_eq!((&fit["classes"], &fit["test"]["accuracy"]), (&json!([false, true]), &json!(1.0)));
    let predicted = folder.ok("predict m d.csv");
    assert!(predicted.out.starts_with("prediction,probability_false,probability_true\n"));
    assert_eq!(predicted.column("prediction")[1..], ["false", "false", "true", "true", "true"]);
    assert_eq!(folder.json("evaluate m d.csv --target z")["accuracy"], 1.0);

    assert_eq!(folder.json("fit d.csv --target z --ignore y --alpha 1 -o m")["classes"], json!([0, 1]));
    // As a number, it is the share of true.
    folder.ok("fit d.csv --target y --ignore z --loss squared --alpha 1e12 -o m");
    assert_near(folder.json("inspect m")["intercept"].clone(), 0.6, 1e-9);

    let input = std::fs::File::open(folder.path("d.csv")).unwrap();
    assert!(folder.command("fit - --target y --alpha 1 -o m").stdin(input).output().unwrap().status.success());
    assert_eq!(folder.json("inspect m")["classes"], json!([false, true]));
}

#[test]
fn a_warm_start_from_the_optimum_has_nothing_left_to_do() {
    let (folder, fit) = (Folder::new(), "fit cancer.csv --target diagnosis --alpha 1e-4 -o new");
    let cold = folder.json(&fit.replace("new", "m"));
    let warm = folder.json(&format!("{fit} --warm-start m"));
    assert!(cold["newton_steps"].as_u64() > Some(2) && warm["newton_steps"].as_u64() <= Some(1), "{cold} {warm}");
    assert_near(warm["objective"].clone(), cold["objective"].as_f64().unwrap(), 1e-12);
    folder.assert_refused(&format!("{fit} --warm-start m --kernel rbf"), &["--warm-start has no effect"]);
    folder.assert_refused("fit cancer.csv --target diagnosis -o new --warm-start m", &["--warm-start", "--alpha"]);
    folder.assert_refused(&format!("{fit} --warm-start cancer.csv"), &["cancer.csv", "not an Osculate model"]);
}

/// The mean of y - offset is 2.
#[test]
fn an_offset_is_not_a_feature_and_is_read_again_to_predict() {
    let folder = Folder::with("d.csv", "x,base,y\n1,10,11\n1,20,23\n");
    folder.ok("fit d.csv --target y --offset base --loss squared --alpha 1 -o m");
    assert_eq!(folder.ok("inspect m --csv").column("column"), ["x"]);
    folder.write("new.csv", "base,x\n100,1\n");
    assert_near(folder.ok("predict m new.csv").numbers("prediction")[0], 102.0, 1e-9);
}

#[test]
fn flags_say_how_to_read_a_file() {
    // y = 2x, and the points mark thousands.
    let folder = Folder::new();
    folder.write("d.txt", b"gr\xf6\xdfe!y\n1.000!2.000\n2.000!4.000\n4.000!8.000\n");
    let flags = "--delimiter ! --decimal , --encoding windows-1252";
    folder.ok(&format!("fit d.txt --target y --loss squared --alpha 0 -o m {flags}"));
    assert_eq!(folder.ok("inspect m --csv").column("column"), ["größe"]);
    assert_near(folder.ok(&format!("predict m d.txt {flags}")).numbers("prediction")[2], 8000.0, 1e-6);

    folder.write("bare.csv", "a,yes\nb,no\na,yes\n");
    assert_eq!(folder.json("fit bare.csv --no-header --target 2 --alpha 1 -o m")["rows"], 3);
}

#[test]
fn threads_follow_omp_num_threads() {
    let folder = Folder::new();
    let mut fit = folder.command("fit cancer.csv --target diagnosis --alpha 1 -o m");
    assert!(fit.env("OMP_NUM_THREADS", "3").output().unwrap().status.success());
    assert_eq!(folder.json("inspect m")["settings"]["options"]["threads"], 3);
}

#[test]
fn a_fit_that_does_not_converge_is_saved_and_exits_3() {
    let folder = Folder::new();
    let outcome = folder.run("fit cancer.csv --target diagnosis --alpha 1e-9 --max-iter 1 -o m");
    assert_eq!(outcome.status, 3);
    assert_mentions(&outcome.err, &["warning:", "--max-iter"]);
    assert_eq!(folder.ok("predict m cancer.csv").out.lines().count(), 570);
}
