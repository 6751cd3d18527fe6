"""Agreement with R on its own data sets, and the speed of the statistician's losses and of many targets.

    python benchmarks/statistician.py DATA [JOB ...]

The jobs are agreement, textbook, additive, overdispersed, median, cox, many-targets and ordinal.
It needs Rscript, with MASS, mgcv, quantreg, sandwich and survival.
"""

import io
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.base import clone
from sklearn.linear_model import RidgeCV

from measure import seconds
from osculate import AdditiveClassifier, AdditiveRegressor, GLMRegressor, LogisticRegression, anova
from workloads import fashion

PRELUDE = "options(digits = 17); library(MASS); library(splines); library(survival)"
EXACT = "control = glm.control(1e-14, 100)"


def in_r(code: str, data: pd.DataFrame | None = None) -> pd.DataFrame:
    """The value of the code's last expression, which may use `data`."""
    with tempfile.TemporaryDirectory() as folder:
        script = f"{PRELUDE}; write.csv({{ {code} }}, row.names = FALSE)"
        if data is not None:
            data.to_csv(Path(folder, "data.csv"), index=False)
            script = f'data <- read.csv("data.csv", stringsAsFactors = TRUE); {script}'
        done = subprocess.run(["Rscript", "-e", script], cwd=folder, check=True, capture_output=True, text=True)
    return pd.read_csv(io.StringIO(done.stdout), keep_default_na=False)


def compare(name: str, summary: Any, fit: str, covariance: str = "vcov(m)", estimates: str = "coef(m)") -> None:
    theirs = in_r(f"m <- {fit}; cbind({estimates}, sqrt(diag({covariance})))").to_numpy()
    print(f"{name:28} {np.abs(np.c_[summary.estimate, summary.std_error] / theirs - 1).max():.1e}")


