//! A model of tables as bytes.

use std::sync::Arc;

use osculate_engine::design::{Embedding, Features, KernelMap, Precision, Surfaces};
use osculate_numerics::matrix::Csr;

use super::file::{Reader, Writer, damaged};
use super::{Additive, Experience, Intervals, Model, ModelKind, PredictionPlan, Predictor, migrate};
use crate::encode::{Encoder, Encoding, Response};
use crate::{Error, Result, Summary};

/// The covariance of so many estimates takes half a megabyte.
const MOST_COVARIED: usize = 250;

impl Model {
    /// The bytes of a model file, which Python and the command line read too.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let plan = &self.plan;
        let header = &self.header;
        let mut file = Writer::default();
        let weights = &plan.coefficients[..plan.coefficients.len() - self.outputs()];
        file.numbers("coefficients", weights.iter().copied(), Some(self.outputs()));
        file.numbers("intercepts", self.intercepts().iter().copied(), None);
        let mut encoding = Encoding::clone(&plan.encoder.encoding);
        let levels: Vec<_> = encoding.vocabularies().map(std::mem::take).collect();
        file.strings("levels", levels.iter().flatten().map(String::as_str));
        file.numbers("levels.counts", levels.iter().map(|levels| levels.len() as u64), None);
        if !encoding.scored_texts.is_empty() {
            let taken: Vec<_> =
                encoding.scored_texts.iter_mut().map(|scored| std::mem::take(&mut scored.coefficients)).collect();
            file.numbers("text.coefficients", taken.into_iter().flatten(), None);
        }
        if !encoding.limits.is_empty() {
            file.numbers("limits", encoding.limits.iter().flatten().copied(), Some(2));
        }
        file.json("encoding", &encoding);
        let response = self.write_survival(&mut file);
        file.json("response", &response);
        file.numbers("separating", self.separating.iter().map(|&feature| feature as u64), None);
        if let Some(summary) = self.summary() {
            file.json("summary", summary);
            // A large linear model finds its own again from the data.
            if header.kind == ModelKind::Additive || summary.names.len() <= MOST_COVARIED {
                file.numbers("summary.covariance", summary.covariance.iter().copied(), None);
            }
        }
        self.intervals.iter().try_for_each(|intervals| intervals.write(&mut file))?;
        self.signature.iter().for_each(|signature| file.json("signature", signature));
        self.experience.iter().for_each(|experience| experience.write(&mut file));
        if let Some(threshold) = plan.threshold {
            file.json("threshold", &threshold);
        }
        if !plan.centres.is_empty() {
            file.numbers("term_means", plan.centres.iter().copied(), Some(self.outputs()));
        }
        write_predictor(&mut file, &plan.predictor);
        file.finish(header.kind, &header.release, header.settings.clone(), header.attributes.clone())
    }

    /// Reads the bytes of a model file. They never hold code.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let file = Reader::new(bytes)?;
        if file.header.kind == ModelKind::Crf {
            return Err(Error::Model("the model file holds a chain CRF, and not a model of tables".into()));
        }
        let mut encoder = Encoder { encoding: read_encoding(&file)?.into(), response: read_response(&file)? };
        let log_hazards = super::survival::read(&file, &mut encoder.response)?;
        let mut coefficients = file.floats("coefficients")?;
        let intercepts = file.floats("intercepts")?;
        let outputs = encoder.response.outputs();
        let predictor = read_predictor(&file, &encoder, coefficients.len() / outputs)?;
        let mut plan = PredictionPlan::new(encoder, predictor, Vec::new());
        plan.centres =
            file.has("term_means").then(|| file.floats("term_means")).transpose()?.unwrap_or_default().into();
        if intercepts.len() != outputs || Some(coefficients.len()) != plan.width().checked_mul(outputs) {
            return Err(damaged("its coefficients do not match its columns"));
        }
        coefficients.extend(intercepts);
        plan.coefficients = coefficients;
        let mut summary = file.has("summary").then(|| migrate::summary(&file)).transpose()?;
        let is_ragged = |table: &Summary| {
            [table.estimate.len(), table.std_error.len()] != [table.names.len(); 2]
                || ![0, table.names.len()].contains(&table.positions.len())
        };
        if summary.as_ref().is_some_and(is_ragged) {
            return Err(damaged("its summary is ragged"));
        }
        if let Some(summary) = summary.as_mut().filter(|_| file.has("summary.covariance")) {
            summary.covariance = file.numbers("summary.covariance")?;
        }
        let separating = file.numbers::<u64>("separating")?.into_iter().map(|feature| feature as usize).collect();
        let threshold = file.optional("threshold")?;
        let signature = file.optional("signature")?;
        let summary = summary.map(Arc::new);
        let intervals = Intervals::read(&file, &plan)?.map(Arc::new);
        let experience = Experience::read(&file, &plan)?.map(Arc::new);
        let mut model = Self {
            experience,
            plan,
            header: migrate::header(file.header),
            separating,
            summary,
            intervals,
            signature,
            log_hazards,
            threads: None,
        };
        model.set_threshold(threshold).map_err(damaged)?;
        if !model.plan.centres.is_empty() && model.plan.centres.len() != model.term_names().len() * outputs {
            return Err(damaged("its means do not match its terms"));
        }
        Ok(model)
    }
}

