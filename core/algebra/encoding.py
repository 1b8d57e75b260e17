"""How secrets lie in a codeword, for the schemes whose shares do not simply add up to the secret."""

from collections.abc import Sequence
from dataclasses import dataclass

from maskc.core.algebra.matrices import Matrix, dot, transposed
from maskc.core.algebra.scalars import Field


@dataclass(frozen=True)
class Encoding:
    """A linear code. A codeword is the secrets, then uniform masks, times `generator`.

    Inner product masking with L = (1, 7) has the generator ((1, 0), (7, 1)) and the decoder ((1, 7),).
    A word of as many bits as `field` is read as an element of it. Over GF(2), each bit position of a word
    of any width is a codeword of its own.
    """

    field: Field
    generator: Matrix  # a row for each secret, then one for each mask
    decoder: Matrix  # a row for each secret: its dot product with a codeword gives that secret
    extension: Matrix = ()  # likewise for each share that is not stored, but that a gadget may compute

    @property
    def lanes(self) -> int:
        """The secrets in a codeword."""
        return len(self.decoder)

    @property
    def masks(self) -> int:
        return len(self.generator) - self.lanes

    @property
    def length(self) -> int:
        """The shares in a codeword. Any beyond `lanes + masks` are redundant."""
        return len(self.generator[0])

    def holds(self, bits: int) -> bool:
        """Whether its shares may be of this width."""
        return bits == self.field.bits or (self.field.bits == 1 and bits <= 32)

    def encode(self, secrets: Sequence[int], masks: Sequence[int]) -> list[int]:
        return [dot(self.field, [*secrets, *masks], column) for column in transposed(self.generator)]

    def decode(self, codeword: Sequence[int]) -> list[int]:
        return [dot(self.field, codeword, row) for row in self.decoder]
