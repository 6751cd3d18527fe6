//! A line of CoNLL columns.

use osculate::internal::counted;

use super::{SequenceOptions, Token};
use crate::{Error, Result};

/// Whether a line is a comment such as `# sent_id = 1`. A lone `#` can be a word, so most text after it proves nothing.
pub(super) fn is_comment(line: &str) -> bool {
    let words: Vec<&str> = line.split(' ').take(3).collect();
    matches!(words[..], ["#", _, "="] | ["#", "newdoc" | "newpar", ..])
}

pub(super) fn token(line: &str, width: &mut Option<usize>, options: &SequenceOptions) -> Result<Token> {
    // Between tabs, a word may hold spaces.
    let separator = if line.trim_ascii().contains('\t') { '\t' } else { ' ' };
    let cells = line.split(separator).map(str::trim_ascii).filter(|cell| !cell.is_empty());
    let mut columns: Vec<String> = cells.map(String::from).collect();
    let found = columns.len();
    let first = *width.get_or_insert(columns.len());
    if found != first {
        return Err(Error::input(format!("it has {}, but the first token has {first}", counted(found, "column"))));
    }
    let problem = match options.columns {
        None if found < 2 => "a token needs a word and a label, separated by spaces or tabs".into(),
        Some(wanted) if found == wanted && options.optional_labels.is_some() => {
            return Ok(Token { columns, ..Token::default() });
        }
        Some(wanted) if found != wanted + 1 => {
            format!(
                "it has {}, but the model takes {} and then a label",
                counted(found, "column"),
                counted(wanted, "column")
            )
        }
        _ => return Ok(Token { label: columns.pop(), columns, ..Token::default() }),
    };
    Err(Error::input(problem))
}
