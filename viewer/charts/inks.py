"""The colours and dashes that tell a chart's lines apart."""

from typing import List, NamedTuple

# Each is legible on white and on black, and early ones are furthest apart.
_COLOURS = """
    #2f7fe0 #f0771a #22a14b #e0343f #9a5fe0 #14b0c0 #e255b5 #b5a300 #a0643a #7d8794
    #5a55e0 #7fc12b #c02a72 #0b8a7c #f2b01e #74b6f5 #ff8f85 #c9a0f0 #5fd3a5 #6f8020
""".split()

_INK_DASHES = [(), (4.0, 2.0), (1.0, 1.6)]  # in points
_MOST_UNORDERED_TAGS = 3  # more in one chart are taken to have an order, as layers do


class _Ink(NamedTuple):
    colour: str
    dashes: int  # which of _INK_DASHES


class _Palette(NamedTuple):
    """browser/script/inks.js has a twin."""

    colours: List[str]
    ramp: List[str]  # stops, for things that have an order

    def numbered(self, number: int) -> _Ink:
        """When the colours run out, they come again with dashes."""
        turn, at = divmod(number, len(self.colours))
        return _Ink(self.colours[at], turn % len(_INK_DASHES))

    def ordered(self, place: int, count: int) -> str:
        along = (len(self.ramp) - 1) * place / max(count - 1, 1)
        at = min(int(along), len(self.ramp) - 2)
        ends = zip(*(bytes.fromhex(stop[1:]) for stop in self.ramp[at : at + 2]))
        return "#" + bytes(int(a + (b - a) * (along - at)) for a, b in ends).hex()


# For readers of any colour vision: Okabe and Ito's colours, less the yellow that a thin
# line on white loses; and viridis, short of its pale end.
_ON_PAPER = _Palette(
    "#0072b2 #d55e00 #009e73 #cc79a7 #e69f00 #56b4e9 #000000".split(),
    "#440154 #46327e #365c8d #277f8e #1fa187 #4ac16d #a0da39".split(),
)
# These must be legible on black too.
_ON_SCREEN = _Palette(
    _COLOURS, "#7a4fe0 #2f7fe0 #14b0c0 #22a14b #b5a300 #f0771a #e0343f".split()
)
