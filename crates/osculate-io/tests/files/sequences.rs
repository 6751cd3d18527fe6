use osculate_io::{Result, SequenceFormat, SequenceOptions, SequenceReader, Token};

use crate::support::assert_refused;

fn read(text: &str, change: impl FnOnce(&mut SequenceOptions)) -> Result<Vec<Vec<Token>>> {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut options) = (folder.path().join("tokens.txt"), SequenceOptions::default());
    std::fs::write(&path, text).unwrap();
    change(&mut options);
    let mut reader = SequenceReader::open(path, &options)?;
    std::iter::from_fn(|| reader.next_sequence().transpose()).collect()
}

fn attributes(token: &Token) -> Vec<(&str, f64)> {
    token.attributes.iter().map(|(name, value)| (name.as_str(), *value)).collect()
}

#[test]
fn conll_sentences_end_at_blank_lines() {
    let text = "\u{feff}-DOCSTART- -X- -X- O\r\n\r\nKöln  NNP B-LOC\r\n# # O\r\n \r\n\r\nNew York\tNNP\tB-LOC";
    let sequences = read(text, |_| {}).unwrap();
    assert_eq!(sequences.iter().map(Vec::len).collect::<Vec<_>>(), [2, 1]);
    assert_eq!(sequences[0][0].columns, ["Köln", "NNP"]);
    assert_eq!(sequences[1][0].columns, ["New York", "NNP"]);
    assert_eq!(sequences[0][1].label.as_deref(), Some("O"));
}

#[test]
fn crfsuite_attributes_have_values_and_escapes() {
    let sequences = read("A\tw=a\\:b:0.5\tw=c\\\\:-2\tw=1\\/2\t\nB\tw=d\n", |_| {}).unwrap();
    assert_eq!(attributes(&sequences[0][0]), [("w=a:b", 0.5), ("w=c\\", -2.0), ("w=1\\/2", 1.0)]);
    assert_eq!(sequences[0][1].label.as_deref(), Some("B"));
}

#[test]
fn labels_can_be_optional() {
    let optional = |options: &mut SequenceOptions| {
        (options.columns, options.optional_labels) = (Some(1), Some(vec!["A".into()]));
    };
    assert_eq!(read("a\nb\n", optional).unwrap()[0][0].label, None);
    for token in &read("A\tw=a\tx=b\n\tw=a\tx=b\nw=a\tx=b\n", optional).unwrap()[0] {
        assert_eq!(attributes(token), [("w=a", 1.0), ("x=b", 1.0)]);
    }
}

#[test]
fn faults_name_their_line() {
    assert_refused(read("a O\n\nb NN O\n", |_| {}), &["tokens.txt, line 3", "3 columns"]);
    assert_refused(read("a\tO\nb\tO\nc\tNN\tO\n", |_| {}), &["line 3", "3 columns"]);
    assert_refused(read("a\nb\n", |_| {}), &["line 1", "a word and a label"]);
    assert_refused(read("A\tw=a\nB\tw=b:nan\n", |_| {}), &["line 2", "finite"]);
    assert_refused(read("A\tw=a\n\tw=b\n", |_| {}), &["line 2", "label"]);
}

#[test]
fn an_unclear_format_must_be_given() {
    let text = "A\tred\nA\tblue\n";
    assert_refused(read(text, |_| {}), &["--format"]);
    let sequences = read(text, |options| options.format = Some(SequenceFormat::Crfsuite)).unwrap();
    assert_eq!(attributes(&sequences[0][1]), [("blue", 1.0)]);
}
