"""Whatever is written must read back as the same correction, and change the same object."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spatioroute.files import decode
from spatioroute.mapping.corrections import (
    Add,
    Nickname,
    Remove,
    Rename,
    SetSize,
    Target,
    correct_map,
    format_line,
    parse_line,
    pin_target,
)
from spatioroute.mapping.object_map import ObjectMap, Storey
from spatioroute.mapping.objects import Object
from tests.helpers import box

AWKWARD = [" to ", " as ", " at 1, 2", " height to 2 m", " size 1, 1, 1", "the ", "my ", " # ", "door", " 1"]
AWKWARD += [*'"“”\\,.: \n\0\x85\u2028\ufeff\N{MINUS SIGN}', "\x000\0"]
pieces = st.sampled_from(AWKWARD) | st.text(st.characters(codec="utf-8"), max_size=4)
names = st.lists(pieces, max_size=6).map("".join).filter(str.strip)
numbers = st.integers(-(10**8), 10**8).map(lambda thousandths: thousandths / 1000)
places = st.tuples(numbers, numbers)
targets = st.builds(Target, names, st.none() | places)
corrections = st.one_of(
    st.builds(Rename, targets, names),
    st.builds(Nickname, targets, names),
    st.builds(Remove, targets),
    st.builds(SetSize, targets, st.sampled_from(["height", "length"]), numbers, st.sampled_from(["m", "cm", "in"])),
    st.builds(Add, names, places, st.tuples(numbers, numbers, numbers), numbers),
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(corrections)
def test_any_correction_reads_back_from_a_file_as_itself(correction):
    (line,) = decode(f"{format_line(correction)}\n".encode(), "a file").splitlines()
    assert parse_line(line) == [correction] == parse_line(line, exact_quotes=True)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(names, min_size=2, max_size=2), st.sampled_from([0, 3]), st.booleans())
def test_a_written_line_removes_the_object_that_was_meant(two_names, apart, by_place):
    first, second = two_names
    objects = [Object(**box(name, n * apart, 0)) for n, name in enumerate([first, f"my {first}", second])]
    before = ObjectMap(objects, "test")
    for own in before.ids:
        line = format_line(pin_target(before, Remove(Target(own)), by_place, None))
        assert correct_map(before, line, "a file").ids == [other for other in before.ids if other != own]


@pytest.mark.parametrize(("above", "storey"), [(0, 0), (1.8, 0), (3, 1)])
def test_an_added_object_belongs_to_the_storey_at_its_height(above, storey):
    objects = [Object(**box("sofa", 0, 0))]
    house = ObjectMap(objects, "test", storeys=[Storey(0), Storey(3)])
    added = correct_map(house, f"add clock at 1, 1 size .3, .3, .3 above {above}", "a file").objects[-1]
    assert added.storey == storey
