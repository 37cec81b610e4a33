import json

import numpy as np
import pytest

from spatioroute import SpatialAgent
from spatioroute.errors import SpatioRouteError
from spatioroute.mapping.floor.plan import Cell, FloorPlan
from spatioroute.mapping.floor.splitting import split_floor
from tests.helpers import ask
from tests.reasoning.test_floor import slab

WALLS = [
    *(slab("wall", x - 0.05, 0, x + 0.05, 4) for x in (0, 3, 9)),
    *(slab("wall", 0, y - 0.05, 9, y + 0.05) for y in (0, 4)),
]
# A bedroom of 3 by 4 m, and a living room of 6 by 4 m to its east.
FLAT = [
    slab("floor", 0, 0, 9, 4, 0.02),
    *WALLS,
    slab("door", 2.95, 1, 3.05, 1.9, 2),
    slab("bed", 0.1, 2, 1.5, 3.9, 0.6),
    slab("sofa", 6, 0.1, 8, 1, 0.8),
    *(slab("chair", x, 3, x + 0.5, 3.5, 0.8) for x in (2.3, 3.2, 7)),
]
IN_BEDROOM, IN_LOUNGE = (1.5, 1, 0), (5, 2, 0)


@pytest.mark.parametrize(
    ("question", "pose", "expected"),
    [
        ("How big is this room?", IN_BEDROOM, "12 square metres"),
        ("How big is this room?", IN_LOUNGE, "24 square metres"),
        ("How big is the bedroom?", IN_LOUNGE, "12 square metres"),
        ("How many chairs are in this room?", IN_BEDROOM, "one"),
        ("How many chairs are in this room?", IN_LOUNGE, "two"),
        ("How many chairs are there?", IN_BEDROOM, "three"),
        ("How many chairs are in the living room?", None, "two"),
        ("Is there a sofa in this room?", IN_BEDROOM, "no"),
        ("Is the sofa in the same room as the bed?", None, "no"),
        ("Which room is the bed in?", None, "bedroom"),
        ("Am I in the bedroom?", (3.4, 2.5, 0), "no"),
        ("What room am I in?", (3.4, 2.5, 0), "living room"),
        ("How many rooms are there?", None, "two"),
        ("How many chairs does this room have?", IN_BEDROOM, "one"),
        ("Is there a door in the bedroom?", None, "yes"),
        ("Is there a door in the living room?", None, "yes"),
        ("Which room is the biggest?", None, "living room"),
        ("What is the total floor area?", IN_BEDROOM, "36 square metres"),
        ("Is there a bed in bedroom 3?", None, "unknown"),
        ("Is there a bedroom next to the sofa?", None, "unknown"),
        ("How big is the room with the sofa?", None, "unknown"),
        ("How many chairs are in the other rooms?", IN_BEDROOM, "unknown"),
        ("How many chairs are in the small bedroom?", None, "unknown"),
        ("How many chairs are in this room?", (12, 2, 0), "unknown"),
        ("Is there a bedroom?", None, "yes"),
        ("Is there a kitchen?", None, "unknown"),
        ("How many chairs are in this room?", None, "unknown"),
    ],
)
def test_a_question_keeps_to_its_room(question, pose, expected):
    assert ask(question, pose=pose, objects=FLAT).answer == expected


def test_a_situation_may_name_only_a_room():
    assert ask("How many chairs are in this room?", "I am in the living room.", objects=FLAT).answer == "two"
    x, _, _ = ask("Which way is the door?", "I am in the living room, facing a chair.", objects=FLAT, guess=True).pose
    assert x > 3


def test_what_is_upstairs_is_in_no_room_below():
    upper = [own | {key: [*own[key][:2], own[key][2] + 2.8] for key in ("min", "max")} for own in FLAT[:7]]
    house = [*FLAT, *upper, {"name": "toilet", "min": [1, 1, 2.8], "max": [1.4, 1.6, 3.5]}]
    assert ask("Which room is the toilet in?", objects=house).answer == "bathroom"
    assert ask("Is there a toilet in the bedroom?", objects=house).answer == "no"
    assert ask("How many rooms are there?", objects=house).answer == "four"


def test_with_no_floor_it_is_not_known_which_things_share_a_room():
    assert ask("Is the sofa in the same room as the bed?", objects=FLAT[7:]).answer == "unknown"


def test_a_route_to_a_room_ends_inside_it():
    answer = ask("How do I get to the living room?", pose=IN_BEDROOM, objects=FLAT)
    assert "through the doorway" in answer.sentence and answer.route[-1][0] > 3.2


def test_a_route_leaves_a_sofa_by_its_open_side():
    sofa = slab("sofa", 5, 1.5, 7, 2.4, 0.8) | {"partial": False, "facing": 90}
    objects = [own for own in FLAT if own["name"] != "sofa"] + [sofa, slab("piano", 5.5, 0.1, 6.5, 0.5, 1.2)]
    route = np.array(ask("How do I get to the piano?", pose=(6, 1.9, 90), objects=objects).route)
    assert route[1, 1] > 2.4 and route[-1, 1] < 1.5


def test_a_room_can_be_renamed_and_keeps_its_name(tmp_path):
    (file := tmp_path / "flat.json").write_text(json.dumps(FLAT))
    assert SpatialAgent().rooms.get(file).correct("rename the bedroom to nursery").startswith("rename room at ")
    agent = SpatialAgent()
    for question, pose, expected in (
        ("How many chairs are in the nursery?", None, "one"),
        ("How big is the nursery?", None, "12 square metres"),
        ("What room am I in?", IN_BEDROOM, "nursery"),
    ):
        assert agent.invoke({"scene": file, "question": question, "pose": pose}).answer == expected
    assert [room.id for room in agent.rooms.get(file).map().rooms] == ["living room 1", "nursery 1"]
    with pytest.raises(SpatioRouteError, match="2 rooms fit"):
        agent.rooms.get(file).correct("rename room to study")


def test_map_writes_the_rooms_and_what_each_object_rests_on(cli, tmp_path):
    book = {"name": "book", "min": [0.5, 2.5, 0.6], "max": [0.7, 2.8, 0.65]}
    clock = {"name": "clock", "min": [8.9, 2, 1.7], "max": [8.95, 2.3, 2]}
    (file := tmp_path / "flat.json").write_text(json.dumps([*FLAT, book, clock]))
    assert not cli("map", "--scene", file, "--out", tmp_path / "out").code
    rooms, objects = (json.loads((tmp_path / "out" / name).read_text()) for name in ("rooms.json", "objects.json"))
    assert [(room["id"], round(room["area"])) for room in rooms] == [("living room 1", 24), ("bedroom 1", 12)]
    found = {row["name"]: (row["room"], row["support"]) for row in objects}
    assert [found[name] for name in ("book", "clock", "bed")] == [
        ("bedroom 1", "bed 1"),
        ("living room 1", "wall"),
        ("bedroom 1", "floor"),
    ]


@pytest.mark.parametrize(("opening", "rooms"), [(0.8, 2), (2.5, 1)])
def test_a_plan_is_split_at_a_narrowing_and_not_at_a_wide_opening(opening, rooms):
    cells = np.pad(np.full((160, 80), Cell.FREE, np.uint8), 2, constant_values=Cell.WALL)
    cells[60:62, round(opening / 0.05) + 2 :] = Cell.WALL
    plan = FloorPlan(np.zeros(2), 0.05, np.pad(cells, 6))
    assert split_floor(plan, np.zeros(plan.cells.shape, bool)).max() == rooms
