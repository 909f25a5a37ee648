"""Which engines meet in a test, as (the publisher's, the querier's).

The sides share nothing but the wire, so each engine once in each role covers what is its own.
"""

import itertools
import os
from collections.abc import Iterable

import pytest

from tests.harness import ENGINES

EVERY = list(itertools.product(ENGINES, repeat=2))
THOROUGH = os.environ.get("PAIRINGS") == "all"
USUAL = [pairing for pairing in EVERY if THOROUGH or len(set(pairing)) == 2]

every_pairing = pytest.mark.parametrize("engines", EVERY, ids="-".join, indirect=True)


def in_turn(name: str, values: Iterable[object]) -> pytest.MarkDecorator:
    """Parametrizes a slow test by what neither engine sees, giving each value one pairing."""
    cases = (
        itertools.product(USUAL, values)
        if THOROUGH
        else zip(itertools.cycle(USUAL), values, strict=False)
    )
    named = [pytest.param(*case, id="-".join([*case[0], str(case[1])])) for case in cases]
    return pytest.mark.parametrize(("engines", name), named, indirect=["engines"])
