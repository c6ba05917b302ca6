"""PONEOCC: overlapping, arbitrarily placed co-clusters with mirrored rows."""
