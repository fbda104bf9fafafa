"""What a command line asks of a sweep: how to rank, group and sum up its runs."""

from typing import NamedTuple, Optional, Pattern, Sequence

from viewer.analysis.spreads import _USUAL_SPREAD
from viewer.analysis.summing import _Summing
from viewer.runs.history import _Hiding


class _Question(NamedTuple):
    """What the user asks of a sweep."""

    best: Optional[str]  # the scalar at whose best step each trial is taken
    descending: bool
    group: Sequence[str]  # hparams
    group_names: Optional[Pattern[str]]
    hiding: _Hiding = _Hiding.RESTARTS
    summing: Optional[_Summing] = None  # in place of last or best values
    spread: str = _USUAL_SPREAD  # of groups; one of _SPREADS
    x_tag: Optional[str] = None  # of charts, which is read whatever --tag says

    def taken(self) -> str:
        """Say what stands for a run's curve."""
        if self.summing:
            return self.summing.words()
        if self.best is None:
            return "last value"
        return f"value at its {'highest' if self.descending else 'lowest'} {self.best}"

    def is_grouped(self) -> bool:
        return bool(self.group or self.group_names)
