"""The name of an object's mean colour, by a model that training/answers.py fits."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from spatioroute.fitted import load_weights, softmax
from spatioroute.geometry import Floats
from spatioroute.mapping.object_map import ObjectMap
from spatioroute.reasoning.errors import Unmeasurable

WEIGHTS = Path(__file__).parents[1] / "answers.safetensors"
NAMES = ("black", "white", "grey", "brown", "beige", "red", "orange", "yellow", "green", "blue", "purple", "pink")
_OTHER_NAMES = {"gray": "grey", "silver": "grey", "tan": "beige", "cream": "beige"}
_SHADES = ("dark", "light", "bright", "pale", "darker", "lighter")


def compute_features(rgb: Floats) -> Floats:
    """Return (colours, features): lightness, two opponent hues, and their products."""
    red, green, blue = np.asarray(rgb, float).reshape(-1, 3).T / 255
    light = (red + green + blue) / 3
    a, b = 3 * (red - green) / (light + 0.15), 3 * ((red + green) / 2 - blue) / (light + 0.15)
    chroma, light = np.hypot(a, b), 4 * light - 1.6
    hue = np.stack([a, b]) / (chroma + 0.4)
    return np.column_stack([np.ones(len(a)), light, chroma, *(2 * hue), a, b, light * chroma, 2 * hue[0] * hue[1]])


def name_colors(object_map: ObjectMap, indices: Sequence[int]) -> Floats:
    """Return the (objects, NAMES) probability of each colour's name."""
    given = [object_map.objects[index].rgb for index in indices]
    if None in given:
        raise Unmeasurable("not_spatial", "no_colors")
    return softmax(compute_features(np.array(given)) @ load_weights(WEIGHTS)["color"])


def find_color(words: str) -> int:
    """Return the index in `NAMES` of the colour that some words give, such as "dark grey"."""
    names = [_OTHER_NAMES.get(word, word) for word in words.lower().split() if word not in _SHADES]
    if len(names) != 1 or names[0] not in NAMES:
        raise Unmeasurable("not_spatial", "unchecked", words=words)
    return NAMES.index(names[0])
