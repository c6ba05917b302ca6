"""New rows that fit no cluster. A row's likeliest cluster cannot tell: the odds are only against the others."""
