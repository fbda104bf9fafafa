"""From a command line to a command, and to an exit status."""
