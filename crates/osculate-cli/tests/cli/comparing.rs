use crate::support::{Folder, assert_mentions, assert_near, spread, table};

const MODEL: &str = "d.csv --target y --alpha 1e-3";

fn folder() -> Folder {
    let row = |row: usize| {
        let (a, b) = (spread(row, 0), spread(row, 1));
        let amount = a - 2.0 * b + spread(row, 2);
        format!("{a},{},{},{amount}", a + 0.2 * b, if amount > 0.0 { "yes" } else { "no" })
    };
    let folder = Folder::with("d.csv", &table("a,b,y,amount", 300, row));
    folder.write("t.csv", table("a,b,y,amount", 100, |index| row(index + 300)));
    folder
}

#[test]
fn a_race_ends_at_the_model_that_fit_finds() {
    let folder = folder();
    for flags in ["--ignore amount", "--ignore amount --kernel rbf --n-centers 20 --tol 1e-8"] {
        let fit = folder.json(&format!("fit {MODEL} {flags} --test t.csv -o m.osc"));
        let race = folder.json(&format!("compare {MODEL} {flags} --test t.csv --solvers newton,gd --max-passes 25"));
        assert_near(race["objective"].clone(), fit["objective"].as_f64().unwrap(), 1e-8);
        let (newton, descent) = (&race["solvers"][0], &race["solvers"][1]);
        assert_near(newton["test_error"].clone(), 1.0 - fit["test"]["accuracy"].as_f64().unwrap(), 1e-12);
        assert!(newton["status"] == "converged" && newton["passes_to"]["1e-6"].as_f64().unwrap() <= 25.0);
        assert!(descent["status"] == "max_iter" && descent["passes"] == 25.0, "{descent}");
        assert!(descent["seconds_to"]["1e-6"].is_null());
    }
}

#[test]
fn the_table_has_every_solver_that_takes_the_penalty() {
    let out = folder().ok("compare d.csv --target amount --ignore y --alpha 1e-2 --l1-ratio 1 --holdout 0.2").out;
    let rows = out.split("\n\n").nth(1).unwrap().lines().skip(1);
    let solvers: Vec<&str> = rows.map(|row| row.split(' ').next().unwrap()).collect();
    assert_eq!(solvers, ["newton", "gd", "nesterov", "saga", "svrg", "katyusha", "newton-path"]);
    assert_mentions(&out, &["to 1e-2", "to 1e-4", "to 1e-6", "final excess", "test error", "(deviance)"]);
}

#[test]
fn the_page_plots_each_solver_four_ways() {
    let folder = folder();
    folder.ok(&format!("compare {MODEL} --test t.csv --solvers newton,saga,saga --max-seconds 5 --report r.html"));
    let page = String::from_utf8(folder.read("r.html")).unwrap();
    assert_mentions(&page, &["Excess against passes", "Test error against seconds", "quickest to an excess of 1e-6"]);
    assert_eq!(["s0", "s1", "s2"].map(|colour| page.matches(&format!("\"line {colour}\"")).count()), [4, 4, 0]);
}

#[test]
fn what_a_race_cannot_use_is_refused() {
    let folder = folder();
    folder.write("bad.csv", "a,b,y,amount\n1,2,yes,3\n1,inf,no,3\n");
    for (flags, pieces) in [
        ("--solvers newton,adam", &["adam", "katyusha"][..]),
        ("--solvers sag --l1-ratio 0.5", &["--l1-ratio", "'sag'"]),
        ("--solver saga", &["--solvers"]),
        ("--max-iter 5", &["--max-passes"]),
        ("--max-passes 0", &["above 0"]),
        ("--activation relu", &["--activation"]),
        ("--report d.csv", &["d.csv"]),
        ("--test bad.csv", &["bad.csv", "line 3"]),
    ] {
        folder.assert_refused(&format!("compare {MODEL} {flags}"), pieces);
    }
    folder.assert_refused("compare d.csv --target y --alpha 0", &["separable"]);
}
