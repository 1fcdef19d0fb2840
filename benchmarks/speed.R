# Times one R package on one sample for speed.py: Rscript speed.R gmmsslm|mclust FOLDER LIMIT
# Prints its CPU seconds and log-likelihood, or nothing if it could not finish within LIMIT seconds.
arguments <- commandArgs(trailingOnly = TRUE)
package <- arguments[1]
suppressMessages(library(package, character.only = TRUE))
table <- as.matrix(read.csv(file.path(arguments[2], "sample.csv")))
dat <- table[, -ncol(table)]
zm <- table[, ncol(table)]
g <- max(zm, na.rm = TRUE)
p <- ncol(dat)
cpu <- function(expression) sum(system.time(expression)[1:2])

if (package == "mclust") {
  run <- function() MclustSSC(dat, zm, G = g, modelNames = "VVV", verbose = FALSE)
  seconds <- cpu(fit <- run())
  # R's clock ticks in milliseconds, and a first call compiles.
  if (seconds < 1) seconds <- median(replicate(5, cpu(for (i in 1:10) run()) / 10))
  cat(seconds, format(fit$loglik, digits = 15))
} else {
  par <- scan(file.path(arguments[2], "start.txt"), quiet = TRUE)
  start <- par2list(par, g, p, ncov = 2, type = "full")
  once <- cpu(neg_objective_function(dat, zm, g, par, ncov = 2, type = "full"))
  # A numerical gradient costs an evaluation per parameter, and no fit needs as few as 20.
  if (20 * length(par) * once < as.numeric(arguments[3])) {
    seconds <- cpu(fit <- gmmsslm(dat, zm, paralist = start[1:3], xi = start$xi, type = "full"))
    cat(seconds, format(-fit@objective, digits = 15))
  }
}