def agreement(_: Path) -> None:
    """The largest relative difference in any coefficient or standard error."""
    quine, births, houses = in_r("quine"), in_r("birthwt"), in_r("Boston")
    for name, model, rows, fit in [
        ("squared", GLMRegressor(formula="medv ~ ."), houses, "lm(medv ~ ., Boston)"),
        (
            "logistic",
            LogisticRegression(C=np.inf, formula="low ~ age + lwt + smoke"),
            births,
            f"glm(low ~ age + lwt + smoke, binomial, birthwt, {EXACT})",
        ),
        ("poisson", GLMRegressor(loss="poisson", formula="Days ~ ."), quine, f"glm(Days ~ ., poisson, quine, {EXACT})"),
    ]:
        compare(name, model.fit(rows).summary(rows, robust="classical"), fit)
        for kind in ("HC0", "HC1", "HC2", "HC3"):
            compare(f"{name}, {kind}", model.summary(rows, robust=kind), fit, f'sandwich::vcovHC(m, "{kind}")')
        clustered = 'sandwich::vcovCL(m, cluster = (seq_len(nobs(m)) - 1) %/% 5, type = "HC1")'
        compare(f"{name}, clustered", model.summary(rows, cluster=np.arange(len(rows)) // 5), fit, clustered)
        ways = pd.DataFrame({"a": np.arange(len(rows)) // 5, "b": np.arange(len(rows)) % 23})
        both = "data.frame(a = (seq_len(nobs(m)) - 1) %/% 5, b = (seq_len(nobs(m)) - 1) %% 23)"
        clustered = f'sandwich::vcovCL(m, cluster = {both}, type = "HC1")'
        compare(f"{name}, two ways", model.summary(rows, cluster=ways), fit, clustered)
    model = GLMRegressor(loss="gamma", formula="medv ~ .").fit(houses)
    compare("gamma", model.summary(houses), f'glm(medv ~ ., Gamma("log"), Boston, {EXACT})')
    model = GLMRegressor(loss="negative_binomial", formula="Days ~ .").fit(quine)
    compare("negative binomial", model.summary(quine), f"glm.nb(Days ~ ., quine, {EXACT})")
    girls = in_r("menarche")
    rows = girls[["Age"]], girls.Menarche / girls.Total, girls.Total
    fit = f"glm(Menarche / Total ~ Age, binomial, menarche, weights = Total, {EXACT})"
    compare("binomial", GLMRegressor(loss="binomial").fit(*rows).summary(*rows, robust="classical"), fit)
    every = "housing[rep(seq_len(72), housing$Freq), ]"
    tenants = in_r(every)
    tenants["Infl"] = pd.Categorical(tenants.Infl, ["Low", "Medium", "High"])
    model = LogisticRegression(C=np.inf, ordinal=["Low", "Medium", "High"], formula="Sat ~ Infl").fit(tenants)
    fit = f"polr(Sat ~ Infl, {every}, Hess = TRUE, control = list(reltol = 1e-16, maxit = 1000))"
    compare("ordinal", model.summary(tenants), fit, estimates="c(coef(m), m$zeta)")
    for quantile in (0.1, 0.5, 0.9):
        ours = GLMRegressor(loss="quantile", quantile=quantile, formula="medv ~ .").fit(houses).report_.objective
        simplex = in_r(f"quantreg::rq(medv ~ ., {quantile}, Boston)$rho / 506").iloc[0, 0]
        print(f"{f'quantile {quantile}, objective':28} {ours / simplex - 1:.1e}")


# For each: the data in R, the family, and a formula that both read alike but for the size of a basis.
TEXTBOOK_MODELS = {
    "motorcycle": ("mcycle", "squared", "accel ~ s(times, k=20)"),
    "ozone": ("na.omit(airquality)", "squared", "Ozone ~ Solar.R + s(Wind, k=10) + s(Temp, k=10)"),
    "trees": ("trees", "gamma", "Volume ~ Height + s(Girth, k=10)"),
    "houses": ("Boston", "squared", "medv ~ chas + ptratio + s(lstat, k=10) + s(rm, k=10)"),
    "cars": ("mtcars", "squared", "mpg ~ wt + s(hp, k=8)"),
    "diabetes": (
        "transform(Pima.te, type = 1 * (type == 'Yes'))",
        "logistic",
        "type ~ npreg + s(glu, k=10) + s(bmi, k=10)",
    ),
    "births": ("birthwt", "logistic", "low ~ smoke + ht + s(lwt, k=10)"),
    "earthquakes": ("quakes", "poisson", "stations ~ depth + s(mag, k=10)"),
    "seizures": ("epil", "negative_binomial", "y ~ trt + lage + s(lbase, k=10)"),
    "chicks": (
        "transform(ChickWeight, Chick = paste0('c', Chick))",
        "squared",
        "weight ~ s(Time, k=8) + s(Chick, bs='re')",
    ),
}
FAMILIES = {"squared": "gaussian", "gamma": "Gamma('log')", "logistic": "binomial", "poisson": "poisson"}


def textbook(_: Path) -> None:
    """The same for other links, for Cox regression, and for what follows a fit."""

    def show(name: str, ours: Any, code: str) -> None:
        theirs = in_r(code).iloc[:, 0].to_numpy(float)
        print(f"{name:28} {np.abs(ours - theirs).max() / np.abs(theirs).max():.1e}")

    girls, births, houses, veterans = map(in_r, ("menarche", "birthwt", "Boston", "veteran"))
    for link in ("probit", "cloglog"):
        formula = "cbind(Menarche, Total - Menarche) ~ Age"
        model = GLMRegressor(loss="binomial", link=link, formula=formula).fit(girls)
        compare(
            link, model.summary(girls, robust="classical"), f'glm({formula}, binomial("{link}"), menarche, {EXACT})'
        )
        every = "housing[rep(seq_len(72), housing$Freq), ]"
        tenants = in_r(every)
        model = LogisticRegression(C=np.inf, link=link, ordinal=["Low", "Medium", "High"], formula="Sat ~ Cont")
        fit = f'polr(Sat ~ relevel(Cont, "High"), {every}, method = "{link}"'
        fit += ", Hess = TRUE, control = list(reltol = 1e-16))"
        compare(f"ordered {link}", model.fit(tenants).summary(tenants), fit, estimates="c(coef(m), m$zeta)")
    formula = "medv ~ ns(lstat, df = 4) + bs(rm, df = 5) + scale(age)"
    model = GLMRegressor(link="log", formula=formula).fit(houses)
    compare("log link, splines", model.summary(houses), f'glm({formula}, gaussian("log"), Boston, {EXACT})')

    formula, weights = "Surv(time, status) ~ karno + age + strata(celltype)", 1 + veterans.index % 4 / 2
    fit = f"coxph({formula}, veteran, eps = 1e-11"
    model = GLMRegressor(loss="cox", formula=formula).fit(veterans)
    compare("cox", model.summary(veterans), f"{fit})")
    compare("cox, robust", model.summary(veterans, robust=True), f"{fit}, robust = TRUE)")
    compare("cox, clustered", model.summary(veterans, cluster=veterans.index // 3), f"{fit}, cluster = 0:136 %/% 3)")
    show("cox, residuals", model.residuals(veterans), f'resid({fit}), "deviance")')
    show("cox, concordance", model.score(veterans), f"concordance({fit}))$concordance")
    curve = f"summary(survfit({fit}), veteran[1, ]), times = c(10, 100))$surv"
    show("cox, survival", model.predict_survival(veterans[:1], [10, 100])[0], curve)
    small = GLMRegressor(loss="cox", formula=formula.replace("+ age", "")).fit(veterans)
    show("cox, anova", anova(small, model).p_value[1], f"anova({fit.replace('+ age', '')}), {fit}))[2, 4]")
    model.fit(veterans, sample_weight=weights)
    compare("cox, weighted", model.summary(veterans), f"{fit}, weights = 1 + 0:136 %% 4 / 2)")

    for estimator, target, family, test in [
        (LogisticRegression(C=np.inf), "low", "binomial", "Chisq"),
        (GLMRegressor(loss="poisson"), "ftv", "poisson", "Chisq"),
        (GLMRegressor(loss="gamma"), "bwt", 'Gamma("log")', "F"),
    ]:
        formulas = f"{target} ~ age", f"{target} ~ age + lwt + factor(race)"
        small, large = (clone(estimator).set_params(formula=formula).fit(births) for formula in formulas)
        fits = [f"glm({formula}, {family}, birthwt, {EXACT})" for formula in formulas]
        found = anova(small, large).p_value[1]
        show(f"{family}, anova", found, f'rev(anova({fits[0]}, {fits[1]}, test = "{test}"))[2, 1]')
        show(f"{family}, leverage", large.leverage(births), f"hatvalues({fits[1]})")
        for kind in ("response", "pearson", "deviance"):
            show(f"{family}, {kind}", large.residuals(births, kind=kind), f'resid({fits[1]}, "{kind}")')


def additive(_: Path) -> None:
    """Classical errors of the plain coefficients, the mean width of the bands, the degrees of freedom and the AIC."""
    print(f"{'':12} {'errors':>14} {'bands':>6} {'edf':>6} {'mgcv':>6} {'AIC':>8} {'mgcv':>8}")
    for name, (source, loss, formula) in TEXTBOOK_MODELS.items():
        rows = in_r(source)
        estimator = AdditiveClassifier if loss == "logistic" else AdditiveRegressor
        model = estimator(loss=loss, formula=formula).fit(rows)
        summary = model.summary(rows, robust="classical")
        fit = f"library(mgcv); m <- gam({formula}, {FAMILIES.get(loss, 'nb()')}, data, method = 'REML')"
        bands = "p <- predict(m, se.fit = TRUE)"
        figures = "c(sum(m$edf), AIC(m), mean(p$se.fit), summary(m)$p.table[, 2])"
        edf, aic, band, *errors = in_r(f"{fit}; {bands}; {figures}", rows).iloc[:, 0]
        ratios = summary.std_error / errors
        ends = model.predict_interval(rows, level=0.6827)
        scores = ends if loss == "squared" else logit(ends) if loss == "logistic" else np.log(ends)
        width = np.mean(scores[:, 1] - scores[:, 0]) / 2 / band
        own = len(rows) - summary.df_residual
        of_errors = f"{ratios.min():6.2f} to {ratios.max():4.2f} {width:6.2f}"
        print(f"{name:12} {of_errors} {own:6.1f} {edf:6.1f} {summary.aic:8.1f} {aic:8.1f}")


def best_seconds(model: Any, *rows: Any) -> float:
    return min(seconds(model.fit, *rows) for _ in range(3))


def report(name: str, ours: float, theirs: float, answers: str) -> None:
    print(f"{name}: {ours:.3f} s against {theirs:.3f} s, a ratio of {theirs / ours:.2f}; {answers}")


def policies(data: Path) -> pd.DataFrame:
    return pd.read_parquet(data / "fremtpl2/fremtpl2.parquet").drop(columns="ClaimAmount")


def overdispersed(data: Path) -> None:
    table, model = policies(data), GLMRegressor(loss="negative_binomial")
    fit = "m <- glm.nb(ClaimNb ~ . - Exposure + offset(log(Exposure)), data)"
    theirs, theta = in_r(f"c(system.time({fit})[[3]], m$theta)", table).iloc[:, 0]
    ours = best_seconds(model, table.drop(columns=["ClaimNb", "Exposure"]), table.ClaimNb, None, np.log(table.Exposure))
    report("overdispersed", ours, theirs, f"theta {model.theta_:.6f} against {theta:.6f}")


def median(_: Path) -> None:
    rng, model = np.random.default_rng(0), GLMRegressor(loss="quantile")
    X = rng.normal(size=(100_000, 30)) @ rng.normal(size=(30, 30))
    y = X[:, :5].sum(1) + (1 + np.abs(X[:, 0]) / 5) * rng.standard_t(2, len(X))
    prepare, fit = "library(quantreg); X <- cbind(1, as.matrix(data[1:30]))", 'm <- rq.fit(X, data$y, method = "fn")'
    code = f"{prepare}; c(system.time({fit})[[3]], mean(abs(m$residuals)) / 2)"
    theirs, loss = in_r(code, pd.DataFrame(X).assign(y=y)).iloc[:, 0]
    report("median", best_seconds(model, X, y), theirs, f"loss {model.report_.objective:.10f} against {loss:.10f}")


def cox(_: Path) -> None:
    rng, model = np.random.default_rng(0), GLMRegressor(loss="cox")
    X = rng.normal(size=(500_000, 40)) @ (np.eye(40) + rng.normal(size=(40, 40)) / 5)
    days, lost = np.ceil(rng.exponential(400 / np.exp(X[:, :8].sum(1) / 5))), rng.integers(1, 1001, len(X))
    y = np.rec.fromarrays([days <= lost, np.minimum(days, lost)], dtype=[("event", bool), ("days", float)])
    code = "c(system.time(m <- coxph(Surv(days, event) ~ ., data))[[3]], -m$loglik[2] / nrow(data))"
    theirs, loss = in_r(code, pd.DataFrame(X).assign(days=y.days, event=1 * y.event)).iloc[:, 0]
    report("cox", best_seconds(model, X, y), theirs, f"loss {model.report_.objective:.10f} against {loss:.10f}")


def many_targets(data: Path) -> None:
    halves = (np.hsplit(fashion(data, part)[0].astype(float), 2) for part in ("train", "t10k"))
    (X, Y), (X_test, Y_test) = (map(np.ascontiguousarray, pair) for pair in halves)
    models = GLMRegressor(alpha="auto"), RidgeCV(np.logspace(-2, 3, 11), alpha_per_target=True)
    ours, theirs = (best_seconds(model, X, Y) for model in models)
    errors = [np.mean((model.predict(X_test) - Y_test) ** 2) for model in models]
    report("many-targets", ours, theirs, f"test error {errors[0]:.6f} against {errors[1]:.6f}")


def ordinal(data: Path) -> None:
    X = policies(data)
    claims = X.pop("ClaimNb").clip(upper=3)
    ours = best_seconds(LogisticRegression(C=np.inf, ordinal=True), X, claims)
    report("ordinal", ours, best_seconds(LogisticRegression(C=np.inf), X, claims > 0), "the peer is our logistic fit")


if __name__ == "__main__":
    for job in (agreement, textbook, additive, overdispersed, median, cox, many_targets, ordinal):
        if job.__name__.replace("_", "-") in sys.argv[2:] or len(sys.argv) == 2:
            job(Path(sys.argv[1]))
