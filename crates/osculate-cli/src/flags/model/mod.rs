//! What to fit, and how.

mod check;
mod estimator;

use std::path::{Path, PathBuf};

use clap::Args;
use osculate::internal::{LossSettings, find_column};
use osculate::{
    Activation, Alpha, Centers, ClassWeight, Clip, Gamma, Kernel, KernelSettings, L1Groups, Link, Loss, Missing,
    Preconditioner, Solver,
};

use crate::flags::statistics::StatisticsFlags;
use crate::flags::terms::TermFlags;
use crate::flags::values::{self, Count, choice};
use crate::{Error, Result};

const COLUMNS: &str = "Columns";
const MODEL: &str = "Model";
const KERNEL: &str = "Kernel machine";
pub const NEURON: &str = "Single neuron";
const SOLVER: &str = "Solver";

#[derive(Args, Clone)]
pub struct ModelFlags {
    /// The column to predict. A LIBSVM file needs none, and nor does a formula that names it. Repeat it for several
    #[arg(long = "target", id = "target", value_name = "COLUMN", help_heading = COLUMNS)]
    pub targets: Vec<String>,
    /// A column of row weights
    #[arg(long, value_name = "COLUMN", help_heading = COLUMNS, aliases = ["sample-weight", "weight-column"])]
    pub weight: Option<String>,
    /// A column that is added to the score
    #[arg(long, value_name = "COLUMN", help_heading = COLUMNS, alias = "offset-column")]
    pub offset: Option<String>,
    /// A column E: fits target / E with weight E, and multiplies predictions by E
    #[arg(long, value_name = "COLUMN", help_heading = COLUMNS, alias = "exposure-column")]
    pub exposure: Option<String>,
    /// Columns to read as categories, separated by commas. Words are, unless they are free text or identify each row
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', help_heading = COLUMNS)]
    pub categorical: Vec<String>,
    /// Columns to read as free text, separated by commas. Those of sentences that seldom recur are
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', help_heading = COLUMNS)]
    pub text: Vec<String>,
    /// Columns to read as numbers although some start with a zero, separated by commas
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', help_heading = COLUMNS)]
    pub numeric: Vec<String>,
    /// The positive class. With more than two, it is fitted against the rest [default: the last]
    #[arg(long, value_name = "LABEL", help_heading = COLUMNS)]
    pub positive: Option<String>,
    /// The level that gets no coefficient, or the value of a smooth that has the factor 1. May be repeated
    #[arg(long, value_name = "COLUMN=LEVEL", value_parser = values::reference, help_heading = COLUMNS)]
    reference: Vec<(String, String)>,
    /// Adds the interaction of two categorical columns. May be repeated
    #[arg(long, value_name = "A:B", value_delimiter = ',', value_parser = values::cross, help_heading = COLUMNS)]
    cross: Vec<(String, String)>,
    /// Hashes all indicators into 2^N features
    #[arg(long, value_name = "N", help_heading = COLUMNS)]
    pub hash_bits: Option<u32>,
    /// What to do with a missing cell
    #[arg(long, value_name = "RULE", default_value = "fill", help_heading = COLUMNS)]
    #[arg(value_parser = choice::<Missing>(Missing::NAMES))]
    missing: Missing,

