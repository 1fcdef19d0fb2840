# Prints survey.csv, from the root of the project: Rscript tests/golden/survey.R
suppressMessages(library(survey))
d <- read.csv("data/haberman.csv")
d$died <- as.numeric(d$class == 2)
d$weight <- 1 + d$age %% 4
designs <- list(
  groups = svydesign(~age, weights = ~1, data = d),
  weights = svydesign(~1, weights = ~weight, data = d),
  both = svydesign(~age, weights = ~weight, data = d)
)
rows <- NULL
for (name in names(designs)) for (terms in c("nodes", "age + year + nodes")) {
  fit <- svyglm(as.formula(paste("died ~", terms)), designs[[name]],
                        family = quasibinomial, control = list(epsilon = 1e-12))
  value <- AIC(fit, null_has_intercept = FALSE)
  rows <- rbind(rows, data.frame(design = name, terms, effective_df = value[["eff.p"]], aic = value[["AIC"]],
                                 p_nodes = coef(summary(fit, df.resid = degf(designs[[name]])))["nodes", 4]))
}
write.csv(rows, row.names = FALSE)
