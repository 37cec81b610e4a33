"""Poses, oriented boxes and footprints, in metres with z up."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
