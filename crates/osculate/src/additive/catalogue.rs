//! From the inputs of an encoding to axes, and from the outlines of its terms to pieces.

use std::borrow::Cow;
use std::collections::HashMap;

use osculate_engine::design::{Axis, Grid, Tile, View};
use osculate_engine::pass::GridMasses;
use osculate_numerics::work::Work;

use super::Monotone;
use super::piece::{Piece, Role};
use super::side::{Curves, Side};
use crate::data::find_column;
use crate::encode::{Encoding, Outline, Position};
use crate::fit::Prepared;
use crate::formula::Spline;
use crate::{Error, Result};

/// Along a side of a surface, a category keeps this many levels apart, and pools the rarest.
const MOST_SIDE_LEVELS: usize = 32;
/// The most nodes of a term that is not just levels. Its curvature takes their square.
const MOST_NODES: usize = 6000;

pub(super) struct Catalogue<'a> {
    pub encoding: &'a Encoding,
    pub axes: Vec<Axis>,
    /// For each input, an axis for each number or set of levels in it.
    strands: Vec<Vec<usize>>,
    /// For each of those axes, the weight and the number of the rows at each node.
    masses: Vec<Vec<(f64, f64)>>,
    /// By dense feature.
    pub directions: HashMap<usize, Monotone>,
}

impl<'a> Catalogue<'a> {
    pub fn new(work: &Work<'_>, prepared: &'a Prepared<'_>, has_intercept: bool) -> Result<Self> {
        let (encoding, mut axes, mut strands) = (&prepared.encoder.encoding, vec![Axis::Constant], Vec::new());
        let is_plain =
            |input| encoding.outlines().iter().any(|outline| matches!(outline, Outline::Plain(own) if *own == input));
        for (input, (term, (dense, sparse))) in encoding.inputs.iter().zip(encoding.starts()).enumerate() {
            let first = axes.len();
            if let Some(Position { knots, fill, .. }) = term.position() {
                axes.push(Axis::Hats {
                    feature: dense,
                    points: knots.len().max(2),
                    stretch: 1.0,
                    absent: fill.is_none(),
                });
            } else {
                // Centred, a column that is far from zero keeps its digits.
                let shift = |feature: usize| {
                    if has_intercept && is_plain(input) { prepared.moments.mean[feature] } else { 0.0 }
                };
                axes.extend(
                    (dense..dense + term.basis().shape().widths.0)
                        .map(|feature| Axis::Slope { feature, shift: shift(feature) }),
                );
                let levels = |own: Vec<usize>| Axis::Levels {
                    features: own.iter().map(|feature| (sparse + feature) as u32).collect(),
                };
                axes.extend(term.strands().into_iter().map(levels));
            }
            strands.push((first..axes.len()).collect());
        }
        let mut end = 0;
        let tile = |(inner, axis): (usize, &Axis)| {
            end += axis.nodes();
            Tile { outer: None, inner, start: end - axis.nodes() }
        };
        let grid = Grid::new(axes.clone(), axes.iter().enumerate().map(tile).collect());
        let sums = prepared.source.sweep(work, &View::default(), &GridMasses { grid: Cow::Borrowed(&grid) })?.0;
        work.add_passes(1.0);
        let masses =
            grid.tiles.iter().map(|tile| grid.span(tile).map(|node| (sums[2 * node], sums[2 * node + 1])).collect());
        Ok(Self { encoding, axes, strands, masses: masses.collect(), directions: HashMap::new() })
    }

    /// Each column must be read by smooths alone, as it is or through functions that only rise.
    pub fn constrain(&mut self, monotone: &[(String, Monotone)]) -> Result<()> {
        let (inputs, outlines) = (&self.encoding.inputs, self.encoding.outlines());
        let columns: Vec<&str> =
            self.encoding.recipe.iter().flat_map(|recipe| &recipe.columns).map(|column| column.0.as_str()).collect();
        for (name, direction) in monotone {
            let column = columns[find_column(&columns, name)
                .map_err(|error| Error::setting("monotone", format!("has a mistake: {error}")))?];
            let refuse = |why: &str| Err(Error::setting("monotone", format!("cannot hold for '{column}': {why}")));
            let readers: Vec<usize> =
                (0..inputs.len()).filter(|&input| inputs[input].columns.iter().any(|own| own == column)).collect();
            if readers.is_empty() {
                return refuse("no term reads it");
            }
            for input in readers {
                let is_signed = |outline: &Outline| matches!(outline, Outline::Smooth { margins, by: Some(by), .. } if margins[0].0 == input && self.is_slope(*by));
                let rises = inputs[input].variable().is_some_and(|variable| variable.value.only_rises());
                match (inputs[input].position(), self.strands[input].first().map(|&axis| &self.axes[axis])) {
                    (Some(position), _) if position.cyclic => return refuse("its smooth is cyclic"),
                    _ if outlines.iter().any(is_signed) => return refuse("its smooth is multiplied by a number"),
                    (Some(_), Some(&Axis::Hats { feature, .. })) if rises => {
                        if self.directions.insert(feature, *direction).is_some_and(|other| other != *direction) {
                            return refuse("it is given both ways");
                        }
                    }
                    _ => {
                        return refuse(&format!(
                            "it must be a number that only smooths read, but there is the term {}",
                            inputs[input].name()
                        ));
                    }
                }
            }
        }
        Ok(())
    }

