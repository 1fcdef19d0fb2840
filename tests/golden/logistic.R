# Prints logistic.csv, from the root of the project: Rscript tests/golden/logistic.R
d <- read.csv("data/haberman.csv")
d$era <- cut(d$year, c(0, 60, 64, 99), c("early", "middle", "late"))
two <- glm(class == 2 ~ age + era + nodes, binomial, d, control = list(epsilon = 1e-12))
three <- nnet::multinom(era ~ age + nodes, d, reltol = 1e-14, Hess = TRUE, trace = FALSE)
ends <- aperm(confint(three), c(1, 3, 2))
write.csv(rbind(
  data.frame(model = "glm", a = exp(coef(two)), b = exp(confint.default(two))[, 1], c = exp(confint.default(two))[, 2]),
  data.frame(model = "multinom", a = exp(c(t(coef(three)))), b = exp(c(ends[, , 1])), c = exp(c(ends[, , 2]))),
  with(drop1(two, test = "LRT")[-1, ], data.frame(model = "drop1", a = Df, b = LRT, c = `Pr(>Chi)`))
), row.names = FALSE)
