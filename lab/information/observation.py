"""What leaks of an encoding: samples, each a function of one linear combination of secrets and masks."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from maskc.core.algebra.encoding import Encoding
from maskc.core.algebra.matrices import Matrix
from maskc.core.algebra.scalars import Field
from maskc.core.support.errors import MaskcError

MODELS = ("value", "transition", "distance")


@dataclass(frozen=True)
class Observation:
    """The inputs times `matrix` are the elements that leak. The secret is the first `secrets` inputs."""

    field: Field
    matrix: Matrix  # a row for each input, and a column for each sample
    secrets: int
    odds: tuple[tuple[float, ...], ...]  # for each other input, in proportion to the chance of each element
    leakage: tuple[float, ...]  # of each element

    @property
    def samples(self) -> int:
        return len(self.matrix[0])

    @property
    def elements(self) -> int:
        return self.field.mask + 1

    @property
    def is_uniform(self) -> bool:
        return all(len(set(odds)) == 1 for odds in self.odds)

    def multiples(self, input: int) -> NDArray[np.uint8]:
        """By sample and by the value of an input, what that input adds."""
        return products(self.field)[list(self.matrix[input])]

    def draw(self, generator: np.random.Generator, count: int) -> NDArray[np.uint8]:
        """The elements that leak, by sample, in that many independent encodings."""
        drawn = np.zeros((self.samples, count), np.uint8)
        for input, odds in enumerate(((1.0,) * self.elements,) * self.secrets + self.odds):
            values = generator.choice(self.elements, count, p=np.divide(odds, sum(odds)))
            drawn ^= self.multiples(input)[:, values]
        return drawn


def observe(
    encoding: Encoding, model: str, joint: bool, leakage: tuple[float, ...], mask_odds: tuple[float, ...]
) -> Observation:
    """Unless `joint`, the secret is the first lane, and the others are uniform and unknown.

    A transition is between a share and the next, as when they pass through one register in turn.
    """
    if model not in MODELS:
        raise MaskcError(f"--model is value, transition or distance here, not `{model}`")
    if model == "distance" and encoding.length == 1:
        raise MaskcError("--model distance needs at least two shares")

    def leaking(row: tuple[int, ...]) -> tuple[int, ...]:
        distances = tuple(old ^ new for old, new in pairwise(row))
        return {"value": row, "transition": row + distances, "distance": distances}[model]

    secrets = encoding.lanes if joint else 1
    odds = ((1.0,) * len(leakage),) * (encoding.lanes - secrets) + (mask_odds,) * encoding.masks
    return Observation(encoding.field, tuple(map(leaking, encoding.generator)), secrets, odds, leakage)


@cache
def products(field: Field) -> NDArray[np.uint8]:
    """The field's multiplication table."""
    images = np.array([field.scaling(factor) for factor in range(field.mask + 1)], np.uint8)
    return all_sums(images.T)


def all_sums(rows: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The XOR of each subset of the rows. Bit i of its number says whether it has row i."""
    sums = np.zeros((1, rows.shape[1]), np.uint8)
    for row in rows:
        sums = np.concatenate([sums, sums ^ row])
    return sums
