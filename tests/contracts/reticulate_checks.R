# These checks run after the script of "Coming from R", and use its variables.

is_plain_table <- function(table) {
  is.data.frame(table) && all(vapply(table, is.atomic, TRUE)) && all(lengths(table) == nrow(table))
}
stopifnot(
  is_plain_table(estimates),
  is_plain_table(metrics),
  is_plain_table(gm$glance(fit)),
  is_plain_table(gm$tidy(auto)),
  is_plain_table(gm$augment(auto)),
  is.character(estimates$term),
  length(fit$pi) == 2,
  abs(rate - pnorm(-sqrt(5) / 2)) < 0.03,  # the Bayes error, since the squared distance is 5
  is.factor(predicted),
  identical(levels(predicted), levels(truth)),
  mean(predicted == truth) > 0.8
)

# Every kind of NA gives the fit that the numeric NA does.
means <- function(...) unname(as.matrix(gm$gmmsslm(..., type = "ign", ncov = 1)$mu))
expected <- means(dat, as.numeric(zm))
stopifnot(all.equal(means(dat, zm), expected))
for (labels in list(as.numeric(zm), zm, zm == 2, letters[zm], factor(zm))) {
  stopifnot(
    all.equal(means(data.frame(dat, labels), "labels"), expected),
    all.equal(means(dat, data.frame(labels)), expected),
    length(gm$as_votes(data.frame(a = labels, b = rev(labels)))$classes$tolist()) == 2
  )
  refusal <- tryCatch(gm$study(dat, clust, groups = data.frame(labels)), error = conditionMessage)
  stopifnot(grepl("groups is missing", refusal))
}

counts <- replace(round(10 * dat[, 1]), 1:5, NA)
stopifnot(all.equal(
  means(data.frame(a = as.integer(counts), b = dat[, 2]), zm),
  means(cbind(counts, dat[, 2]), zm)
))
flag <- replace(seq_along(zm) %% 2 == 0, 1:5, NA)
stopifnot(all.equal(means(data.frame(dat, flag), zm), means(data.frame(dat, flag + 0), zm)))
