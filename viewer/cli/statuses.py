"""The exit statuses, other than 0."""

_DAMAGED = 1
_FAILED = 2
_ALARMED = 3
_INTERRUPTED = 130
_TERMINATED = 143
