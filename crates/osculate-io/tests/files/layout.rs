use osculate_io::{Reader, limits};

use crate::support::*;

const CLEAN: &str = r#"x=[1.5, -2.0, 1200.25] town=["Bonn", "Bad Ems", "Bonn"]"#;

#[test]
fn untidy_files_read_as_the_clean_one() {
    for text in [
        "x,town\n1.5,Bonn\n-2,Bad Ems\n1200.25,Bonn\n",
        "x,town\r\n1.5,Bonn\r\n-2,Bad Ems\r\n\"1,200.25\",Bonn",
        "x,town\r1.5,Bonn\r-2,Bad Ems\r1200.25,Bonn\r",
        "\u{feff}x;town\n1,5;Bonn\n-2;Bad Ems\n1.200,25;Bonn\n",
        "x\ttown\n1,5\tBonn\n-2\tBad Ems\n1 200,25\tBonn\n",
        "  x   town\n1.5 Bonn \n -2\t\"Bad Ems\"\n1200.25  Bonn\n",
        "x town\n1,5 Bonn\n-2 \"Bad Ems\"\n1200,25 Bonn\n",
        "x , town\n 1.5 , Bonn \n-2, \"Bad Ems\" \n1200.25, Bonn\n",
        "sep=|\nx|town\n1.5|Bonn\n-2|Bad Ems\n1200.25|Bonn\n",
        "Towns\nof the year\n\nx,town\n\n1.5,Bonn\n,\n-2,Bad Ems\n1200.25,Bonn\n\n",
        "Towns,\n,\nx,town\n1.5,Bonn\n-2,Bad Ems\n1200.25,Bonn\n",
        "Towns, all of them\n\nx,town\n1.5,Bonn\n-2,Bad Ems\n1200.25,Bonn\n",
        "x,town,\n1.5,Bonn,\n-2,Bad Ems,\n1200.25,Bonn,\n",
        "x,town\n1.5,Bonn,\n-2,Bad Ems,\n1200.25,Bonn,\n",
        "# Towns\n# of the year\nx town\n1.5 Bonn\n-2 \"Bad Ems\"\n1200.25 Bonn\n",
        "# x town\n1.5 Bonn\n-2 \"Bad Ems\"\n1200.25 Bonn\n",
        "# Towns, all of them\nx,town\n1.5,Bonn\n-2,Bad Ems\n1200.25,Bonn\n",
        "x,town,\n1.5,Bonn\n-2,Bad Ems\n1200.25,Bonn\n",
        ",x,town\n0,1.5,Bonn\n1,-2,Bad Ems\n2,1200.25,Bonn\n",
    ] {
        assert_eq!(shown(read(text)), CLEAN, "{text:?}");
    }
}

#[test]
fn a_first_row_of_data_gives_numbered_columns() {
    assert_eq!(shown(read("39, State, 7\n50, ?, 9\n\n")), r#"1=[39.0, 50.0] 2=["State", "-"] 3=[7.0, 9.0]"#);
    assert_eq!(shown(read("0,1,2\n5,6,7\n")), "0=[5.0] 1=[6.0] 2=[7.0]");
    assert_eq!(shown(read_with("a,b\nc,d\n", &options(|o| o.no_header = true))), r#"1=["a", "c"] 2=["b", "d"]"#);
    assert_eq!(shown(read_with("400,410\n1,2\n", &options(|o| o.header = true))), "400=[1.0] 410=[2.0]");
}

#[test]
fn decisions_are_announced() {
    let text = "Report\nid;x;town;day\n\n".to_string()
        + &(1..=30).map(|row| format!("{row};{row},5;Bonn;2020-01-{row:02}\n")).collect::<String>()
        + "31;NA;BONN;\n";
    let notes = read(text).unwrap().1.notes().join("\n");
    assert_mentions(&notes, &["by ';'", "1 title row", "1 blank row", "'x': numbers have a decimal comma"]);
    assert_mentions(
        &notes,
        &["'day': read as dates", "2 missing cells", "'Bonn' and 'BONN'", "'id': looks like an id"],
    );
}

#[test]
fn a_hash_sign_can_be_a_name_or_a_value() {
    assert_eq!(shown(read("#,x\n1,2\n")), "#=[1.0] x=[2.0]");
    assert_eq!(shown(read("#f00,1\n#00f,2\nred,3\n")), r##"1=["#f00", "#00f", "red"] 2=[1.0, 2.0, 3.0]"##);
}

#[test]
fn a_last_row_called_total_is_not_read_in_silence() {
    assert_refused(read("town,x\nBonn,1\nKiel,2\nTOTAL,3\n"), &["line 4", "--total-row"]);
}

#[test]
fn broken_tables_are_refused_with_their_place() {
    assert_refused(read("a,b\n1,2\n3,4,5\n6,7\n"), &["data, line 3", "3 fields", "2 columns"]);
    assert_refused(read("a,b\n1,2\n3,4\n5"), &["line 4", "1 field,"]);
    assert_refused(read("a,b\n1,2,3\n4,5,6\n"), &["line 2", "3 fields"]);
    assert_refused(read("a,b\n1,x\n2,\"y\n3,z\n"), &["line 3", "never closed"]);
    assert_refused(read("a,a\n1,2\n"), &["column 'a'", "two columns"]);
    assert_refused(read("a,b\n"), &["no rows"]);
    assert_refused(read("\n\n"), &["empty"]);
    assert_refused(Reader::open("no-such-file.csv", &options(|_| {})), &["no-such-file.csv", "no such file"]);
}

#[test]
fn sizes_past_the_limits_are_refused() {
    assert_refused(read(vec![b'x'; limits::LINE_BYTES + 1]), &["line 1", "32 MiB"]);
    assert_refused(
        read_with("x,".repeat(limits::COLUMNS + 1), &options(|o| o.delimiter = Some(','))),
        &["1000000 columns"],
    );
}

#[test]
fn rows_know_their_lines_at_any_batch_size() {
    for batch_bytes in [1, 7, 1000] {
        let text = "Title\r\na,b\r\n1,\"x\r\ny\"\r\n\r\n2,z\r\n3,z\r\n";
        let (_, reader) = read_with(text, &options(|o| o.batch_bytes = Some(batch_bytes))).unwrap();
        assert_eq!([0, 1, 2].map(|row| reader.place(row).line), [Some(3), Some(6), Some(7)]);
        let fault = osculate::Error::Data {
            problem: "bad".into(),
            row: Some(1),
            column: Some("a".into()),
            is_in_target: false,
        };
        assert_mentions(&reader.locate(fault, 1).to_string(), &["data, line 7, column 'a': bad"]);
    }
}

#[test]
fn columns_are_chosen_and_kept() {
    let text = "Code,x,y\n007,1,2\n1.50,3,4\n";
    let for_prediction = options(|o| (o.only, o.keep) = (Some(names(&["X", "absent"])), names(&["code"])));
    assert_eq!(read_with(text, &for_prediction).unwrap().0.kept, [["007", "1.50"]]);
    assert_eq!(shown(read_with(text, &for_prediction)), "x=[1.0, 3.0]");
    assert_eq!(shown(read_with(text, &options(|o| o.skip = names(&["Code", "x"])))), "y=[2.0, 4.0]");
    assert_refused(read_with(text, &options(|o| o.categorical = names(&["Cod"]))), &["did you mean 'Code'"]);
}
