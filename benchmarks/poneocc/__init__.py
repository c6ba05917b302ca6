"""Whether PONEOCC finds subtypes and modules, and nothing in noise, beside ISA, UnPaSt and k-means."""
