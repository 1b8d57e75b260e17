"""Attacks on a stored codeword alone: the output of AES's first S-box, with a noisy sample for each share.

The CPA and the ranking are those of `maskc attack`. Wu et al.'s templates are one for each share, mixed over
the masks. Here the leakage is known exactly, so that mixture is computed and not profiled.
"""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

import maskc
from maskc.compiler.frontend.library import load
from maskc.core.algebra.matrices import Matrix
from maskc.core.algebra.scalars import Field
from maskc.core.support.run import Run
from maskc.lab.attack.cpa import Cpa
from maskc.lab.attack.experiments import Experiments, RankStep
from maskc.lab.attack.intermediate import Intermediate, find_intermediate
from maskc.lab.information.observation import products
from maskc.lab.traces.source import Batch, TraceSource

NOISE, EXPERIMENTS, KEY = 1.5, 50, 0x2B
_PRODUCTS = products(Field(8, 0x11B))
_COUNTS = [digits * 10**power for power in range(5) for digits in (10, 15, 20, 30, 50, 70)]


def _weights(generator: Matrix, inputs: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Runs x shares, from rows that hold the secret and then each mask."""
    terms = (_PRODUCTS[values[:, None], row] for values, row in zip(inputs, generator, strict=True))
    return np.bitwise_count(reduce(np.bitwise_xor, terms))


@dataclass
class _Codewords(TraceSource):
    sbox: Intermediate
    generator: Matrix
    runs: int

    chunk_runs, gain, is_simulated = 1 << 15, 256, True

    def __post_init__(self) -> None:
        self.samples, self.identity = len(self.generator[0]), repr((self.generator, self.runs, NOISE, KEY))

    def chunk(self, index: int) -> Batch:
        runs, rng = len(self.rows(index)), np.random.default_rng(index)
        drawn = rng.integers(256, size=(len(self.generator), runs), dtype=np.uint8)
        inputs = {"block": drawn[0, :, None].copy(), "round_keys": np.full((runs, 1), KEY, np.uint8)}
        drawn[0] = self.sbox.guessed(self.sbox.known({"block": np.arange(256)[:, None]}, 256))[drawn[0], KEY]
        leakage = _weights(self.generator, drawn) + rng.normal(0, NOISE, (runs, self.samples))
        return Batch(np.rint(self.gain * leakage).astype(np.int16), inputs, None, None)

    def place(self, sample: int) -> None:
        return None

    def select(self, samples: NDArray[np.intp] | range) -> "_Codewords":
        return replace(self, generator=tuple(tuple(row[each] for each in samples) for row in self.generator))


@dataclass
class _Mixture:
    source: _Codewords

    precision, parts = 1e-12, 1

    @property
    def identity(self) -> str:
        return "mixture"

    @cached_property
    def odds(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Each row of weights that a codeword can have, and by secret, how many masks give it."""
        generator, shape = self.source.generator, (9,) * self.source.samples
        masks = np.indices((256,) * (len(generator) - 1), np.uint8).reshape(len(generator) - 1, -1)
        counts = np.zeros((np.prod(shape), 256))
        for secret in range(256):
            weights = _weights(generator, np.vstack([np.full_like(masks[0], secret), masks]))
            counts[:, secret] = np.bincount(np.ravel_multi_index(weights.T, shape), minlength=len(counts))
        possible = np.flatnonzero(counts.any(axis=1))
        return np.array(np.unravel_index(possible, shape), np.float32), counts[possible].astype(np.float32)

    def samples(self, part: int) -> NDArray[np.intp]:
        return np.arange(self.source.samples)

    def start(self, part: int, typical: NDArray[np.int16]) -> "_Likelihoods":
        return _Likelihoods(self, np.zeros(256))

    def point(self, part: int, index: int) -> tuple[int, ...]:
        return ()


@dataclass
class _Likelihoods:
    mixture: _Mixture
    sums: NDArray[np.float64]

    def add(self, traces: NDArray[np.int16], known: NDArray[np.uint8]) -> None:
        (weights, counts), source = self.mixture.odds, self.mixture.source
        for start in range(0, len(traces), 256):
            rows = slice(start, start + 256)
            # Of a Gaussian's exponent, what differs between rows of weights.
            exponents = traces[rows] @ weights / source.gain - np.square(weights).sum(axis=0) / 2
            by_secret = np.log(np.exp((exponents - exponents.max(axis=1)[:, None]) / NOISE**2) @ counts)
            guessed = source.sbox.guessed(known[rows]).astype(np.intp)
            self.sums += np.take_along_axis(by_secret, guessed, axis=1).sum(axis=0, dtype=np.float64)

    def scores(self) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        return self.sums.copy(), np.zeros(256, np.intp)


def attack_codewords(scheme: str, order: int, method: str, traces: int, run: Run) -> tuple[RankStep, ...]:
    """`method` is `cpa`, of the second order, or `template`."""
    sbox = find_intermediate(load("aes"), "encrypt", "sbox")
    code = maskc.analyze_code(scheme, order=order)
    source = _Codewords(sbox, (*code.G, *code.H), traces * EXPERIMENTS)
    distinguisher = Cpa(sbox, 2, tuple(range(code.n))) if method == "cpa" else _Mixture(source)
    counts = (*takewhile(lambda count: count < traces, _COUNTS), traces)
    return Experiments(source, sbox, distinguisher, counts, EXPERIMENTS, True).run(run).curve
