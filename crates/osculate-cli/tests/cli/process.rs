use std::process::Stdio;

use crate::support::{Folder, assert_mentions};

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let folder = Folder::new();
    folder.ok("fit cancer.csv --target diagnosis --alpha 1 -o m");
    for line in ["predict m cancer.csv", "evaluate m cancer.csv", "inspect m", "inspect m --csv", "completions zsh"] {
        let (_, closed) = std::io::pipe().unwrap();
        let output = folder.command(line).stdout(closed).stderr(Stdio::piped()).output().unwrap();
        assert_eq!(
            (output.status.code(), String::from_utf8(output.stderr).unwrap()),
            (Some(0), String::new()),
            "{line}"
        );
    }
}

#[test]
fn help_has_examples_and_completions_have_the_flags() {
    let folder = Folder::new();
    for command in ["", "fit", "predict", "evaluate", "inspect", "compare", "completions"] {
        assert_mentions(&folder.ok(&format!("{command} --help")).out, &["Usage: osculate", "Examples:"]);
    }
    assert_mentions(&folder.ok("completions bash").out, &["--holdout", "tweedie"]);
    assert_eq!(folder.ok("--version").out.trim(), format!("osculate {}", osculate::VERSION));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_a_system_fault() {
    let outcome = Folder::new().run("fit cancer.csv --target diagnosis --alpha 1 -o /dev/full");
    assert_eq!(outcome.status, 1, "{}", outcome.err);
}

#[cfg(unix)]
#[test]
fn ctrl_c_ends_a_blocked_read_and_harms_no_earlier_model() {
    use std::io::Write;

    let folder = Folder::with("m", "earlier");
    let mut child =
        folder.command("fit - --target y -o m").stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    // This is more than a pipe holds, so the program is reading by the time it returns. The pipe then stays open.
    let mut input = child.stdin.take().unwrap();
    input.write_all(crate::support::table("x,y", 400_000, |row| format!("{row},{}", row % 2)).as_bytes()).unwrap();
    std::process::Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(folder.read("m"), b"earlier");
    assert_eq!(std::fs::read_dir(folder.path(".")).unwrap().count(), 2);
}