    pub fn axis(&self, input: usize) -> usize {
        self.strands[input][0]
    }

    /// The weight of the rows at each node of one of the inputs' own axes.
    pub fn weights(&self, axis: usize) -> Option<Vec<f64>> {
        Some(self.masses.get(axis)?.iter().map(|mass| mass.0).collect())
    }

    fn is_slope(&self, input: usize) -> bool {
        self.strands[input].first().is_some_and(|&axis| matches!(self.axes[axis], Axis::Slope { .. }))
    }

    fn is_monotone(&self, input: usize) -> bool {
        matches!(self.axes[self.axis(input)], Axis::Hats { feature, .. } if self.directions.contains_key(&feature))
    }

    /// The intercept, the plain terms, and then the others.
    pub fn pieces(&mut self, has_intercept: bool) -> Result<Vec<Piece>> {
        let intercept = Side::identity(vec![has_intercept.into()]);
        let mut pieces = vec![Piece::new("intercept", Role::Plain, None, (0, intercept))];
        for outline in self.encoding.outlines() {
            let whole = |name: &str, role: Role, input: usize| {
                let side = |&axis: &usize| (axis, Side::identity(vec![1.0; self.axes[axis].nodes()]));
                self.strands[input].iter().map(side).map(|side| Piece::new(name, role, None, side)).collect::<Vec<_>>()
            };
            match outline {
                &Outline::Plain(input) => pieces.extend(whole(&self.encoding.inputs[input].name(), Role::Plain, input)),
                Outline::Shrunk(name, input) => pieces.extend(whole(name, Role::Smooth, *input)),
                Outline::Smooth { name, margins, by, holds_margins } => {
                    let piece = match (&margins[..], by) {
                        (&[first, second], _) => self.written_surface(name, [first, second], *holds_margins),
                        (_, by) => self.curve(name, margins[0], *by),
                    };
                    if piece.basis.nodes() > MOST_NODES
                        && (piece.basis.inner.functions.is_some() || piece.basis.outer_axis.is_some())
                    {
                        let problem = format!(
                            "has the term {name}, whose {} nodes are more than {MOST_NODES}: pool some levels, or lower k",
                            piece.basis.nodes()
                        );
                        return Err(Error::setting("formula", problem));
                    }
                    pieces.push(piece);
                }
            }
        }
        Ok(pieces)
    }

    fn curve(&mut self, name: &str, (input, spline): (usize, Spline), by: Option<usize>) -> Piece {
        let (axis, side) = match self.encoding.inputs[input].position() {
            Some(_) => self.spline(input, spline, usize::MAX),
            // A level of one row cannot be told from that row's noise.
            None => {
                let counts = self.masses[self.axis(input)]
                    .iter()
                    .map(|mass| f64::from(spline != Spline::Automatic || mass.1 > 1.0));
                (self.axis(input), Side::identity(counts.collect()))
            }
        };
        match by {
            None => Piece::new(name, Role::Smooth, None, (axis, side)),
            Some(by) => {
                let copies = (self.axis(by), Side::copies(self.axes[self.axis(by)].nodes()));
                Piece::new(
                    name,
                    Role::Smooth,
                    Some(copies),
                    (axis, if self.is_slope(by) { side.with_constant() } else { side }),
                )
            }
        }
    }

    fn written_surface(&mut self, name: &str, margins: [(usize, Spline); 2], holds_margins: bool) -> Piece {
        let sides = margins.map(|(input, spline)| match spline {
            _ if self.encoding.inputs[input].position().is_none() => self.pooled(input, MOST_SIDE_LEVELS),
            Spline::Cubic { size } | Spline::Cyclic { size, .. } => self.spline(input, spline, 2 * size + 1),
            Spline::Automatic | Spline::Shrunk => self.spline(input, Spline::Shrunk, 2),
        });
        let mut piece = self.surface(name, Role::Smooth, margins.map(|margin| margin.0), sides, holds_margins);
        // A thin plate, beside the products of the two splines.
        piece.patterns.push(piece.by_roughness(|across, down| (across + down).powi(-2)));
        piece
    }

