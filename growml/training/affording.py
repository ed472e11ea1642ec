"""Cuts a growth proposal down to what the budgets allow."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace

from growml.networks.architecture import Architecture, Proposal, Shorten, Widen


def affordable_part(
    architecture: Architecture, proposal: Proposal, step: int, fits: Callable[[Architecture], bool]
) -> Proposal | None:
    """The largest part of the proposal that fits, with its width on a multiple of `step`."""
    try:
        whole = architecture.grown(proposal)
    except ValueError:  # an earlier proposal of the same check has overtaken it
        return None
    if not isinstance(proposal, Widen):
        return proposal if isinstance(proposal, Shorten) or fits(whole) else None
    width = architecture[proposal.layer].width
    if proposal.width == width:
        return None
    widths = range((width // step + 1) * step, proposal.width + step, step)
    fitting = bisect_left(
        widths, True, key=lambda w: not fits(architecture.grown(replace(proposal, width=w)))
    )
    return replace(proposal, width=widths[fitting - 1]) if fitting else None
