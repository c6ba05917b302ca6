"""Candidate co-clusters: probes that find more of them, and their refinement."""
