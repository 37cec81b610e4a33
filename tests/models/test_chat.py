"""LangChain's own standard suites, on the real classes."""

import base64
from types import SimpleNamespace

import pytest
from langchain_tests.integration_tests import ChatModelIntegrationTests
from langchain_tests.unit_tests import ChatModelUnitTests

from spatioroute import SpatioRouteError
from spatioroute.models.chat import LocalChatModel
from spatioroute.scenes.frames import Frame
from tests.helpers import SMALL_VLM, solid


class Declared:
    chat_model_class = property(lambda self: LocalChatModel)
    chat_model_params = property(lambda self: {"model": SMALL_VLM})
    supports_image_inputs = property(lambda self: True)
    has_tool_calling = has_structured_output = property(lambda self: False)  # SmolVLM's template has no tools.
    supports_model_override = property(lambda self: False)


class TestUnit(Declared, ChatModelUnitTests):
    has_tool_calling = has_structured_output = property(lambda self: True)


@pytest.mark.weights
class TestIntegration(Declared, ChatModelIntegrationTests):
    chat_model_params = property(lambda self: {"model": SMALL_VLM, "max_tokens": 6})

    @pytest.fixture(autouse=True)
    def one_engine_and_no_download(self, monkeypatch, loaded):
        monkeypatch.setattr(LocalChatModel, "engine", loaded)
        picture = SimpleNamespace(content=base64.b64decode(Frame.of(solid("red")).jpeg))
        monkeypatch.setattr("httpx.get", lambda *_, **__: picture)


@pytest.fixture(scope="module")
def loaded():
    return LocalChatModel(model=SMALL_VLM).engine


def test_image_urls_are_not_fetched():
    with pytest.raises(SpatioRouteError, match="fetches no URL"):
        LocalChatModel(model="unused").invoke([("user", [{"type": "image", "url": "http://127.0.0.1:9/a.png"}])])
