//! Nothing in the snapshot of the command line goes away.

use crate::support::Folder;

const SNAPSHOT: &str = include_str!("../../../../tests/surface/command-line.txt");

/// Each title in brackets, with the lines under it.
fn sections() -> Vec<(&'static str, Vec<&'static str>)> {
    let mut sections = Vec::new();
    for line in SNAPSHOT.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match line.strip_prefix('[') {
            Some(title) => sections.push((title.trim_end_matches(']'), Vec::new())),
            None => sections.last_mut().unwrap().1.push(line),
        }
    }
    sections
}

/// Every spelling of a flag with every value.
fn uses(line: &str) -> impl Iterator<Item = String> {
    let (flags, values) = line.split_once(' ').unwrap_or((line, ""));
    flags.split('|').flat_map(move |flag| values.split('|').map(move |value| format!("{flag} {value}")))
}

#[test]
fn every_flag_is_still_accepted() {
    let folder = Folder::new();
    // What comes before --help is parsed, and nothing is run.
    let accepts = |command: &str, flag: &str| folder.run(&format!("{command} {flag} --help")).status == 0;
    for flag in ["--gone", "--loss gone", "--alpha"] {
        assert!(!accepts("fit", flag), "this test would miss the loss of {flag}");
    }
    for (commands, lines) in sections().into_iter().filter(|section| !section.0.contains(':')) {
        for flag in lines.into_iter().flat_map(uses) {
            commands.split(' ').for_each(|command| assert!(accepts(command, &flag), "{command} {flag}"));
        }
    }
}

#[test]
fn every_field_is_still_printed() {
    let folder = Folder::with("words.conll", "a O\nb B-X\n\nb B-X\nc I-X\na O\n");
    for (title, lines) in sections() {
        if let Some(arguments) = title.strip_prefix("json: ") {
            let printed = folder.json(arguments);
            for path in lines.iter().flat_map(|line| line.split(' ')) {
                assert!(printed.pointer(&format!("/{path}")).is_some(), "{arguments}: {path}");
            }
        } else if let Some(arguments) = title.strip_prefix("csv: ") {
            assert!(folder.ok(arguments).out.starts_with(lines[0]), "{arguments}");
        }
    }
}
