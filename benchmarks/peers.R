# Prints a line per co-cluster that each peer finds: method, rows and columns, counting from 1.
suppressMessages({library(biclust); library(isa2)})
values <- as.matrix(read.delim(commandArgs(TRUE)[1], row.names = 1))

show <- function(method, rows, columns) {
  for (n in seq_len(ncol(rows))) {
    cat("\n", method, "\t", paste(which(rows[, n] != 0), collapse = " "), "\t",
        paste(which(columns[, n] != 0), collapse = " "), "\n", sep = "")
  }
}
set.seed(0)
modules <- isa(values, thr.row = 2, thr.col = 2)
show("ISA", modules$rows, modules$columns)
plaid <- biclust(values, BCPlaid(), verbose = FALSE)
show("Plaid", plaid@RowxNumber, t(plaid@NumberxCol))
cheng <- biclust(values, BCCC(), delta = 0.1, number = 20)
show("Cheng-Church", cheng@RowxNumber, t(cheng@NumberxCol))
