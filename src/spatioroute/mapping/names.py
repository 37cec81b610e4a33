"""What people call the things in a room."""

import re
import unicodedata
from functools import lru_cache

# What a map looks for unasked.
VOCABULARY = (
    *("chair", "table", "sofa", "bed", "tv", "refrigerator", "door", "window", "plant", "lamp", "cabinet"),
    *("bookshelf", "sink", "toilet", "bathtub", "stove", "microwave", "trash can"),
)
_SAME = {
    "sofa": "couch, settee",
    "tv": "television, telly, tv set, television set, tvmonitor",
    "refrigerator": "fridge, refridgerator",
    "trash can": "trash bin, trashcan, bin, garbage can, garbage bin, waste bin, wastebasket, rubbish bin, dustbin",
    "plant": "potted plant, houseplant, house plant, pot plant",
    "table": "dining table",
    "telephone": "phone",
    "monitor": "computer monitor",
    "bookshelf": "bookcase, book shelf",
    "bathtub": "tub, bath tub",
    "nightstand": "night stand, bedside table",
    "washing machine": "washer",
    "door": "doorway, exit",
    "computer mouse": "mouse",
}
_SYNONYMS = {other: name for name, others in _SAME.items() for other in others.split(", ")}
# Narrower names whose last word does not give their kind.
_KINDS = {"desk": "table", "armchair": "chair", "recliner": "chair", "loveseat": "sofa", "shelf": "bookshelf"}
# A cabinet door is not one of the room's doors.
_PARTS = {"door", "window", "shelf"}
_HAVE_PARTS = {
    "cabinet",
    "closet",
    "wardrobe",
    "cupboard",
    "fridge",
    "refrigerator",
    "oven",
    "microwave",
    "shower",
    "stall",
}
# Everyday varieties, which a detector reports by their kind.
_VARIETY = re.compile(
    r"(?:office|arm|desk|dining|coffee|end|side|kitchen|mini|floor|table|entrance|exit|front|main) \w+"
)
_IRREGULAR = {"shelves": "shelf", "bookshelves": "bookshelf", "mice": "mouse", "people": "person", "knives": "knife"}
# Words that make a phrase a description, which a detector must not be asked for as if it were a name.
_QUALITIES = re.compile(
    r"\b(?:black|white|gr[ae]y|red|orange|yellow|green|blue|purple|pink|brown|beige|dark|bright|big\w*|large\w*|"
    r"small\w*|little|tall\w*|short\w*|long\w*|round|square|rectangular|wooden|metal|plastic|open|empty|full|broken|"
    r"clean|dirty|other|same|different|more|\w{3,}ed|thing|object|item|furniture|one|wall|floor|ceiling|room|"
    r"corner|color|colour|type|kind|step|leg|seat|side|way|light|myself|anything|something|everything)\b"
)


# What modelling tools and people add to tell instances apart: "Chair.001", "chair 2", "chair_2", "Chair (1)".
_INSTANCE_NUMBER = re.compile(r"(?<=[^\W\d_]{2})(?:[ ._#:-]{0,3}(?:\d++|\(\d+\)|\[\d+\])){1,3}$")


def unnumbered(name: str) -> str:
    return _INSTANCE_NUMBER.sub("", unicodedata.normalize("NFKC", name).strip(" .,;*\0"))


@lru_cache(maxsize=4096)
def canonical(name: str) -> str:
    """Lower case, singular, and one name for each thing: "Couches" is "sofa"."""
    *first, last = re.sub(r"[_-]|(?<=[a-z])(?=[A-Z][a-z])", " ", unnumbered(name)).lower().split() or [""]
    last = _IRREGULAR.get(last) or re.sub(r"(?:(?<=ch|sh|ss)|(?<=x))es$|(?<![su])'?s$", "", re.sub(r"ies$", "y", last))
    singular = " ".join([*first, last])
    return _SYNONYMS.get(singular, singular)


@lru_cache(maxsize=4096)
def kinds(name: str) -> tuple[str, ...]:
    """The wider names of a canonical name, nearest first: a "red office chair" is an "office chair" and a "chair"."""
    words = name.split()
    if words and words[-1] in _PARTS and words[:-1] and words[-2] in _HAVE_PARTS:
        return ()
    wider = [canonical(" ".join(words[start:])) for start in range(1, len(words))]
    return (*wider, *(_KINDS[known] for known in (name, *wider) if known in _KINDS))


def is_variety(name: str) -> bool:
    return canonical(name) in _KINDS or bool(_VARIETY.fullmatch(canonical(name)))


def is_plain_name(name: str) -> bool:
    """Whether an open-vocabulary detector can fairly be asked for it."""
    return len(name.split()) <= 2 and not _QUALITIES.search(name) and set(VOCABULARY).isdisjoint(kinds(name))
