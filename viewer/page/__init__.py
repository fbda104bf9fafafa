"""The report: its HTML, and the data for its script."""
