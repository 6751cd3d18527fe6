use osculate::Table;

use crate::support::*;

#[test]
fn either_base_gives_the_same_matrix() {
    let expected = Table::sparse(vec![0, 2, 2, 3], vec![0, 2, 1], vec![0.5, -2.0, 1e3], 3).unwrap();
    for (text, base) in [
        ("+1 1:0.5 3:-2 \n-1\n2.5 2:1e3\n", 1),
        ("# from 0:\r\n1 qid:4 3:-2 1:0.5 # 0:1\r\n\r\n-1\r\n2.5\t2:1000", 1),
        ("1 0:0.5 2:-2\n-1\n2.5 1:1000\n", 0),
    ] {
        let (batch, reader) = read(text).unwrap();
        assert_eq!(format!("{:?}", batch.table), format!("{expected:?}"));
        assert_eq!((batch.labels, reader.index_base()), (Some(vec![1.0, -1.0, 2.5]), Some(base)));
    }
}

#[test]
fn the_base_comes_from_training_or_from_the_whole_file() {
    assert_eq!(read_with("1 4:1\n", &options(|o| o.index_base = Some(0))).unwrap().0.table.width(), 5);
    assert_eq!(read("1 4:1\n".repeat(200_000) + "1 0:1\n").unwrap().1.index_base(), Some(0));
    assert_refused(read_with("1 0:1\n", &options(|o| o.index_base = Some(1))), &["line 1", "--index-base 0"]);
}

#[test]
fn bad_entries_are_refused_with_their_line() {
    assert_eq!(read("1 2147483647:1\n").unwrap().0.table.width(), 2_147_483_647);
    assert_refused(read("1 99999999999999999999999:1\n"), &["line 1", "limit"]);
    assert_refused(read("1 1:1\n1 2:x\n"), &["line 2", "'2:x'"]);
    assert_refused(read("1 1:1\n1 2:nan\n"), &["line 2", "NaN"]);
    assert_refused(read("1,2 1:1\n"), &["line 1", "label"]);
}
