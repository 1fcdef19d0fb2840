# Prints two_phase.csv, from the root of the project: Rscript tests/golden/two_phase.R
# Phase 1 has a label and a prediction for every row, and phase 2 the true class of some rows.
suppressMessages(library(survey))
d <- read.csv("data/haberman.csv")
d$row <- seq_len(nrow(d)) - 1
d$truth <- as.numeric(d$class == 2)
d$label <- ifelse(d$row %% 7 == 0, 1 - d$truth, d$truth)
d$predicted <- as.numeric(d$nodes >= 3)
d$drawn <- d$row %% ifelse(d$predicted == 1, 2, 4) == 0

# Each metric is a ratio of two totals, given a class y for each row.
ratios <- function(y) with(d, list(
  error = cbind(y != predicted, 1),
  prevalence = cbind(y, 1),
  sensitivity = cbind(y * predicted, y),
  specificity = cbind((1 - y) * (1 - predicted), 1 - y),
  ppv = cbind(y * predicted, predicted),
  npv = cbind((1 - y) * (1 - predicted), 1 - predicted)
))
design <- function(data) twophase(list(~1, ~1), strata = list(NULL, ~stratum), subset = ~drawn, data = data)

rows <- NULL
for (metric in names(ratios(d$truth))) {
  true <- ratios(d$truth)[[metric]]
  working <- ratios(d$label)[[metric]]
  d[c("a", "b")] <- true
  d[c("residual_a", "residual_b")] <- true - working

  # If the strata are the cells of label and prediction, AIPW is survey's own estimator.
  d$stratum <- 2 * d$predicted + d$label
  fit <- svyratio(~a, ~b, design(d))
  rows <- rbind(rows, data.frame(strata = "cells", metric, estimate = coef(fit), se = SE(fit)))

  # Otherwise it is the difference estimator, whose variance in phase 2 is that of the residuals.
  d$stratum <- d$predicted
  totals <- colSums(working) + coef(svytotal(~residual_a + residual_b, design(d)))
  estimate <- totals[[1]] / totals[[2]]
  d$u <- (d$a - estimate * d$b) / totals[[2]]
  d$e <- (d$residual_a - estimate * d$residual_b) / totals[[2]]
  phases <- function(formula) attr(vcov(svytotal(formula, design(d))), "phases")
  se <- sqrt(c(phases(~u)$phase1 + phases(~e)$phase2))
  rows <- rbind(rows, data.frame(strata = "predicted", metric, estimate, se))
}
write.csv(rows, row.names = FALSE)
