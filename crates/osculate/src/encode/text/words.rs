//! Cuts text into words, by the rules of Unicode. Scripts that have no spaces give about a word for each character,
//! and pairs of words then make up for that.

use unicode_segmentation::UnicodeSegmentation;

use crate::data::{canonical_level, composed, marks_missing};

/// Visits each word in lower case. An emoji is a word, and punctuation is not. An apostrophe ends a word, so that
/// "l'eau" has "eau" and "Anna's" has "anna".
pub(super) fn for_each_word(text: &str, visit: impl FnMut(&str)) {
    if marks_missing(text.trim()) {
        return;
    }
    let text = canonical_level(text);
    if text.is_ascii() {
        return text.to_ascii_lowercase().replace('\'', " ").unicode_words().for_each(visit);
    }
    let text = composed(text).to_lowercase().replace(['\'', '\u{2019}'], " ");
    let is_word = |piece: &&str| piece.chars().any(|letter| letter.is_alphanumeric() || is_emoji(letter));
    text.split_word_bounds().filter(is_word).map(str::trim).for_each(visit);
}

fn is_emoji(letter: char) -> bool {
    matches!(letter, '\u{2600}'..='\u{27bf}' | '\u{1f000}'..='\u{1faff}')
}

/// Roughly the words that a reader would count, up to `most`. Codes such as 3f2a-77c1-b9e0 are one, and numbers none.
pub(super) fn spoken_words(text: &str, most: usize) -> usize {
    if text.is_ascii() && !text.contains([' ', '\n', '\t']) {
        return 1;
    }
    let of_piece = |piece: &str| {
        let unspaced = piece.chars().filter(|&letter| is_unspaced(letter)).count();
        (unspaced / 2).max(piece.chars().any(char::is_alphabetic).into())
    };
    text.split_whitespace().map(of_piece).filter(|&words| words > 0).take(most).sum::<usize>().min(most)
}

/// Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese.
fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3040}'..='\u{9fff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> String {
        let mut found = Vec::new();
        for_each_word(text, |word| found.push(word.to_owned()));
        found.join("|")
    }

    #[test]
    fn words_are_found_in_any_script() {
        assert_eq!(words("Don't WIN 3.5k, now!"), "don|t|win|3.5k|now");
        assert_eq!(words("Don\u{2019}t pay in Orle\u{301}ans \u{1f600}!"), "don|t|pay|in|orl\u{e9}ans|\u{1f600}");
        assert_eq!(words("ПРИЗ ждёт вас"), "приз|ждёт|вас");
        assert_eq!(words("你中奖了。"), "你|中|奖|了");
        assert_eq!(words("N/A"), "");
    }

    #[test]
    fn codes_and_numbers_are_not_spoken_words() {
        assert_eq!(spoken_words("3f2a-77c1-b9e0-11aa", 9), 1);
        assert_eq!(spoken_words("+44 20 7946 0000", 9), 0);
        assert_eq!(spoken_words("call me at 5", 9), 3);
        assert_eq!(spoken_words("恭喜你中奖了请回电", 9), 4);
    }
}
