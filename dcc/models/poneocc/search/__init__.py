"""Profile co-clusters: probes that find more candidates, their refinement, and their selection."""
