"""The choices that all charts share."""

from typing import NamedTuple, Optional, Sequence, Tuple

# Each is legible on white and on black, and early ones are furthest apart.
_COLOURS = """
    #2f7fe0 #f0771a #22a14b #e0343f #9a5fe0 #14b0c0 #e255b5 #b5a300 #a0643a #7d8794
    #5a55e0 #7fc12b #c02a72 #0b8a7c #f2b01e #74b6f5 #ff8f85 #c9a0f0 #5fd3a5 #6f8020
""".split()


class _View(NamedTuple):
    """How the user wants curves drawn."""

    smooth: float
    log: bool
    by_time: bool
    limits: Optional[Tuple[float, float]]  # of the y axis
    linear: bool = False  # without this, `log` or `limits`, the lines choose the scale
    spread: str = "std"  # of groups; one of _SPREAD_WORDS
    x_tag: Optional[str] = None  # the scalar that takes the place of the steps
    overlays: Sequence[str] = ()  # patterns; the tags that match one share a chart
    is_grouped: bool = False  # whether lines are of groups, even those of one run

    def x_name(self) -> str:
        return self.x_tag or ("time" if self.by_time else "step")
