"""Making sense of a fit: enrichment, plots, the report and export."""
