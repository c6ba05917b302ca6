# Prints the row and column names of each module that ISA finds in z-scores, the most robust first.
suppressMessages(library(isa2))
values <- t(scale(t(as.matrix(read.delim(commandArgs(TRUE)[1], row.names = 1)))))
set.seed(0)
modules <- isa(values, thr.row = c(2, 3), thr.col = c(1, 2))
for (n in order(-modules$seeddata$rob)) {
  cat(rownames(values)[modules$rows[, n] != 0], "\t", colnames(values)[modules$columns[, n] != 0], "\n")
}
