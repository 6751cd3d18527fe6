use osculate_io::Reader;

use crate::support::{assert_refused, options};

#[test]
fn too_many_categories_are_refused_soon_after_the_limit() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("data.csv");
    let rows: String = (0..100_000).map(|row| format!("u{row},s{}\n", row % 18_000)).collect();
    std::fs::write(&path, format!("user,site\n{rows}")).unwrap();
    let mut options = options(|options| (options.category_limit, options.batch_bytes) = (Some(20_000), Some(4096)));

    let (mut reader, mut rows) = (Reader::open(&path, &options).unwrap(), 0);
    let refusal = loop {
        match reader.next_batch() {
            Ok(Some(batch)) => rows += batch.rows,
            other => break other,
        }
    };
    assert_refused(refusal, &["column 'user'", "20000 categories", "--hash-bits"]);
    assert!((18_500..21_500).contains(&rows), "{rows}");

    options.skip = vec!["user".into()];
    assert_eq!(Reader::open(&path, &options).unwrap().read_all().unwrap().rows, 100_000);
}
