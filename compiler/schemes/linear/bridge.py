"""The scheme of a kernel that takes shares from one scheme and gives them to another.

Boolean shares are an inner product with L all ones, and so is any code with one secret and no redundant
share. Between two of those, the affine gadget of `ipm` converts share by share.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from maskc.compiler.schemes.linear.codewords import field_of
from maskc.compiler.schemes.linear.ipm import InnerProduct
from maskc.compiler.schemes.scheme import Scheme
from maskc.core.algebra.codes.metrics import systematic
from maskc.core.algebra.encoding import Encoding
from maskc.core.algebra.scalars import Scalar
from maskc.core.support.errors import MaskcError


@dataclass
class Bridge(InnerProduct):
    """No flag picks it. Each type of `holders` is shared as its scheme shares it."""

    name = "bridge"
    holders: Mapping[Scalar, Scheme] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        for type, scheme in self.holders.items():
            code = scheme.encoding(type, 1)
            if scheme.sharing.length(type, 1) != self.shares or (code and code.lanes > 1):
                raise MaskcError(f"`{scheme}` does not keep a {type} alone in {self.shares} shares")
            factors = code.decoder[0] if code else (1,) * self.shares
            assert factors[0] == 1
            self._encodings[type] = systematic(field_of(type), 1, tuple((each,) for each in factors[1:]))

    def encoding(self, type: Scalar, lanes: int = 1) -> Encoding:
        return self._encodings[type]
