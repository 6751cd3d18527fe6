//! Text as an additive model or a learned kernel reads it: as the score that a linear model gives its phrases. The
//! score is then one more number, with a smooth and a coordinate of its own.

use osculate_engine::design::Features;
use osculate_numerics::work::Work;
use serde::{Deserialize, Serialize};

use super::{Basis, Batch, ColumnRole, Position, Term, TermLayout, Text, Treatment};
use crate::encode::recipe::Picked;
use crate::encode::spread::Spread;
use crate::encode::{Encoding, TermSpec};
use crate::formula::Spline;
use crate::{Column, Result};

/// A score is nearly right as it is, so its smooth needs few knots.
const KNOTS: usize = 24;

/// The linear model of one column.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ScoredText {
    pub column: String,
    pub text: Text,
    /// For each phrase, one for each score: there are several for a softmax and for several targets.
    pub coefficients: Vec<f64>,
    pub outputs: usize,
}

/// One of the scores of all an encoding's texts, as its place among knots.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TextScore {
    pub index: usize,
    /// Its class or target, if the text has several scores.
    pub label: Option<String>,
    pub position: Position,
}

impl ScoredText {
    pub fn is_sound(&self) -> bool {
        self.text.is_sound(1, false)
            && self.outputs > 0
            && self.text.phrases.len().checked_mul(self.outputs) == Some(self.coefficients.len())
    }

    /// Each score of every row.
    fn scores(&self, work: &Work<'_>, column: &Column<'_>) -> Result<Vec<Vec<f64>>> {
        let mut batch = Batch::default();
        self.text.encode(&[], &[column], &mut batch)?;
        let matrix = batch.texts[0].matrix(work, self.text.phrases.len())?;
        let features = Features::new(column.len(), Default::default(), 0, Some(matrix));
        let mut scores = vec![vec![0.0; features.rows]; self.outputs];
        (0..features.rows).for_each(|row| add_scores(&mut scores, row, features.row(row), &self.coefficients));
        Ok(scores)
    }
}

/// Adds what the phrases of a row, each with its value, give to each of the scores.
pub(crate) fn add_scores(
    scores: &mut [Vec<f64>],
    row: usize,
    entries: impl Iterator<Item = (usize, f64)>,
    coefficients: &[f64],
) {
    for (phrase, value) in entries {
        let own = &coefficients[phrase * scores.len()..];
        scores.iter_mut().zip(own).for_each(|(scores, coefficient)| scores[row] += value * coefficient);
    }
}

impl Basis for TextScore {
    fn shape(&self) -> TermLayout {
        TermLayout { role: ColumnRole::Text, widths: (1, 0), row_bytes: 16, is_identity: false }
    }

    fn labels(&self) -> Box<dyn Iterator<Item = (Option<String>, bool)> + '_> {
        Box::new(std::iter::once((None, true)))
    }

    fn is_sound(&self, columns: usize, hashed: bool) -> bool {
        columns == 1 && !hashed && self.position.is_sound()
    }

    fn encode<'a>(&self, _: &[String], _: &[&'a Column<'_>], batch: &mut Batch<'a>) -> Result<()> {
        let scores = &batch.text_scores[self.index];
        batch.numbers.push(scores.iter().map(|&score| self.position.of(score)).collect());
        Ok(())
    }
}

impl Encoding {
    pub(in crate::encode) fn text_scores(&self, work: &Work<'_>, columns: &Picked<'_>) -> Result<Vec<Vec<f64>>> {
        let each = self.scored_texts.iter().map(|scored| scored.scores(work, columns.find(&scored.column)?));
        Ok(each.collect::<Result<Vec<_>>>()?.concat())
    }

    /// With scores in place of the phrases of its texts. `samples` has some values of each score, and `labels` names
    /// those of one text.
    pub fn with_scores(&self, scored_texts: Vec<ScoredText>, samples: &[Vec<f64>], labels: &[Option<String>]) -> Self {
        let mut inputs = Vec::new();
        let mut places = Vec::new();
        let mut samples = samples.iter().enumerate();
        for term in &self.inputs {
            places.push(inputs.len());
            if term.text().is_none() {
                inputs.push(term.clone());
                continue;
            }
            for (label, (index, sample)) in labels.iter().zip(samples.by_ref()) {
                let knots = Spread::of(sample, &[]).knots(KNOTS);
                let position =
                    Position { knots, cyclic: false, fill: Some(0.0), codes: Vec::new(), has_every_value: false };
                let treatment = Treatment::TextScore(TextScore { index, label: label.clone(), position });
                inputs.push(Term::new(term.columns.clone(), treatment));
            }
        }
        // Each class would have a curve in every class's score, which is more than the rows can teach.
        let spline = if labels.len() > 1 { Spline::Shrunk } else { Spline::Automatic };
        let mut specs = Vec::new();
        for spec in self.specs() {
            match spec {
                TermSpec::Text(input) => specs.extend((0..labels.len()).map(|score| TermSpec::Smooth {
                    name: self.inputs[*input].name(),
                    margins: vec![(places[*input] + score, spline)],
                    by: None,
                    is_of_levels: false,
                    sp: None,
                    holds_margins: true,
                    is_optional: false,
                })),
                other => specs.push(other.renumbered(&places)),
            }
        }
        specs.sort_by_key(|spec| !matches!(spec, TermSpec::Plain(_)));
        let mut recipe = self.recipe.clone();
        recipe.iter_mut().for_each(|recipe| recipe.specs.clone_from(&specs));
        Self {
            inputs,
            scored_texts,
            recipe,
            missing_values: self.missing_values.clone(),
            limits: self.limits.clone(),
            ..*self
        }
    }
}