    /// A pair that the fit has found, on at most so many points each way.
    pub fn found_surface(&mut self, inputs: [usize; 2], points: usize) -> Piece {
        let sides = inputs.map(|input| match self.encoding.inputs[input].position() {
            Some(position) if position.cyclic => {
                self.spline(input, Spline::Cyclic { size: points / 2, period: None }, points + 1)
            }
            Some(_) => {
                let (axis, curves, absent) = self.curves(input, points);
                (axis, curves.line_and_waves().finish(absent))
            }
            None => self.pooled(input, points),
        });
        let name = inputs.map(|input| self.encoding.inputs[input].name()).join(":");
        let mut piece = self.surface(&name, Role::Found, inputs, sides, false);
        // A smooth sheet, a Brownian one whose steps follow the axes, and a rough one with no grain.
        let patterns: [fn(f64, f64) -> f64; 3] =
            [|a, b| (a * b).powi(-2), |a, b| (a * b).recip(), |a, b| (a + b).powf(-1.5)];
        piece.patterns = patterns.map(|pattern| piece.by_roughness(pattern)).into();
        piece
    }

    /// A surface that sums to zero along one variable can be monotone in the other only by being flat, so such a
    /// surface holds the monotone variable's own effect too.
    fn surface(
        &self,
        name: &str,
        role: Role,
        inputs: [usize; 2],
        sides: [(usize, Side); 2],
        holds_margins: bool,
    ) -> Piece {
        let completed = |(axis, side): (usize, Side), other: usize| {
            (axis, if holds_margins || self.is_monotone(other) { side.with_constant() } else { side })
        };
        let [first, second] = sides;
        let (first, second) = (completed(first, inputs[1]), completed(second, inputs[0]));
        let (outer, inner) = if self.axes[second.0].interpolates() { (first, second) } else { (second, first) };
        let repeats_margin = inputs.iter().any(|&input| self.is_monotone(input));
        let mut piece = Piece::new(name, role, Some(outer), inner);
        piece.repeats_margin = repeats_margin;
        piece
    }

    fn spline(&mut self, input: usize, spline: Spline, most_points: usize) -> (usize, Side) {
        let (axis, curves, absent) = self.curves(input, most_points);
        let curves = match spline {
            Spline::Automatic => curves.automatic(),
            Spline::Cubic { size } => curves.line().bends(size - 2),
            Spline::Cyclic { size, .. } => curves.cycles(size - 1),
            Spline::Shrunk => curves.line(),
        };
        (axis, curves.finish(absent))
    }

    /// An axis of at most so many points, evenly spread over the input's knots.
    fn curves(&mut self, input: usize, most_points: usize) -> (usize, Curves, bool) {
        let (own, position) = (self.axis(input), self.encoding.inputs[input].position());
        let (&Axis::Hats { feature, points: knots, absent, .. }, Some(position)) = (&self.axes[own], position) else {
            unreachable!("only a position has curves");
        };
        let points = knots.min(most_points);
        let stretch = (points - 1) as f64 / (knots - 1) as f64;
        let mut masses = vec![0.0; points];
        for (knot, mass) in self.masses[own][..knots].iter().enumerate() {
            let node = ((knot as f64 * stretch) as usize).min(points - 2);
            let share = knot as f64 * stretch - node as f64;
            (masses[node], masses[node + 1]) =
                (masses[node] + (1.0 - share) * mass.0, masses[node + 1] + share * mass.0);
        }
        masses.extend(self.masses[own].get(knots).map(|mass| mass.0));
        let values = (0..points).map(|point| position.value(point as f64 / stretch)).collect();
        (self.add(Axis::Hats { feature, points, stretch, absent }), Curves::new(values, masses), absent)
    }

    /// Each level's rank by weight, with the lightest sharing the last of `most` ranks.
    pub fn ranks(&self, axis: usize, most: usize) -> Vec<u32> {
        let masses = &self.masses[axis];
        let (mut order, mut ranks): (Vec<usize>, _) = ((0..masses.len()).collect(), vec![0; masses.len()]);
        order.sort_by(|&a, &b| masses[b].0.total_cmp(&masses[a].0));
        order.iter().enumerate().for_each(|(rank, &level)| ranks[level] = rank.min(most - 1) as u32);
        ranks
    }

    fn pooled(&mut self, input: usize, count: usize) -> (usize, Side) {
        let of = self.axis(input);
        let weights = self.weights(of).unwrap_or_default();
        if weights.len() <= count {
            return (of, Side::contrasts(&weights));
        }
        let (nodes, mut masses) = (self.ranks(of, count), vec![0.0; count]);
        nodes.iter().zip(&weights).for_each(|(&node, weight)| masses[node as usize] += weight);
        (self.add(Axis::Pooled { of, nodes, count }), Side::contrasts(&masses))
    }

    fn add(&mut self, axis: Axis) -> usize {
        self.axes.iter().position(|known| *known == axis).unwrap_or_else(|| {
            self.axes.push(axis);
            self.axes.len() - 1
        })
    }
}
