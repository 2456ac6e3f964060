# Mine a FIMI file with arules: TARGET CONFIDENCE FILE MIN_COUNT [OUTPUT].
suppressMessages(library(arules))
arguments <- commandArgs(trailingOnly = TRUE)
baskets <- read.transactions(arguments[3])
# Aim between two counts, and lift the default limits on length and time, which would cut the answer short.
wanted <- list(support = (as.numeric(arguments[4]) - 0.5) / length(baskets), maxlen = nitems(baskets))
quiet <- list(verbose = FALSE)
found <- if (arguments[1] == "rules") {
  apriori(baskets, c(wanted, confidence = as.numeric(arguments[2]), minlen = 2, maxtime = 0), control = quiet)
} else {
  targets <- c(all = "frequent itemsets", closed = "closed frequent itemsets", maximal = "maximally frequent itemsets")
  eclat(baskets, c(wanted, target = targets[[arguments[1]]]), control = quiet)
}
if (length(arguments) > 4) {
  sides <- labels(found, setStart = "", setEnd = "", itemSep = " ")
  writeLines(sprintf("%s (%d)", sides, quality(found)$count), arguments[5])
}
cat(sprintf("total\t%d\n", length(found)))
