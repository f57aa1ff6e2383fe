# Writes r_files/: one simulated cohort in each form that R users save.
# Run from this folder, with Bioconductor's SummarizedExperiment: Rscript r_files.R
suppressMessages(library(SummarizedExperiment))

set.seed(1)
genes <- matrix(round(rnorm(12 * 30, 8), 2), 12, dimnames = list(paste0("probe", 1:12), sprintf("P%02d", 1:30)))
patients <- data.frame(
  days = sample(100:2000, 30), dead = rep(c(TRUE, FALSE, TRUE), 10), age = c(NA, sample(40:80, 29, TRUE)),
  grade = factor(rep(c("low", "\u00e9lev\u00e9"), 15), c("low", "\u00e9lev\u00e9")), row.names = colnames(genes)
)
patients$start <- as.Date("2015-01-01") + sample(300, 30)
patients$end <- patients$start + patients$days
patients$span <- patients$end - patients$start
patients$y <- survival::Surv(patients$days, patients$dead)
features <- data.frame(Gene.Symbol = paste0("GENE", 1:12), row.names = rownames(genes))

dir.create("r_files", showWarnings = FALSE)
setwd("r_files")
write.csv(genes, "genes.csv")
write.csv(patients[1:4], "patients.csv", fileEncoding = "UTF-8")
saveRDS(genes, "matrix.rds")
saveRDS(patients, "patients.rds", version = 2)
saveRDS(tibble::as_tibble(cbind(id = rownames(patients), patients[1:4], t(genes))), "tibble.rds")
save(patients, genes, file = "both.RData", compress = "xz")
eset <- Biobase::ExpressionSet(genes, Biobase::AnnotatedDataFrame(patients), Biobase::AnnotatedDataFrame(features))
save(eset, file = "eset.rda", compress = "bzip2")
saveRDS(list(GSE1_series_matrix = eset), "geoquery.rds")
numbered <- function(frame) `rownames<-`(frame, 101:130)
saveRDS(Biobase::ExpressionSet(`colnames<-`(genes, 101:130), Biobase::AnnotatedDataFrame(numbered(patients))), "numbered.rds")
saveRDS(SummarizedExperiment(list(unname(genes)), rowData = DataFrame(symbol = rownames(genes), entrezid = NA),
                             colData = DataFrame(id = 101:130, `rownames<-`(patients[1:4], NULL), odd = addNA(c("a", NA)))), "unnamed.rds")
saveRDS(list(features = features, clinical = DataFrame(patients[1:4]), genes = genes), "bundle.rds")
saveRDS(`colnames<-`(genes, NULL), "no_colnames.rds")
saveRDS(cbind(patients[1:4], days = 1:30), "twice.rds")
saveRDS(data.frame(t(genes), probe1 = genes[2, ], check.names = FALSE), "namesakes.rds")
patients$treatments <- as.list(1:30)
saveRDS(SummarizedExperiment(list(logged = genes, other = genes * 2), rowData = features, colData = patients), "se.rds")
ranges <- GRanges("chr1", IRanges(1:12 * 100, width = 50, names = rownames(genes)), gene_name = features$Gene.Symbol)
saveRDS(SummarizedExperiment(list(genes), rowRanges = ranges, colData = patients), "ranged.rds")
