use std::fs;
use std::io::Write;

use osculate::Values;
use osculate_io::TextLines;
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};

use crate::support::*;

pub const PARQUET: &[u8] = include_bytes!("../data/types.parquet");

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

pub fn workbook() -> Vec<u8> {
    let mut book = Workbook::new();
    book.add_worksheet().set_name("Cover").unwrap().write(0, 0, "Exported today").unwrap();
    let sheet = book.add_worksheet().set_name("Sales").unwrap();
    sheet.write(0, 1, "A title").unwrap().write_row(2, 1, ["x", "day", "note"]).unwrap();
    let (day, format) = (ExcelDateTime::from_ymd(2000, 1, 1).unwrap(), Format::new().set_num_format("dd/mm/yyyy"));
    sheet.write(3, 1, 1.234).unwrap().write_with_format(3, 2, &day, &format).unwrap();
    sheet.write(3, 3, "two\n\"lines\"").unwrap().write(5, 1, -2).unwrap();
    book.add_worksheet().set_name("Other").unwrap().write(0, 0, "z").unwrap().write(1, 0, true).unwrap();
    book.save_to_buffer().unwrap()
}

#[test]
fn compressed_files_are_read_to_their_end() {
    let members = [gzip("a,b\n1,2\n"), gzip("3,4\n")].concat();
    let frames = ["a,b\n1,2\n", "3,4\n"].map(|text| zstd::encode_all(text.as_bytes(), 0).unwrap()).concat();
    for bytes in [members, frames] {
        assert_eq!(shown(read(&bytes)), "a=[1.0, 3.0] b=[2.0, 4.0]");
        assert_refused(read(&bytes[..bytes.len() - 3]), &["cut short"]);
    }
}

#[test]
fn only_a_mark_or_the_flag_changes_the_encoding() {
    let expected = r#"x=[1.0] town=["Köln"]"#;
    let utf16: Vec<u8> = "\u{feff}x,town\n1,Köln\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(shown(read(&utf16)), expected);
    assert_refused(read(&utf16[2..]), &["line 1", "--encoding"]);
    let latin = b"x,town\n1,K\xf6ln\n";
    assert_refused(read(latin), &["line 2", "--encoding"]);
    assert_eq!(shown(read_with(latin, &options(|o| o.encoding = Some("latin-1".into())))), expected);
    assert_refused(read_with(latin, &options(|o| o.encoding = Some("klingon".into()))), &["unknown"]);
}

#[test]
fn text_lines_are_numbered() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("words.gz");
    fs::write(&path, gzip("one\r\n\r\n\"two\rthree")).unwrap();
    let lines: Vec<_> = TextLines::open(&path, None).unwrap().map(Result::unwrap).collect();
    assert_eq!(lines, [(1, "one".into()), (2, String::new()), (3, "\"two".into()), (4, "three".into())]);
    fs::write(&path, ["word\n".repeat(30_000).as_bytes(), b"\xff"].concat()).unwrap();
    assert_refused(TextLines::open(&path, None).unwrap().last().unwrap(), &["line 30001", "--encoding"]);
}

#[test]
fn parts_are_matched_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    write("a.csv", "x,c\n1,one\n");
    write("b.csv", "C;X\n\n7;2,5\n");
    write("_SUCCESS", "done");
    for path in [folder.path().into(), folder.path().join("*.csv")] {
        assert_eq!(shown(read_path(&path, &options(|_| {}))), r#"x=[1.0, 2.5] c=["one", "7"]"#);
        assert_mentions(&read_path(&path, &options(|_| {})).unwrap().1.place(1).to_string(), &["b.csv, line 3"]);
    }
    write("c.csv", "x\n1\n");
    assert_refused(read_path(folder.path(), &options(|_| {})), &["c.csv", "lacks column 'c'"]);
    assert_refused(read_path(&folder.path().join("*.tsv"), &options(|_| {})), &["no data files"]);
}

#[test]
fn parquet_types_match_what_pyarrow_wrote() {
    assert_refused(read(PARQUET), &["column 'tags'", "--ignore"]);
    let chosen = options(|o| (o.skip, o.categorical, o.keep) = (names(&["tags"]), names(&["id"]), names(&["moment"])));
    let expected = [
        r#"id=["9007199254740993", "-", "-2"] single=[0.5, NaN, -2.0] price=[12.34, NaN, -0.07] flag=[1.0, NaN, 0.0]"#,
        "day=days[10957.0, NaN, -1.0] moment=days[10957.25, NaN, -0.5] clock=[0.25, NaN, 0.75]",
        r#"town=["Bonn", "-", "Kiel"] size=["large", "-", "small"]"#,
    ];
    assert_eq!(shown(read_with(PARQUET, &chosen)), expected.join(" "));
    assert_eq!(shown(read_with(zstd::encode_all(PARQUET, 0).unwrap(), &chosen)), expected.join(" "));
    let (batch, reader) = read_with(PARQUET, &chosen).unwrap();
    assert_eq!(batch.kept, [["2000-01-01 06:00:00", "", "1969-12-31 12:00:00"]]);
    let size = &batch.table.column("size").unwrap().values;
    assert!(matches!(size, Values::Categories { levels, declared: true, .. } if levels == &["small", "large"]));
    assert_mentions(&reader.place(2).to_string(), &["data, row 3"]);
    assert_refused(read(&PARQUET[..PARQUET.len() / 2]), &["damaged"]);
}

#[test]
fn a_sheet_is_read_like_text() {
    assert_eq!(shown(read(workbook())), r#"x=[1.234, -2.0] day=days[10957.0, NaN] note=["two\n\"lines\"", "-"]"#);
    assert_eq!(read(workbook()).unwrap().1.place(1).line, Some(6));
    for sheet in ["other", "3"] {
        assert_eq!(shown(read_with(workbook(), &options(|o| o.sheet = Some(sheet.into())))), "z=[1.0]");
    }
    assert_refused(read_with(workbook(), &options(|o| o.sheet = Some("Costs".into()))), &["'Sales', 'Other'"]);
}