fn write_predictor(file: &mut Writer, predictor: &Predictor) {
    match predictor {
        Predictor::Linear => {}
        Predictor::Additive { grid, additive } => {
            file.json("grid", grid);
            additive.write(file);
        }
        Predictor::Kernel(map) => write_kernel(file, map),
        Predictor::LearnedKernel { embedding, map, importances, means } => {
            file.numbers("embedding.means", means.iter().copied(), Some(embedding.stride()));
            file.json("embedding", &embedding.grid);
            file.numbers("embedding.values", embedding.values.iter().copied(), Some(embedding.stride()));
            file.json("embedding.dimensions", &embedding.dimensions);
            if !embedding.surfaces.is_empty() {
                file.json("surfaces", &embedding.surfaces.grid);
                file.numbers("surfaces.values", embedding.surfaces.values.iter().copied(), Some(embedding.outputs));
            }
            file.numbers("importances", importances.iter().copied(), None);
            write_kernel(file, map);
        }
    }
}

/// `count` things have coefficients.
fn read_predictor(file: &Reader<'_>, encoder: &Encoder, count: usize) -> Result<Predictor> {
    Ok(match file.header.kind {
        ModelKind::Additive => {
            let grid = migrate::grid(file, "grid")?;
            if grid.lookups.is_empty() || !grid.is_sound(encoder.encoding.widths()) {
                return Err(damaged("its nodes do not match its columns"));
            }
            Predictor::Additive { additive: Additive::read(file, &grid)?.into(), grid: grid.into() }
        }
        ModelKind::Kernel if file.has("embedding") => {
            let embedding = read_embedding(file, encoder)?;
            let map = read_kernel(file, count, embedding.dimensions)?.into();
            let means = migrate::embedding_means(file, &embedding)?;
            if means.len() != embedding.grid.lookups.len() * embedding.stride() {
                return Err(damaged("its means do not match its coordinates"));
            }
            Predictor::LearnedKernel {
                embedding: embedding.into(),
                means: means.into(),
                map,
                importances: file.floats("importances")?.into(),
            }
        }
        ModelKind::Kernel => Predictor::Kernel(read_kernel(file, count, encoder.encoding.width())?.into()),
        _ => Predictor::Linear,
    })
}

fn read_embedding(file: &Reader<'_>, encoder: &Encoder) -> Result<Embedding> {
    let embedding = Embedding {
        grid: migrate::grid(file, "embedding")?,
        values: file.floats("embedding.values")?,
        dimensions: file.json("embedding.dimensions")?,
        outputs: encoder.response.family.outputs(),
        surfaces: match file.has("surfaces") {
            true => Surfaces { grid: migrate::grid(file, "surfaces")?, values: file.floats("surfaces.values")? },
            false => Surfaces::default(),
        },
    };
    let is_sound = embedding.is_sound(encoder.encoding.widths());
    if is_sound { Ok(embedding) } else { Err(damaged("its coordinates do not match its columns")) }
}

