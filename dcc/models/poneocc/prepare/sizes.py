"""How much of a matrix is studied in memory at once. Other bounds on memory are multiples of this."""

SAMPLE_CELLS = 2**22
# However long they are.
FEWEST_ROWS = 128
# A matrix with fewer gives probes and tests little to go by.
FEW_CELLS = 1000
