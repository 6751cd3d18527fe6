use crate::support::Folder;

#[test]
fn bad_flags_are_named() {
    let folder = Folder::new();
    for (flags, piece) in [
        ("--alpha -1", "not negative"),
        ("--l1-ratio 2", "--l1-ratio must be between 0 and 1"),
        ("--C 0", "--C must be above 0"),
        ("--holdout 1", "below 1"),
        ("--holdout 0.0001", "no rows to test on"),
        ("--loss logistc", "logistic"),
        ("--power 1.2", "--power has no effect"),
        ("--gamma 0.1", "--gamma has no effect without --kernel"),
        ("--kernel rbf --degree 2", "--degree has no effect"),
        ("--kernel rbf --l1-ratio 1", "--l1-ratio has no effect"),
        ("--clip 3", "--clip is for amounts"),
        ("--activation relu --batch-size 9", "--batch-size has no effect"),
        ("--hash-bits 8", "--hash-bits has no effect"),
        ("--loss logistic --exposure mean_area", "--exposure needs"),
        ("--ignore diagnosis", "--target and --ignore"),
        ("--weight mean_aera", "did you mean 'mean_area'"),
        ("--positive malign", "did you mean 'malignant'"),
        ("--temp-dir nowhere", "nowhere"),
        ("--test nowhere.csv", "nowhere.csv"),
    ] {
        folder.assert_refused(&format!("fit cancer.csv --target diagnosis -o m {flags}"), &[piece]);
    }
    folder.assert_refused("fit cancer.csv -o m", &["--target"]);
    folder.assert_refused("fit cancer.csv --target diagnose -o m", &["cancer.csv", "did you mean 'diagnosis'"]);
    assert!(!folder.path("m").exists());
}

#[test]
fn bad_data_is_placed_and_harms_no_earlier_model() {
    let folder = Folder::with("m", "earlier");
    for (text, flags, pieces) in [
        ("x,y\n1,a\n2,b,3\n3,a\n", "", &["line 3", "3 fields"][..]),
        ("x,y\n1,\n\n2,a\ninf,b\n", "", &["line 5", "column 'x'", "infinite"]),
        ("x,y\n1,a\n,b\n", "--missing error", &["line 3", "column 'x'", "--missing fill"]),
        ("x,y\n1,NA\n2,1\n3,-1\n", "--loss poisson", &["line 4", "column 'y'", "-1"]),
        ("x,y\n1,a\n2,a\n", "", &["only one class"]),
        ("x,y\n1,\n2,\n", "", &["no rows have a target"]),
        ("x,y\n", "", &["d.csv", "no rows"]),
    ] {
        folder.write("d.csv", text);
        folder.assert_refused(&format!("fit d.csv --target y -o m {flags}"), pieces);
    }
    assert_eq!(folder.read("m"), b"earlier");
}

#[test]
fn outputs_are_checked_before_the_data_is_read() {
    let folder = Folder::with("bad.csv", "");
    for (flags, piece) in [
        ("-o bad.csv", "overwrite an input"),
        ("-o cancer.csv --test cancer.csv", "overwrite an input"),
        ("-o m --report bad.csv", "overwrite an input"),
        ("-o m --report ./m", "the same file"),
        ("-o nowhere/m", "does not exist"),
        ("-o -", "needs a file"),
    ] {
        folder.assert_refused(&format!("fit bad.csv --target y {flags}"), &[piece]);
    }
    folder.assert_refused("predict bad.csv cancer.csv -o bad.csv", &["overwrite an input"]);
}

#[test]
fn a_truncated_or_foreign_model_is_refused_by_name() {
    let folder = Folder::with("empty.osc", "");
    folder.ok("fit cancer.csv --target diagnosis --alpha 1 -o m");
    let whole = folder.read("m");
    folder.write("cut.osc", &whole[..whole.len() - 9]);
    for model in ["cut.osc", "empty.osc", "cancer.csv", "absent.osc"] {
        folder.assert_refused(&format!("inspect {model}"), &[model]);
        folder.assert_refused(&format!("predict {model} cancer.csv"), &[model]);
    }
}

#[test]
fn a_model_of_a_newer_format_is_refused_by_name() {
    let folder = Folder::new();
    folder.ok("fit cancer.csv --target diagnosis --alpha 1 -o m");
    let (mut bytes, version) = (folder.read("m"), br#"{\"format\":3"#);
    let at = bytes.windows(version.len()).position(|window| window == version).unwrap();
    bytes[at + version.len() - 1] = b'9';
    folder.write("newer.osc", bytes);
    for line in ["inspect newer.osc", "predict newer.osc cancer.csv", "evaluate newer.osc cancer.csv"] {
        folder.assert_refused(line, &["newer.osc", "format version 9", "upgrade"]);
    }
}

#[test]
fn a_damaged_parquet_file_never_shows_a_panic() {
    let (folder, whole) = (Folder::new(), include_bytes!("../../../osculate-io/tests/data/types.parquet"));
    for at in (4..whole.len()).step_by(whole.len() / 60) {
        let mut bytes = whole.to_vec();
        bytes[at] ^= 0xff;
        folder.write("d.parquet", bytes);
        let outcome = folder.run("fit d.parquet --target absent -o m");
        assert!(outcome.status == 2 && outcome.err.lines().count() == 1, "byte {at}: {}", outcome.err);
    }
}
