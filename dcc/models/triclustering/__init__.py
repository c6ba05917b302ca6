"""Three-way clustering: a label for each row, column and layer, with the least squared error about the block means."""
