"""Finds the bits of events that unmask a public result, which no test above the first order may see.

With three shares, z0 ^ z1 and z2 are each uniform, but together they give the result, which differs between
the groups. Whoever knows the result learns from one what they learn from the other. So of bits that differ
only by bits of the result, the simplest stays and is tested for all. A word that is left out takes its
transitions with it, and so does the result itself.
"""

from collections import defaultdict
from collections.abc import Sequence

from maskc.lab.traces.public import Publicity
from maskc.verify.binary.run.terms import Op, Term


def unmasking_bits(events: Sequence[tuple[Term, Term]], publicity: Publicity) -> list[int]:
    """For each event, which is an old and a new word."""
    of_words = {word: publicity.revealed(word) for event in events for word in event}
    # By what a bit is once the result is known. Each member: its size, what it is, its event and its place.
    alike: defaultdict[int, list[tuple[int, int, int, int]]] = defaultdict(list)
    for index, (old, new) in enumerate(events):
        for place, plain, given_result in publicity.sums(old, new):
            if not (of_words[old] | of_words[new]) >> place & 1:
                size = sum(bits.bit_count() for _, bits in plain)
                alike[hash(given_result)].append((size, hash(plain), index, place))  # the sums may be long

    masks = [0] * len(events)
    for members in alike.values():
        _, simplest, _, _ = min(members, key=lambda member: member[0])
        for _, digest, index, place in members:
            masks[index] |= (digest != simplest) << place
    for (old, new), mask in zip(events, masks, strict=True):
        if old.op is Op.CONSTANT:
            of_words[new] |= mask
    return [mask | of_words[old] | of_words[new] for (old, new), mask in zip(events, masks, strict=True)]
