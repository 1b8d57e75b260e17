"""The kinds of array that all parts of the lab pass around."""

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]
Reals = NDArray[np.float64]
