"""The name of an object's mean colour, by a model that training/answers.py fits."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from spatioroute.fitted import load_weights, softmax
from spatioroute.geometry import Floats
from spatioroute.mapping.objects import ObjectMap

WEIGHTS = Path(__file__).with_name("answers.safetensors")
NAMES = ("black", "white", "grey", "brown", "beige", "red", "orange", "yellow", "green", "blue", "purple", "pink")
_OTHER_NAMES = {"gray": "grey", "silver": "grey", "tan": "beige"}


def features(rgb: Floats) -> Floats:
    """(colours, features): lightness, two opponent hues, and their products."""
    red, green, blue = np.asarray(rgb, float).reshape(-1, 3).T / 255
    light = (red + green + blue) / 3
    a, b = 3 * (red - green) / (light + 0.15), 3 * ((red + green) / 2 - blue) / (light + 0.15)
    chroma, light = np.hypot(a, b), 4 * light - 1.6
    hue = np.stack([a, b]) / (chroma + 0.4)
    return np.column_stack([np.ones(len(a)), light, chroma, *(2 * hue), a, b, light * chroma, 2 * hue[0] * hue[1]])


def of_objects(room: ObjectMap, chosen: Sequence[int]) -> Floats | None:
    """(objects, names): the chance of each name. None unless the map has the colour of each."""
    given = [room.objects[number].rgb for number in chosen]
    return None if None in given else softmax(features(np.array(given)) @ load_weights(WEIGHTS)["color"])


def share(chances: Floats, name: str) -> Floats:
    return chances[..., NAMES.index(_OTHER_NAMES.get(name, name))]
