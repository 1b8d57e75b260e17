"""The secret given an observation, as a sum over the dual code. The masks must be uniform.

A dual word is a set of the leaking bits whose sum is free of the masks, and so is a function of the secret.
An observation biases each sum of bits within one element, and a word's bias is the product of those. The
posterior is the Walsh transform of the words' biases. With no redundancy there are as many words as
secrets, whatever the order.
"""

from functools import cache

import numpy as np

from maskc.core.algebra.matrices import Matrix, null_space, rank
from maskc.lab.array_types import Indices, Reals
from maskc.lab.information.channel import draw_nodes
from maskc.lab.information.observation import Observation, all_sums, products
from maskc.lab.information.posterior import ROUNDING, divergence

MOST_WORDS = 2**16
_RADIX = 16
_UNDERFLOW = 1e-290


def word_count(observation: Observation) -> int:
    free = observation.samples - rank(observation.field, observation.matrix[observation.secrets :])
    return int(observation.elements**free)


def is_independent(observation: Observation) -> bool:
    """Whether uniform masks hide the secret from all samples together, even without noise."""
    field, matrix = observation.field, observation.matrix
    return observation.is_uniform and rank(field, matrix) == rank(field, matrix[observation.secrets :])


class Spectrum:
    """The dual words. Those of one function are adjacent, and the first `silent` have the function 0."""

    def __init__(self, observation: Observation) -> None:
        field = observation.field

        def free_of(inputs: Matrix) -> Matrix:
            return null_space(field, (*inputs, (0,) * observation.samples))

        basis = list(free_of(observation.matrix))
        self.silent: int = observation.elements ** len(basis)
        for word in free_of(observation.matrix[observation.secrets :]):
            if rank(field, [*basis, word]) > len(basis):
                basis.append(word)
        # The lowest bit of c times an element is a sum of the element's bits, and each sum has one such c.
        powers = 1 << np.arange(field.bits)
        as_bits = (products(field)[:, powers] & 1) @ powers
        generators = np.concatenate([products(field)[powers][:, list(word)] for word in basis])
        self.words: Indices = as_bits[all_sums(generators).T]  # by sample and by word

    @staticmethod
    def cost(observation: Observation) -> int | None:
        """Of one observation, in about nanoseconds. None past the limit."""
        words = word_count(observation)
        fits = observation.is_uniform and words <= MOST_WORDS
        return words * (4 * observation.samples + 16) if fits else None

    @property
    def width(self) -> int:
        return int(self.words.shape[1])

    def under(self, channel: Reals) -> "_Posterior":
        return _Posterior(self, channel)


class _Posterior:
    def __init__(self, spectrum: Spectrum, channel: Reals) -> None:
        self._words, self._silent = spectrum.words, spectrum.silent
        self._telling = spectrum.words[:, spectrum.silent :]
        self._marginal = channel.mean(axis=0)  # of a node, given a uniform element
        self._bias = _walsh(channel / channel.sum(axis=0))  # by sum of bits and by node
        self._squares = self._bias**2 + ROUNDING**2
        self._power = self._squares @ self._marginal
        self._word_power = self._power[self._telling].prod(axis=0) + _UNDERFLOW

    def at(self, nodes: Indices) -> tuple[Reals, Reals]:
        biases = _over_samples(self._bias, self._words, nodes)
        by_function = biases.reshape(-1, self._silent, nodes.shape[1]).sum(axis=1)
        chance = np.maximum(by_function[0], 0)
        by_function[0] = 0
        bits = divergence(_walsh(by_function), chance, np.full(len(by_function), 1 / len(by_function)))
        return chance * self._marginal[nodes].prod(axis=0), bits

    def propose(self, generator: np.random.Generator, count: int) -> Indices:
        """In proportion to the squared biases, which at high noise are nearly the integrand itself."""
        chosen = generator.choice(len(self._word_power), count, p=self._word_power / self._word_power.sum())
        odds = self._squares * self._marginal
        return np.array([draw_nodes(generator, odds, sums[chosen]) for sums in self._telling])

    def proposed(self, nodes: Indices) -> Reals:
        squares = _over_samples(self._squares, self._telling, nodes).sum(axis=0)
        chance: Reals = squares / self._word_power.sum() * self._marginal[nodes].prod(axis=0)
        return chance

    def rounding_error(self, bits: float) -> float:
        most = (np.sqrt(self._power) + ROUNDING) ** 2
        return float((most[self._telling].prod(axis=0) + 2 * _UNDERFLOW - self._word_power).sum())


def _over_samples(factors: Reals, words: Indices, nodes: Indices) -> Reals:
    """By word and by observation, the product of each sample's factor."""
    product = np.ones((words.shape[1], nodes.shape[1]))
    for sums, observed in zip(words, nodes, strict=True):
        product *= factors.take(observed, axis=1).take(sums, axis=0)
    return product


def _walsh(values: Reals) -> Reals:
    """Down the columns, four bits at a time."""
    length, done = len(values), 1
    while done < length:
        size = min(_RADIX, length // done)
        values = (_hadamard(size) @ values.reshape(done, size, -1)).reshape(length, -1)
        done *= size
    return values


@cache
def _hadamard(size: int) -> Reals:
    numbers = np.arange(size)
    return np.where(np.bitwise_count(numbers[:, None] & numbers) & 1, -1.0, 1.0)
