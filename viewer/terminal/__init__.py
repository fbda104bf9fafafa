"""Tables and charts as lines of text."""
