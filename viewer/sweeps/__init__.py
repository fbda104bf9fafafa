"""Runs compared: trials, groups, their table and its notes."""
