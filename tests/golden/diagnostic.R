# Prints diagnostic.csv, from the root of the project: Rscript tests/golden/diagnostic.R
suppressMessages({library(pROC); library(epiR); library(rms); library(dcurves)})
d <- read.csv("data/haberman.csv")
d$died <- as.numeric(d$class == 2)
# The risks are rounded, so that many rows tie, and some lie exactly on each threshold.
d$risk <- round(plogis(-2.5 + 0.02 * d$age + 0.09 * d$nodes), 2)
thresholds <- c(0.18, 0.2, 0.25, 0.3, 0.35)

rows <- NULL
record <- function(package, term, estimate, low = NA, high = NA, threshold = NA) {
  rows <<- rbind(rows, data.frame(package, term, threshold, estimate, low, high))
}

curves <- lapply(d[c("risk", "nodes", "year")], function(score) {
  roc(d$died, score, levels = c(0, 1), direction = "<")
})
for (name in names(curves)) {
  record("pROC", paste0("auc_", name), as.numeric(auc(curves[[name]])))
  record("pROC", paste0("se_", name), sqrt(var(curves[[name]], method = "delong")))
  record("pROC", paste0("youden_", name), coords(curves[[name]], "best", best.method = "youden")$threshold)
}
paired <- roc.test(curves$risk, curves$nodes, method = "delong", paired = TRUE)
record("pROC", "difference", -diff(unname(paired$estimate)), paired$conf.int[1], paired$conf.int[2])

terms <- c(tp = "share", se = "sensitivity", sp = "specificity", pv.pos = "ppv", pv.neg = "npv",
           lr.pos = "lr_positive", lr.neg = "lr_negative", youden = "youden")
for (threshold in thresholds) {
  counts <- table(factor(d$risk >= threshold, c(TRUE, FALSE)), factor(d$died, c(1, 0)))
  detail <- epi.tests(counts, method = "wilson")$detail
  for (statistic in names(terms)) {
    line <- detail[detail$statistic == statistic, ]
    record("epiR", terms[[statistic]], line$est, line$lower, line$upper, threshold)
  }
}

validation <- val.prob(d$risk, d$died, pl = FALSE)
record("rms", c("calibration_slope", "calibration_intercept", "brier"),
       unname(validation[c("Slope", "Intercept", "Brier")]))

benefits <- dca(died ~ risk, d, thresholds = thresholds)$dca
benefits <- benefits[benefits$variable == "risk", ]
record("dcurves", "net_benefit", benefits$net_benefit, threshold = benefits$threshold)

write.csv(rows, row.names = FALSE)
