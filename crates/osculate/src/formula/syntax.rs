//! The text of a formula as a tree. Nothing here knows what a column or a function is.

use std::fmt;
use std::ops::Range;

/// The most characters of a formula.
const MOST_CHARACTERS: usize = 100_000;
/// The most brackets, signs and powers inside one another, which bounds every recursion over the tree.
const MOST_DEPTH: usize = 32;
/// Operators that chain from left to right, loosest first. Signs and powers bind tighter than all of them.
const CHAINS: [&[&str]; 7] = [
    &["||", "|"],
    &["&"],
    &["<=", ">=", "==", "!=", "<", ">"],
    &["+", "-"],
    &["*", "/"],
    &["%in%", "%%", "%/%"],
    &[":"],
];
/// As in R, `!` negates a whole chain of this level.
const COMPARISONS: usize = 2;
/// How much of a long formula is shown on each side of a mistake.
const CONTEXT: usize = 40;

/// Something wrong, and the bytes of the formula where it is.
pub(super) struct Mistake {
    pub at: Range<usize>,
    pub problem: String,
}

pub(super) type Parsed<T> = Result<T, Mistake>;

impl Mistake {
    /// The problem, with the place marked under the text.
    pub fn shown_in(self, text: &str) -> crate::Error {
        let flat = |text: &str| text.chars().map(|letter| if letter.is_whitespace() { ' ' } else { letter }).collect();
        let [before, inside, after]: [Vec<char>; 3] =
            [&text[..self.at.start], &text[self.at.clone()], &text[self.at.end..]].map(flat);
        let (before, position) = (&before[before.len().saturating_sub(CONTEXT)..], before.len() + 1);
        let line: String = before.iter().chain(inside.iter().chain(&after).take(2 * CONTEXT)).collect();
        let marks = " ".repeat(before.len()) + &"^".repeat(inside.len().clamp(1, 2 * CONTEXT));
        let problem = format!("has a mistake at character {position}: {}\n    {line}\n    {marks}", self.problem);
        crate::Error::setting("formula", problem)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub at: Range<usize>,
    pub form: Form,
}

#[derive(Clone, Debug)]
pub(super) enum Form {
    Number(f64),
    Text(String),
    Name(String),
    /// `.`, for every column.
    Dot,
    /// A function, and its arguments with any keywords.
    Call(String, Vec<(Option<String>, Node)>),
    Brackets(Box<Node>),
    Negative(Box<Node>),
    Not(Box<Node>),
    Power(Box<Node>, Box<Node>),
    Chain(Box<Node>, Vec<(&'static str, Node)>),
}

impl Node {
    pub fn mistake<T>(&self, problem: impl Into<String>) -> Parsed<T> {
        Err(Mistake { at: self.at.clone(), problem: problem.into() })
    }

    /// The nodes directly inside it, in the order of the text.
    pub fn children(&self) -> Vec<&Self> {
        match &self.form {
            Form::Number(_) | Form::Text(_) | Form::Name(_) | Form::Dot => Vec::new(),
            Form::Call(_, arguments) => arguments.iter().map(|argument| &argument.1).collect(),
            Form::Brackets(inner) | Form::Negative(inner) | Form::Not(inner) => vec![inner],
            Form::Power(base, exponent) => vec![base, exponent],
            Form::Chain(first, rest) => [&**first].into_iter().chain(rest.iter().map(|link| &link.1)).collect(),
        }
    }
}

/// One spelling for each tree, by which terms are named and compared.
impl fmt::Display for Node {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.form {
            Form::Number(number) => write!(out, "{number}"),
            Form::Text(text) => write!(out, "\"{text}\""),
            Form::Name(name) if name.chars().all(is_in_name) => out.write_str(name),
            Form::Name(name) => write!(out, "`{name}`"),
            Form::Dot => out.write_str("."),
            Form::Call(function, arguments) => {
                let spell = |(keyword, node): &(Option<String>, Node)| match keyword {
                    Some(keyword) => format!("{keyword}={node}"),
                    None => node.to_string(),
                };
                write!(out, "{function}({})", arguments.iter().map(spell).collect::<Vec<_>>().join(", "))
            }
            Form::Brackets(inner) => write!(out, "({inner})"),
            Form::Negative(inner) => write!(out, "-{inner}"),
            Form::Not(inner) => write!(out, "!{inner}"),
            Form::Power(base, exponent) => write!(out, "{base}^{exponent}"),
            Form::Chain(first, rest) => {
                write!(out, "{first}")?;
                rest.iter().try_for_each(|(operator, node)| match *operator {
                    "/" | ":" => write!(out, "{operator}{node}"),
                    _ => write!(out, " {operator} {node}"),
                })
            }
        }
    }
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_' || letter == '.'
}

/// What stands before any `~`, and what after.
pub(super) fn parse(text: &str) -> Parsed<(Option<Node>, Node)> {
    let mut parser = Parser { text, at: 0, depth: 0 };
    if let Some((at, _)) = text.char_indices().nth(MOST_CHARACTERS) {
        return Err(Mistake { at: at..at, problem: format!("a formula may have {MOST_CHARACTERS} characters") });
    }
    parser.take("~");
    let first = parser.chain(0)?;
    let sides = if parser.take("~") { (Some(first), parser.chain(0)?) } else { (None, first) };
    match parser.rest() {
        "" => Ok(sides),
        _ => parser.expected("an operator such as + (a name with spaces or signs goes between backticks)"),
    }
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    /// Skips spaces, and gives what is left.
    fn rest(&mut self) -> &'a str {
        let rest = self.text[self.at..].trim_start();
        self.at = self.text.len() - rest.len();
        rest
    }

