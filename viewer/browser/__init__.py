"""The report's styles and script."""
