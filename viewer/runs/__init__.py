"""From events to the points of each run and tag."""
