# Writes mgcv.csv: a small table, and what mgcv makes of it. Run it from this folder.
library(mgcv)
set.seed(1)
n <- 500
d <- data.frame(a = round(runif(n), 3), b = round(runif(n), 3), z = round(rnorm(n), 3))
d$g <- factor(sample(letters[1:12], n, replace = TRUE))
score <- sin(6 * d$a) + 3 * (d$b - 0.4)^2 + 0.3 * d$z + rnorm(12, sd = 0.5)[d$g]
d$squared <- round(rnorm(n, score, 0.5), 3)
d$poisson <- rpois(n, exp(score))
d$logistic <- rbinom(n, 1, plogis(2 * score - 1))
d$gamma <- round(rgamma(n, 4, 4 / exp(score)), 3)
families <- list(squared = gaussian(), poisson = poisson(), logistic = binomial(), gamma = Gamma("log"))
for (loss in names(families)) {
  d$y <- d[[loss]]
  fit <- gam(y ~ s(a, k = 12) + s(b, k = 12) + s(g, bs = "re") + z, families[[loss]], d, method = "REML", select = TRUE)
  found <- predict(fit, se.fit = TRUE)
  d[[paste0(loss, "_score")]] <- round(found$fit, 4)
  d[[paste0(loss, "_error")]] <- round(found$se.fit, 4)
  d[[paste0(loss, "_leverage")]] <- round(fit$hat, 5)
}
d$y <- NULL
write.csv(d, "mgcv.csv", row.names = FALSE, quote = FALSE)
