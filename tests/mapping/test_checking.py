"""The matcher's check of doubtful objects, and the search by look."""

from functools import partial

import numpy as np
import pytest

from spatioroute import SpatialAgent
from spatioroute.errors import SetupError
from spatioroute.geometry.boxes import Box, Boxes
from spatioroute.geometry.fitting import FittedBox
from spatioroute.mapping import MapperConfig
from spatioroute.mapping.objects import Object
from spatioroute.mapping.requested import join_found
from spatioroute.mapping.supports import find_support
from spatioroute.mapping.tracking.naming import Naming
from spatioroute.mapping.tracking.shapes import Assembler, Shape
from spatioroute.mapping.tracking.tops import find_facing
from spatioroute.mapping.tracking.tracks import Track
from tests.helpers import FakeModel


class ColorMatcher:
    """It takes whatever is mostly blue for `blue`, and has no opinion of the rest."""

    name = identity = "colors"

    def __init__(self, *_, blue="chair"):
        self.blue, self.identity, self.seen = blue, f"blue is {blue}", 0

    def embed(self, images):
        self.seen += len(images)
        pixels = [np.asarray(image, int) for image in images]
        return np.array([[float((own[..., 2] > own[..., 0] + 40).mean() > 0.04)] for own in pixels])

    def score(self, looks, names):
        return looks @ np.array([[14.0 * (name == self.blue) for name in names]])


def agent_with(monkeypatch, matcher):
    monkeypatch.setattr("spatioroute.models.roles.Matcher", matcher)
    return SpatialAgent(model=FakeModel())


def test_the_matcher_waits_until_a_question_rests_on_a_doubtful_object(scripted, empty_cache, monkeypatch):
    agent = agent_with(monkeypatch, ColorMatcher)
    assert agent.invoke({"scene": "demo", "question": "How far is the table from the sofa?"}).source == "geometry"
    assert agent.models.matcher.seen == 0
    agent.invoke({"scene": "demo", "question": "How far is the table from the fridge?"})
    assert agent.models.matcher.seen > 10


def test_the_check_renames_an_object_and_does_not_add_it_twice(scripted, monkeypatch):
    before = SpatialAgent().rooms.get("demo").map()
    after = agent_with(monkeypatch, partial(ColorMatcher, blue="stool")).rooms.get("demo").map()
    assert before.names.count("chair") == 3 and "stool" not in before.names
    apart = np.linalg.norm(before.centres[before.named("chair"), None] - after.centres[after.named("stool")], axis=2)
    assert (apart < 0.3).sum(axis=1).tolist() == [1, 1, 1] and "chair" not in after.names


def test_a_name_that_no_list_has_is_found_by_its_look(scripted, monkeypatch):
    opened = agent_with(monkeypatch, partial(ColorMatcher, blue="throne")).rooms.get("demo")
    plain, asked = opened.map(), opened.map(["throne"])
    assert (
        asked.ids == plain.ids
        and [asked.names[index] for index in np.flatnonzero(asked.fits("throne"))] == ["chair"] * 3
    )


def test_without_its_weights_the_map_is_the_detectors_and_says_so(scripted, empty_cache, monkeypatch):
    def refuse(self, images):
        raise SetupError("Cannot load the model.")

    monkeypatch.setattr(ColorMatcher, "embed", refuse)
    object_map = agent_with(monkeypatch, ColorMatcher).rooms.get("demo").map()
    assert "sofa" in object_map.names and "were not checked" in object_map.notes[-1]


def test_a_further_name_joins_the_object_in_its_place():
    table = Object(name="coffee table", box=Box((0, 0, 0.2), (0.9, 0.6, 0.4)), confidence=0.6)
    again, on_it = (
        Object(name=name, box=box, confidence=0.9)
        for name, box in (
            ("ottoman", Box((0.05, 0, 0.2), (0.9, 0.6, 0.4))),
            ("remote", Box((0, 0, 0.41), (0.2, 0.05, 0.03))),
        )
    )
    joined, repeat, remote = join_found([table], [again, on_it])
    assert joined.name == "coffee table" and joined.rate_name("ottoman") == 1 and repeat is None and remote == on_it


def cloud(low, high):
    return np.random.default_rng(0).uniform(low, high, (600, 3))


def shape(name, points):
    box, none = FittedBox.around(points), np.zeros(0, int)
    track = Track(0, points, box, np.ones(1), 10, 10, none, none, np.zeros(0), 0)
    return Shape(track, Naming(name, (), np.zeros(5), False), points, box)


def test_a_bag_on_a_low_seat_keeps_its_bottom_and_a_chair_gets_its_legs():
    bench, bag = (
        shape("bench", cloud((0, 0, 0.2), (1.2, 0.5, 0.3))),
        shape("bag", cloud((0.2, 0.1, 0.3), (0.6, 0.4, 0.55))),
    )
    chair = shape("chair", cloud((3, 0, 0.4), (3.5, 0.5, 0.85)))
    bottoms = [own.box.low[2] for own in Assembler(MapperConfig(), 0, 0.015).assemble([bench, bag, chair])]
    assert bottoms == pytest.approx([0, 0.3, 0], abs=0.02)


def test_a_corner_sofa_faces_away_from_its_longer_back():
    points = np.vstack(
        [cloud((0, 0, 0), (2.6, 1.6, 0.45)), cloud((0, 0, 0), (2.6, 0.25, 0.85)), cloud((2.35, 0, 0), (2.6, 1.6, 0.85))]
    )
    assert find_facing(FittedBox.around(points), points) == 90
    assert find_facing(FittedBox.around(stool := cloud((0, 0, 0), (0.4, 0.4, 0.7))), stool) is None


@pytest.mark.weights
def test_the_real_matcher_tells_the_demos_sofa_by_a_name_that_it_was_not_mapped_under():
    object_map = SpatialAgent().rooms.get("demo").map(["loveseat", "washing machine"])
    fits = object_map.fits("loveseat")
    assert object_map.names[fits.argmax()] == "sofa" and fits.max() > 0 and not object_map.fits("washing machine").any()


@pytest.mark.parametrize(("bottom", "top", "support"), [(0, 1.7, "floor"), (0.4, 1.7, None), (1.4, 2.1, "wall")])
def test_a_tall_thing_whose_base_was_not_seen_is_not_said_to_hang(bottom, top, support):
    assert find_support(Boxes.of([Box.between((0, 0, bottom), (0.6, 0.6, top))]), 0, [], 0, at_wall=True) == support
