# Records mclust's fits of its 14 covariance forms. From the project's root:
#   Rscript tests/golden/mclust.R FOLDER_WITH_thyroid.csv
suppressMessages(library(mclust))
thyroid <- read.csv(file.path(commandArgs(TRUE)[1], "thyroid.csv"))
wdbc <- read.csv("data/wdbc.csv")
haberman <- read.csv("data/haberman.csv")
sets <- list(
  thyroid = list(thyroid[1:5], thyroid$truth),
  wdbc = list(log(wdbc[c(1, 2, 5, 9)]), wdbc$class),
  haberman = list(haberman[1:3], haberman$class)
)
lines <- NULL
for (name in names(sets)) for (form in mclust.options("emModelNames")) {
  dat <- sets[[name]][[1]]
  clust <- factor(sets[[name]][[2]])
  zm <- replace(clust, seq_along(clust) %% 2 == 0, NA)
  ssc <- MclustSSC(dat, zm, modelNames = form, verbose = FALSE)
  edda <- MclustDA(dat, clust, modelType = "EDDA", modelNames = form, verbose = FALSE)
  # EDDA's own loglik is that of the mixture without labels, so score its classes directly.
  own <- sapply(levels(clust), function(k) {
    model <- edda$models[[k]]
    sum(log(mean(clust == k)) + dmvnorm(dat[clust == k, ], model$parameters$mean[, 1],
                                        model$parameters$variance$sigma[, , 1], log = TRUE))
  })
  lines <- rbind(lines, data.frame(set = name, form, df = ssc$df, ign = ssc$loglik, com = sum(own)))
}
write.csv(lines, "tests/golden/mclust.csv", row.names = FALSE, quote = FALSE)
