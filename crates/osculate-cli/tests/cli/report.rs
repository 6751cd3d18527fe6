use std::io::Write;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Folder, assert_mentions, spread, table};

const COLUMN: &str = "<script>alert(1)</script>";
const LABEL: &str = "</svg><img/src=x>&amp;";

/// Opens the report at a phone's width, and writes what the browser made of it into its own body.
const PROBE: &str = r#"<body><iframe src="r.html" width="360" height="700" style="border: 0"></iframe><script>
onload = () => {
  const page = frames[0].document, style = frames[0].getComputedStyle(page.body), root = page.documentElement;
  const light = colour => Number(colour.match(/\d+/)[0]) > 128;
  document.body.textContent = "RESULT" + JSON.stringify({
    overflows: root.scrollWidth > root.clientWidth,
    foreign: page.querySelectorAll("script, img, link, [src], [href]").length,
    lightPageAndText: [light(style.backgroundColor), light(style.color)],
    curves: [...page.querySelectorAll("path.line.s0")].filter(path => path.getBoundingClientRect().width > 20).length,
    text: [...page.body.innerText].map(letter => letter.codePointAt(0)),
  }) + "RESULT";
};
</script>"#;

fn hostile_folder() -> Folder {
    let row = |row: usize| {
        let (x, noise) = (spread(row, 0), spread(row, 1));
        format!("{x},{},{},{}", spread(row, 2), x + noise, if x + 2.0 * spread(row, 3) > 0.0 { LABEL } else { "no" })
    };
    Folder::with("d.csv", &table(&format!("{COLUMN},{},amount,y", "long".repeat(60)), 300, row))
}

#[test]
fn each_kind_of_model_gets_its_sections() {
    let folder = hostile_folder();
    for (flags, sections) in [
        ("y --holdout 0.2", &["Test metrics", "Alpha path", "ROC curve", "Calibration", "Coefficients"][..]),
        ("amount --kernel rbf --alpha 1e-3", &["Residuals", "Calibration"]),
        ("amount --activation softplus", &["Residuals", "Largest effects"]),
    ] {
        folder.ok(&format!("fit d.csv -o m --report r.html --target {flags}"));
        let page = String::from_utf8(folder.read("r.html")).unwrap();
        assert_mentions(&page, sections);
        assert_mentions(&page, &["Convergence", "Notes on the data"]);
        for unwanted in ["<script", "<img", "://", "NaN"] {
            assert!(!page.contains(unwanted), "{flags}: {unwanted}");
        }
    }
}

#[test]
fn a_browser_shows_the_page_on_a_phone_in_light_and_dark() {
    let is_installed = |name: &&str| Command::new(name).arg("--version").output().is_ok_and(|run| run.status.success());
    let Some(browser) = ["chromium", "chromium-browser", "google-chrome"].into_iter().find(is_installed) else {
        // The test harness would hide `eprintln!`.
        return writeln!(std::io::stderr(), "skipped the browser test: Chromium is not installed").unwrap();
    };
    let folder = hostile_folder();
    folder.ok("fit d.csv --target y --holdout 0.2 -o m --report r.html");
    folder.write("probe.html", PROBE);
    for (scheme, is_light) in [(0, false), (1, true)] {
        let output = Command::new(browser)
            .args(["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"])
            .args(["--allow-file-access-from-files", "--dump-dom"])
            .arg(format!("--blink-settings=preferredColorScheme={scheme}"))
            .arg(format!("--user-data-dir={}", folder.path("profile").display()))
            .arg(folder.path("probe.html"))
            .output()
            .unwrap();
        let dump = String::from_utf8(output.stdout).unwrap();
        let seen: Value =
            serde_json::from_str(dump.split("RESULT").nth(1).expect("the browser shows nothing")).unwrap();
        assert_eq!((&seen["overflows"], &seen["foreign"]), (&json!(false), &json!(0)));
        assert_eq!(seen["lightPageAndText"], json!([is_light, !is_light]));
        assert!(seen["curves"].as_u64() >= Some(3), "{}", seen["curves"]);
        let letters = seen["text"].as_array().unwrap().iter().filter_map(|code| char::from_u32(code.as_u64()? as u32));
        assert_mentions(&letters.collect::<String>(), &[COLUMN, LABEL]);
    }
}
