"""The choices that all charts share."""

from typing import NamedTuple, Optional, Sequence, Tuple

from viewer.analysis.spreads import _USUAL_SPREAD


class _View(NamedTuple):
    """How the user wants curves drawn."""

    smooth: float
    log: bool
    by_time: bool
    limits: Optional[Tuple[float, float]]  # of the y axis
    linear: bool = False  # without this, `log` or `limits`, the lines choose the scale
    spread: str = _USUAL_SPREAD  # of groups; one of _SPREADS
    x_tag: Optional[str] = None  # the scalar that takes the place of the steps
    overlays: Sequence[str] = ()  # patterns; the tags that match one share a chart
    is_grouped: bool = False  # whether lines are of groups, even those of one run

    def x_name(self) -> str:
        return self.x_tag or ("time" if self.by_time else "step")
