use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// A folder to run commands in. It starts with `cancer.csv`.
pub struct Folder(TempDir);

pub struct Outcome {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Folder {
    pub fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("cancer.csv", include_str!("../../../../examples/breast_cancer.csv"));
        folder
    }

    pub fn with(name: &str, text: &str) -> Self {
        let folder = Self::new();
        folder.write(name, text);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_osculate"));
        command.args(line.split_whitespace()).current_dir(self.0.path());
        command
    }

    pub fn run(&self, line: &str) -> Outcome {
        let output = self.command(line).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Outcome { status: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> Outcome {
        let outcome = self.run(line);
        assert_eq!(outcome.status, 0, "{line}: {}", outcome.err);
        outcome
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{line} --json")).out).unwrap()
    }

    #[track_caller]
    pub fn assert_refused(&self, line: &str, pieces: &[&str]) {
        let outcome = self.run(line);
        assert_eq!((outcome.status, outcome.out.as_str()), (2, ""), "{line}: {}", outcome.err);
        assert_mentions(&outcome.err, pieces);
    }
}

impl Outcome {
    /// A column of CSV output that has no quotes.
    pub fn column(&self, name: &str) -> Vec<&str> {
        let at = self.out.lines().next().unwrap().split(',').position(|title| title == name).unwrap();
        self.out.lines().skip(1).map(|line| line.split(',').nth(at).unwrap()).collect()
    }

    pub fn numbers(&self, name: &str) -> Vec<f64> {
        self.column(name).iter().map(|cell| cell.parse().unwrap()).collect()
    }
}

pub fn table(header: &str, rows: usize, row: impl Fn(usize) -> String) -> String {
    format!("{header}\n") + &(0..rows).map(|index| row(index) + "\n").collect::<String>()
}

/// Evenly spread over -1 to 1, and unrelated from one column to the next.
pub fn spread(row: usize, column: usize) -> f64 {
    let step = [2.0f64, 3.0, 5.0, 7.0][column].sqrt();
    ((row as f64 * step).fract() * 2000.0).round() / 1000.0 - 1.0
}

#[track_caller]
pub fn assert_mentions(text: &str, pieces: &[&str]) {
    for piece in pieces {
        assert!(text.contains(piece), "{piece:?} is not in {text:?}");
    }
}

#[track_caller]
pub fn assert_near(actual: impl Into<Value>, expected: f64, tolerance: f64) {
    let actual = actual.into();
    assert!(actual.as_f64().is_some_and(|actual| (actual - expected).abs() <= tolerance), "{actual} is not {expected}");
}