    /// The loss, or crf to tag sequences [default: guessed from the target, and announced]
    #[arg(long, value_name = "L", help_heading = MODEL)]
    #[arg(value_parser = choice::<String>(Loss::NAMES.iter().chain(&["crf"])))]
    pub loss: Option<String>,
    /// How the score becomes the mean, where the loss leaves a choice [default: logit for classes or a share]
    #[arg(long, value_name = "LINK", value_parser = choice::<Link>(Link::NAMES), help_heading = MODEL)]
    link: Option<Link>,
    /// The strength of the penalty, a list such as 1,0.1,0.01 to choose from, or auto [default: auto; 0 for a neuron]
    #[arg(long, value_name = "A", value_parser = values::alpha, help_heading = MODEL)]
    alpha: Option<Alpha>,
    /// scikit-learn's C, in place of --alpha: alpha = 1 / (C x total weight)
    #[arg(long = "C", short = 'C', alias = "c", value_name = "C", conflicts_with = "alpha", help_heading = MODEL)]
    inverse_penalty: Option<f64>,
    /// The L1 share of the penalty: 0 is ridge, 1 the lasso
    #[arg(long, value_name = "R", default_value_t = 0.0, help_heading = MODEL)]
    pub l1_ratio: f64,
    /// Makes the L1 share a group lasso: terms, or COLUMN=GROUP,... for columns that enter or leave together
    #[arg(long, value_name = "GROUPS", value_parser = values::l1_groups, help_heading = MODEL)]
    pub l1_groups: Option<L1Groups>,
    /// Lets the penalty or kernel see numeric columns in their own units
    #[arg(long, alias = "no-standardise", help_heading = MODEL)]
    no_standardize: bool,
    #[arg(long, alias = "standardise", overrides_with = "no_standardize", hide = true)]
    standardize: bool,
    /// Fits no intercept
    #[arg(long, visible_alias = "no-intercept", help_heading = MODEL)]
    no_fit_intercept: bool,
    #[arg(long, overrides_with = "no_fit_intercept", hide = true)]
    fit_intercept: bool,
    /// balanced, or a list such as yes=5,no=1
    #[arg(long, value_name = "WEIGHTS", value_parser = values::class_weight, help_heading = MODEL)]
    #[arg(allow_hyphen_values = true)]
    class_weight: Option<ClassWeight>,
    /// The power of the tweedie loss, from 1 to 2
    #[arg(long, value_name = "P", default_value_t = LossSettings::default().power, help_heading = MODEL)]
    power: f64,
    /// The residual at which the logcosh loss turns from squared to absolute
    #[arg(long, value_name = "C", default_value_t = LossSettings::default().scale, help_heading = MODEL)]
    scale: f64,

    /// Fits a kernel machine. auto learns its kernel from a raw table
    #[arg(long, value_name = "K", value_parser = choice::<Kernel>(Kernel::NAMES), help_heading = KERNEL)]
    kernel: Option<Kernel>,
    /// A number, one for each column as A,B,C, median (of the distances), or scale or auto as in scikit-learn
    #[arg(long, value_name = "G", default_value = "median", value_parser = values::gamma, help_heading = KERNEL)]
    gamma: Gamma,
    /// The number of centres
    #[arg(long, value_name = "M", default_value = "auto", value_parser = values::count, help_heading = KERNEL)]
    #[arg(alias = "n-centres")]
    n_centers: Count,
    /// blended; uniform or leverage, which keep training rows in the model; or a file of centres
    #[arg(long, value_name = "HOW", default_value = "blended", value_parser = center_choice, help_heading = KERNEL)]
    #[arg(alias = "centres")]
    pub centers: CenterChoice,
    /// The degree of the polynomial kernel
    #[arg(long, value_name = "N", default_value_t = KernelSettings::default().degree, help_heading = KERNEL)]
    degree: u32,
    /// The constant of the polynomial kernel
    #[arg(long, value_name = "C", default_value_t = KernelSettings::default().coef0, help_heading = KERNEL)]
    coef0: f64,

    /// Fits a robust single neuron
    #[arg(long, value_name = "A", value_parser = choice::<Activation>(Activation::NAMES), help_heading = NEURON)]
    #[arg(conflicts_with = "kernel")]
    pub activation: Option<Activation>,
    /// Deals with wild labels: auto, none, or a size to cut them at [default: none; auto for a neuron]
    #[arg(long, value_name = "M", value_parser = values::clip, help_heading = MODEL)]
    pub clip: Option<Clip>,
    /// A bound on the norm of the coefficients
    #[arg(long, value_name = "W", help_heading = NEURON)]
    radius: Option<f64>,
    /// Stops at the convex surrogate's minimum
    #[arg(long, help_heading = NEURON)]
    no_refine: bool,
    #[arg(long, overrides_with = "no_refine", hide = true)]
    refine: bool,
    /// The step of --solver sgd [default: from the data]
    #[arg(long, value_name = "STEP", help_heading = NEURON)]
    learning_rate: Option<f64>,
    /// The rows in a step of --solver sgd [default: from the data]
    #[arg(long, value_name = "ROWS", help_heading = NEURON)]
    batch_size: Option<usize>,

    /// The optimiser
    #[arg(long, value_name = "S", default_value = "newton", help_heading = SOLVER)]
    #[arg(value_parser = choice::<Solver>(Solver::NAMES))]
    pub solver: Solver,
    /// How Newton approximates the Hessian of a linear model
    #[arg(long, value_name = "P", default_value = "auto", help_heading = SOLVER)]
    #[arg(value_parser = choice::<Preconditioner>(Preconditioner::NAMES))]
    preconditioner: Preconditioner,
    /// The relative gap at which to stop [default: 1e-8; 5e-3 with a kernel; 1e-5 for a CRF]
    #[arg(long, value_name = "T", help_heading = SOLVER)]
    pub tol: Option<f64>,
    /// The most Newton steps, or epochs
    #[arg(long, value_name = "N", help_heading = SOLVER)]
    pub max_iter: Option<usize>,
    /// Seeds every random choice
    #[arg(long, value_name = "N", default_value_t = 0, alias = "random-state", help_heading = SOLVER)]
    pub seed: u64,

