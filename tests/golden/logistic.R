# Writes logistic.csv and logistic_drop1.csv, from the root of the project:
# Rscript tests/golden/logistic.R
d <- read.csv("data/haberman.csv")
d$era <- cut(d$year, c(0, 60, 64, 99), c("early", "middle", "late"))
exact <- list(epsilon = 1e-12)
two <- glm(class == 2 ~ age + era + nodes, binomial, d, control = exact)
quadratic <- glm(class == 2 ~ age + nodes + I(age^2) + I(age * nodes) + I(nodes^2), binomial, d, control = exact)
multinom <- function(formula) nnet::multinom(formula, d, reltol = 1e-14, Hess = TRUE, trace = FALSE)
three <- multinom(era ~ age + nodes)

# "covariance" is that of each term with the first.
report <- function(model, fit, estimate, limits) {
  std_error <- sqrt(diag(vcov(fit)))
  statistic <- estimate / std_error
  data.frame(model, estimate, std_error, statistic, p_value = 2 * pnorm(-abs(statistic)),
             conf_low = limits[, 1], conf_high = limits[, 2], covariance = vcov(fit)[1, ])
}
write.csv(rbind(
  report("glm", two, coef(two), confint(two)),
  report("quadratic", quadratic, coef(quadratic), confint(quadratic)),
  report("multinom", three, c(t(coef(three))), rbind(confint(three)[, , 1], confint(three)[, , 2]))
), "tests/golden/logistic.csv", row.names = FALSE)

nested <- list(three, multinom(era ~ nodes), multinom(era ~ age))
write.csv(rbind(
  with(drop1(two, test = "LRT"),
       data.frame(model = "glm", df = Df, deviance = Deviance, aic = AIC, statistic = LRT, p_value = `Pr(>Chi)`)),
  data.frame(model = "multinom", df = NA, deviance = sapply(nested, deviance), aic = sapply(nested, AIC),
             statistic = NA, p_value = NA)
), "tests/golden/logistic_drop1.csv", row.names = FALSE)