    fn take(&mut self, symbol: &str) -> bool {
        let found = self.rest().starts_with(symbol);
        self.at += if found { symbol.len() } else { 0 };
        found
    }

    fn expected<T>(&mut self, what: &str) -> Parsed<T> {
        let next = self.rest().chars().next();
        let found = next.map_or("the formula ends".into(), |letter| format!("there is '{letter}'"));
        let at = self.at..self.at + next.map_or(0, char::len_utf8);
        Err(Mistake { at, problem: format!("{what} should come here, but {found}") })
    }

    fn chain(&mut self, level: usize) -> Parsed<Node> {
        let Some(operators) = CHAINS.get(level) else { return self.signed() };
        let first = self.chain(level + 1)?;
        let mut rest = Vec::new();
        while let Some(operator) = operators.iter().find(|operator| self.take(operator)) {
            rest.push((*operator, self.chain(level + 1)?));
        }
        Ok(match rest.last() {
            Some((_, last)) => Node { at: first.at.start..last.at.end, form: Form::Chain(Box::new(first), rest) },
            None => first,
        })
    }

    fn signed(&mut self) -> Parsed<Node> {
        self.rest();
        let start = self.at;
        if self.depth > MOST_DEPTH {
            return Err(Mistake { at: start..start, problem: format!("a formula may nest {MOST_DEPTH} deep") });
        }
        self.depth += 1;
        let node = if self.take("-") {
            let inner = self.signed()?;
            Node { at: start..inner.at.end, form: Form::Negative(Box::new(inner)) }
        } else if self.take("!") {
            let inner = self.chain(COMPARISONS)?;
            Node { at: start..inner.at.end, form: Form::Not(Box::new(inner)) }
        } else if self.take("+") {
            self.signed()?
        } else {
            let base = self.atom()?;
            if self.take("^") || self.take("**") {
                let exponent = self.signed()?;
                Node { at: start..exponent.at.end, form: Form::Power(Box::new(base), Box::new(exponent)) }
            } else {
                base
            }
        };
        self.depth -= 1;
        Ok(node)
    }

    fn atom(&mut self) -> Parsed<Node> {
        let rest = self.rest();
        let start = self.at;
        let form = match rest.chars().next() {
            Some('(') => {
                self.at += 1;
                let inner = self.chain(0)?;
                if !self.take(")") {
                    return self.expected("a closing bracket");
                }
                Form::Brackets(Box::new(inner))
            }
            Some(quote @ ('`' | '"' | '\'')) => {
                let Some((inside, _)) = rest[1..].split_once(quote) else {
                    return Err(Mistake { at: start..start + 1, problem: format!("this {quote} is never closed") });
                };
                self.at += inside.len() + 2;
                if quote == '`' { Form::Name(inside.into()) } else { Form::Text(inside.into()) }
            }
            Some('[') => {
                self.at += 1;
                Form::Call("c".into(), self.arguments("]")?)
            }
            Some(letter) if is_in_name(letter) => self.word()?,
            _ => return self.expected("a column, a number or a function"),
        };
        Ok(Node { at: start..self.at, form })
    }

    /// A number, a name or a call.
    fn word(&mut self) -> Parsed<Form> {
        let rest = self.rest();
        let end_from = |from: usize| rest[from..].find(|letter| !is_in_name(letter)).map_or(rest.len(), |at| from + at);
        let mut word = &rest[..end_from(0)];
        let is_numeric = word.starts_with(|letter: char| letter.is_ascii_digit() || letter == '.');
        if is_numeric && word.ends_with(['e', 'E']) && rest[word.len()..].starts_with(['-', '+']) {
            word = &rest[..end_from(word.len() + 1)];
        }
        self.at += word.len();
        let end = self.at;
        Ok(match word.parse() {
            Ok(number) if is_numeric => Form::Number(number),
            _ if word == "." => Form::Dot,
            _ if self.take("(") => Form::Call(word.into(), self.arguments(")")?),
            _ => {
                self.at = end;
                Form::Name(word.into())
            }
        })
    }

    fn arguments(&mut self, closing: &str) -> Parsed<Vec<(Option<String>, Node)>> {
        let mut arguments = Vec::new();
        while !self.take(closing) {
            if !arguments.is_empty() && !self.take(",") {
                return self.expected("a comma or a closing bracket");
            }
            let first = self.chain(0)?;
            arguments.push(match &first.form {
                Form::Name(keyword) if self.take("=") => (Some(keyword.clone()), self.chain(0)?),
                _ => (None, first),
            });
        }
        Ok(arguments)
    }
}