    #[command(flatten)]
    pub terms: TermFlags,
    #[command(flatten)]
    pub statistics: StatisticsFlags,
}

#[derive(Clone)]
pub enum CenterChoice {
    Drawn(Centers),
    File(PathBuf),
}

fn center_choice(text: &str) -> Result<CenterChoice, &'static str> {
    match text.parse() {
        Ok(rule) => Ok(CenterChoice::Drawn(rule)),
        Err(_) if PathBuf::from(text).exists() => Ok(CenterChoice::File(text.into())),
        Err(_) => Err("it must be blended, uniform, leverage or a file that exists"),
    }
}

impl ModelFlags {
    pub fn is_crf(&self) -> bool {
        self.loss.as_deref() == Some("crf")
    }

    /// With the target that a formula names, if no flag does.
    pub fn completed(&self) -> Result<Self> {
        let named = self.terms.outcome()?.column.filter(|_| self.targets.is_empty());
        Ok(Self { targets: self.targets.iter().cloned().chain(named).collect(), ..self.clone() })
    }

    /// Whether a formula, a cross or a reference names this column, or it has a job such as that of a weight.
    pub fn reads(&self, column: &str) -> bool {
        let crossed =
            self.cross.iter().flat_map(|pair| [&pair.0, &pair.1]).chain(self.reference.iter().map(|pair| &pair.0));
        let sides = [&self.weight, &self.statistics.trials, &self.offset, &self.exposure, &self.statistics.event]
            .into_iter()
            .flatten()
            .chain(&self.statistics.strata);
        let formula = self.terms.formula.as_deref().unwrap_or_default();
        let words = formula.split(|letter: char| !(letter.is_alphanumeric() || "_.".contains(letter)));
        let quoted = formula.split('`').skip(1).step_by(2);
        let mut names = crossed.chain(sides).map(String::as_str).chain(words).chain(quoted);
        names.any(|name| find_column(&[column], name).is_ok())
    }

    /// Whether the cells of the target are the classes of this loss.
    pub fn has_classes(&self, loss: Loss) -> Result<bool> {
        Ok(loss.classifies() && !self.terms.outcome()?.is_derived())
    }

    /// The loss, unless it is left to be guessed.
    pub fn stated_loss(&self) -> Result<Option<Loss>> {
        if self.is_crf() {
            return Err(Error::input("--loss crf is only for osculate fit"));
        }
        let implied = self.activation.map(|_| Loss::Squared).or(self.positive.as_ref().map(|_| Loss::Logistic));
        // Several targets are numbers, and share one loss.
        let of_several =
            (self.targets.len() > 1).then_some(if self.exposure.is_some() { Loss::Poisson } else { Loss::Squared });
        let implied =
            implied.or(self.statistics.implied_loss()).or(self.terms.outcome()?.implied_loss()).or(of_several);
        let named = self.loss.as_deref().map(|name| Loss::named(name, self.loss_settings()));
        Ok(named.transpose()?.or(implied))
    }

    /// Every file that a fit reads.
    pub fn inputs<'a>(&'a self, data: &'a Path, test: Option<&'a Path>) -> Result<Vec<&'a Path>> {
        let centers = if let CenterChoice::File(path) = &self.centers { Some(path.as_path()) } else { None };
        let inputs: Vec<&Path> = [Some(data), test, centers].into_iter().flatten().collect();
        let is_sound = inputs.iter().filter(|&&input| input == "-").count() <= 1;
        is_sound.then_some(inputs).ok_or_else(|| Error::input("standard input can be read only once"))
    }

    fn loss_settings(&self) -> LossSettings {
        let StatisticsFlags { theta, quantile, .. } = self.statistics;
        LossSettings { power: self.power, scale: self.scale, theta: theta.0, quantile }
    }

    fn alpha(&self) -> Alpha {
        let default = if self.activation.is_some() { Alpha::Value(0.0) } else { Alpha::Auto };
        self.alpha.clone().or(self.inverse_penalty.map(Alpha::C)).unwrap_or(default)
    }
}
