"""The work of the `look` node: chooses what the VLM is shown of a question that the map did not settle."""

import contextlib
from collections.abc import Callable, Iterable

from spatioroute.errors import SetupError
from spatioroute.graph.deciding import is_about_looks
from spatioroute.graph.policy import Policy
from spatioroute.graph.state import Finding, Parsed, Shown
from spatioroute.mapping.closeups import frame_object
from spatioroute.mapping.names import ROOM_WORDS, STRUCTURE, canonical, unnumbered
from spatioroute.mapping.sightings import Sighting, list_searched_frames, rate_sightings, search_frames
from spatioroute.prompts.extract import UNKNOWN
from spatioroute.reasoning.errors import Unmeasurable
from spatioroute.reasoning.evaluator import Evaluator
from spatioroute.reasoning.grounding.colors import NAMES as COLOR_NAMES
from spatioroute.reasoning.queries import Call, Node, conditions_of, name_of, parse_query
from spatioroute.reasoning.wording.phrases import explain_cause
from spatioroute.reasoning.wording.speaker import Speaker
from spatioroute.scenes.check import ScanError
from spatioroute.store.opened import OpenScene

_SEEN, _SURELY_SEEN = 0.5, 0.7  # Scores of a search, from which a thing may be there, and from which it is.
_PLAINLY_SEEN = 0.895  # One sighting that ends a search. The detector gives it only near the top of its scale.
_LARGE = 0.05  # The share of a frame from which a thing needs no close-up.
_LOOKS = ("colored", "shaped", "described", "several")


def look(
    opened: OpenScene, parsed: Parsed, doubted: bool, policy: Policy, prepare: Callable[[], Evaluator]
) -> tuple[Finding, list[Shown]]:
    """Return what to add to the finding, and the views to show. With no views, the policy's own frames are shown.

    A finding with a `source` is the answer: the thing that was asked about is nowhere to be seen. `doubted` says that
    the map has nothing that fits the description, and `prepare` sets the question up on the map.
    """
    question = parse_query(parsed["query"]).questions[0] if parsed["query"] else ""
    if opened.scene is None or not policy.frames or not isinstance(question, Call):
        return {}, []
    if opened.live and question.op == "in_view":
        return {}, [Shown(frame=len(opened.scene) - 1, box=None, mapped=False)]
    thing = question.things[0] if question.things else ""
    if is_about_looks(question) and (picked := _pick_on_map(opened, thing, prepare)):
        return picked
    name = name_of(thing)
    if (
        not name[:1].isalpha()
        or canonical(name) in STRUCTURE | ROOM_WORDS
        or unnumbered(name) != name
        or opened.is_corrected_to(name)
    ):
        return {}, []
    colors = [own.texts[0].lower() for own in conditions_of(thing) if own.op == "colored" and doubted]
    text = " ".join([*colors[:1], name])
    rivals = [f"{color} {name}" for color in COLOR_NAMES if colors and color not in colors[0]]
    try:
        sightings = _search(opened, text, rivals, policy.frames)
    except (SetupError, ScanError):  # The VLM can still be shown the usual frames.
        return {}, []
    if (score := rate_sightings(sightings)) < _SEEN:
        sentence = explain_cause(Unmeasurable("not_found", "unseen", name=text))
        ending = Finding() if policy.guess else Finding(source="none", text=UNKNOWN)
        return Finding(reason="not_found", sentence=sentence) | ending, []
    if score < _SURELY_SEEN:
        return Finding(reason="not_found", sentence=explain_cause(Unmeasurable("not_found", "glimpsed", name=text))), []
    alone = is_about_looks(question) and all(own.op in _LOOKS for own in conditions_of(thing))
    if not alone or _is_plain_in(sightings[0], opened.scene.frames.spread(policy.frames)):
        return {}, []
    return {}, [Shown(frame=sightings[0].frame, box=list(sightings[0].box), mapped=False)]


def _is_plain_in(sighting: Sighting, even: Iterable[int]) -> bool:
    """Return whether one of the even frames shows a thing large. They then serve as well, and are encoded only once."""
    left, top, right, bottom = sighting.box
    return sighting.frame in even and (right - left) * (bottom - top) >= _LARGE


def _pick_on_map(
    opened: OpenScene, thing: Node, prepare: Callable[[], Evaluator]
) -> tuple[Finding, list[Shown]] | None:
    """For "what color is the chair on my left?", return that chair and its best view."""
    name, placed = name_of(thing), any(own.op not in _LOOKS for own in conditions_of(thing))
    if (
        not (placed or name[-1:].isdigit() or opened.is_corrected_to(name))
        or not opened.can_measure
        or opened.needs_reconstruction
    ):
        return None
    with contextlib.suppress(ScanError, Unmeasurable):
        evaluator = prepare()
        if picked := evaluator.pick(thing):
            (index, pose), object_map, scene = picked, evaluator.object_map, opened.mapped_scene
            found, evidence = object_map.objects[index], Speaker(object_map, pose).evidence(index)
            frames = [frame for frame in found.frames if scene and 0 <= frame < len(scene)][:1]
            views = [
                Shown(frame=frame, box=frame_object(scene, frame, found), mapped=True) for frame in frames if scene
            ]
            return Finding(objects=[found.model_dump(mode="json")], pose=pose, evidence=evidence), views
    return None


def _search(opened: OpenScene, text: str, rivals: list[str], first: int) -> list[Sighting]:
    """Return the sightings of a text. Most things are plain in the `first` few even frames, which ends it."""
    scene, models = opened.scene, opened.models
    assert scene is not None
    if models.detector.labels is not None and canonical(text) not in map(canonical, models.detector.labels.values()):
        raise SetupError(f"{models.detector.name} cannot look for {text!r}.")
    for checked in (0, 3)[bool(rivals) :]:
        sightings = search_frames(scene, list(scene.frames.spread(first)), text, models, checked, rivals)
        if sightings and sightings[0].score >= _PLAINLY_SEEN:
            return sightings[:1]
    return search_frames(scene, list_searched_frames(scene), text, models, rivals=rivals)