fn read_encoding(file: &Reader<'_>) -> Result<Encoding> {
    let mut encoding: Encoding = file.json("encoding")?;
    encoding.missing_values.extend(migrate::missing_values(&file.header));
    let mut strings = file.strings("levels")?.into_iter();
    for (levels, count) in encoding.vocabularies().zip(file.numbers::<u64>("levels.counts")?) {
        *levels = strings.by_ref().take(count as usize).collect();
    }
    if file.has("text.coefficients") {
        let mut values = file.floats("text.coefficients")?.into_iter();
        for scored in &mut encoding.scored_texts {
            scored.coefficients =
                values.by_ref().take(scored.text.phrases.len().saturating_mul(scored.outputs)).collect();
        }
    }
    if file.has("limits") {
        encoding.limits = file.floats("limits")?.as_chunks().0.to_vec();
    }
    let sound = encoding.is_sound() && strings.next().is_none();
    if sound { Ok(encoding) } else { Err(damaged("its columns contradict each other")) }
}

fn read_response(file: &Reader<'_>) -> Result<Response> {
    let response: Response = file.json("response")?;
    let classes = response.family.with(|loss| loss.classes());
    let sound = classes.is_none_or(|classes| classes >= 2)
        && response.sides.derived_offsets.iter().all(|offset| offset.is_sound())
        && response.sides.outcome.variables().all(|variable| variable.is_sound())
        && response.survival.is_some() == response.family.has_risk_sets()
        && response.classes.len() == classes.unwrap_or(0)
        && [0, response.classes.len()].contains(&response.class_weights.len())
        && response.family.with(|loss| loss.check()).is_ok()
        && response.targets.iter().all(|target| classes.is_none() && target.family.loss() == response.family.loss());
    if sound { Ok(response) } else { Err(damaged("its classes do not match its loss")) }
}

fn write_kernel(file: &mut Writer, kernel: &KernelMap) {
    let Features { dense, dense_width, sparse, .. } = &kernel.centers;
    file.json("kernel", &kernel.function);
    file.numbers("kernel.scales", kernel.scales.iter().copied(), None);
    file.numbers("centers.dense", (0..dense.len()).map(|at| dense.get(at)), Some(*dense_width));
    if let Some(matrix) = sparse {
        let entries = || (0..matrix.rows()).flat_map(|row| matrix.row(row));
        file.numbers("centers.starts", matrix.starts.iter().map(|start| (start - matrix.starts[0]) as u64), None);
        file.numbers("centers.columns", entries().map(|entry| entry.0 as u32), None);
        file.numbers("centers.values", entries().map(|entry| entry.1), None);
    }
}

fn read_kernel(file: &Reader<'_>, count: usize, width: usize) -> Result<KernelMap> {
    let dense = file.floats("centers.dense")?;
    let scales = file.floats("kernel.scales")?;
    let dense_width = dense.len() / count.max(1);
    let mut sparse = None;
    if file.has("centers.starts") {
        let starts = file.numbers::<u64>("centers.starts")?.into_iter().map(|start| start as usize).collect();
        let columns = file.numbers("centers.columns")?;
        let values = file.floats("centers.values")?;
        let sparse_width = width.saturating_sub(dense_width);
        sparse = Some(Csr::new(starts, columns.into(), Some(values.into()), sparse_width).map_err(damaged)?);
    }
    let sound =
        count > 0 && dense.len() == count * dense_width && sparse.as_ref().is_none_or(|matrix| matrix.rows() == count);
    let centers = Features::new(count, dense.into(), dense_width, sparse);
    if !sound || centers.width() != width || ![0, width].contains(&scales.len()) || width > u32::MAX as usize {
        return Err(damaged("its centres do not match its columns"));
    }
    let function: osculate_engine::design::Function = file.json("kernel")?;
    function.check().map_err(damaged)?;
    Ok(KernelMap::new(function, scales, centers, Precision::Double))
}
