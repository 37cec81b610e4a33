import subprocess
import sys

from spatioroute import Scene
from spatioroute.cache import Cache
from spatioroute.mapping import MapperConfig
from spatioroute.mapping.detected import detected_map
from spatioroute.scenes.library import DEMO
from tests.detections import ScriptedDetector


def test_a_map_is_cached_under_its_config_and_the_version_of_the_method(empty_cache, monkeypatch):
    def mapped(**config):
        detector = ScriptedDetector()
        found = detected_map(Scene(DEMO), detector, Cache(), config=MapperConfig(**config))
        return len(found.objects), bool(detector.seen)

    count, built = mapped()
    assert count > 8 and built
    assert mapped() == (count, False)
    assert mapped(seed_score=2) == (0, True)
    monkeypatch.setattr("spatioroute.mapping.detected.METHOD_VERSION", -1)
    assert mapped(seed_score=2) == (0, True)


def test_the_config_is_imported_without_scipy():
    code = "import sys; from spatioroute.mapping import MapperConfig; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
