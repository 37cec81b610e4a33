"""How corrections are kept: what a line means, and what becomes of the file."""

import json
import stat
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from spatioroute import LiveScene, SpatialAgent, SpatioRouteError
from tests.helpers import ROOM, ROOT, box

SAMPLE = ROOT / "tests/stored/corrections-1"


def open_map(folder, objects=ROOM):
    (folder / "map.json").write_text(json.dumps(objects))
    return SpatialAgent().rooms.get(folder / "map.json")


def assert_holds(object_map, expected):
    ids, nicknames, boxes = map(list, zip(*expected, strict=True))
    assert object_map.ids == ids and [list(found.nicknames) for found in object_map.objects] == nicknames
    np.testing.assert_allclose([found.min + found.max for found in object_map.objects], boxes, atol=0.002)


def test_corrections_of_format_1_keep_their_meaning():
    """The sample, and the maps that are expected of it, were written by 0.2.0. Never regenerate them."""
    expected = json.loads((SAMPLE / "expected.json").read_text())
    assert_holds(SpatialAgent().rooms.get(SAMPLE / "map.json").map(), expected["from_file"])
    live = LiveScene("hall")
    for line in expected["live_lines"]:
        live.correct(line)
    assert_holds(SpatialAgent(objects=SAMPLE / "map.json").rooms.get(live).map(), expected["from_live_lines"])


def test_a_new_line_that_could_mean_two_objects_is_refused_with_both_readings(tmp_path):
    opened = open_map(tmp_path, [box("door", 0, 0), box("door to garden", 3, 0)])
    with pytest.raises(SpatioRouteError, match='rename: "door to garden 1" to "gate"'):
        opened.correct("rename door to garden 1 to gate")
    opened.correct('rename "door to garden 1" to gate')
    opened.correct('rename door to 30" door to hall')
    opened.correct('nickname 30" door to hall 1 as "the way out"')
    assert [(found.name, found.nicknames) for found in opened.map().objects] == [
        ('30" door to hall', ("the way out",)),
        ("gate", ()),
    ]


def test_a_stored_line_that_could_mean_two_objects_says_how_it_was_read(tmp_path):
    opened = open_map(tmp_path, [box("door", 0, 0), box("door to garden", 3, 0)])
    opened.corrections.write_text("rename door to garden 1 to gate")
    assert opened.map().labels == ["garden 1 to gate", "door to garden"]
    assert 'rename: "door to garden 1" to "gate"' in opened.map().notes[0]


def test_a_linked_and_private_file_stays_so(tmp_path):
    opened, target = open_map(tmp_path), tmp_path / "kept elsewhere.txt"
    target.write_text("remove pillow")
    target.chmod(0o600)
    opened.corrections.symlink_to(target.name)
    opened.correct("remove sofa")
    assert opened.corrections.is_symlink() and stat.S_IMODE(target.stat().st_mode) == 0o600
    assert target.read_text() == "remove pillow\nremove sofa at 0.00, 3.00\n"


def test_the_line_past_the_limit_is_refused_before_it_is_kept(tmp_path):
    in_file, live = open_map(tmp_path), LiveScene("hall")
    in_file.corrections.write_text("# A remark\n" * 1999)
    for _ in range(1999):
        live.correct("# A remark")
    agent = SpatialAgent(objects=tmp_path / "map.json")
    for reopen in (lambda: in_file, lambda: agent.rooms.get(live)):
        opened = reopen()
        opened.correct("remove sofa")
        with pytest.raises(SpatioRouteError, match="at most 2,000 lines"):
            opened.correct("remove table")
        assert {"sofa", "table"} & set(reopen().map().names) == {"table"}


def test_of_several_removals_of_one_object_at_once_only_one_is_kept(tmp_path):
    opened = open_map(tmp_path)
    with ThreadPoolExecutor(8) as pool:
        attempts = [pool.submit(opened.correct, "remove chair 1") for _ in range(8)]
    assert sum(isinstance(attempt.exception(), SpatioRouteError) for attempt in attempts) == 7
    assert opened.corrections.read_text().count("\n") == 1


def test_a_line_that_a_new_mapping_skips_is_in_the_answers_notes(tmp_path):
    def notes():
        return SpatialAgent().invoke({"scene": tmp_path / "map.json", "question": "How many chairs are there?"}).notes

    open_map(tmp_path).correct("rename chair 3 to stool")
    assert not notes()
    opened = open_map(tmp_path, ROOM[:7])
    (note,) = notes()
    assert note.startswith("map.json.corrections.txt, line 1") and "skipped" in note and "'chair' at 2.5, 2.5" in note
    opened.corrections.write_text("remove lamp at 1, 1\n" * 50)
    assert len(notes()) == 6 and "45 more" in notes()[-1]
