"""Which models to use, and how. Importing this loads nothing heavy."""

from pydantic import BaseModel, ConfigDict, Field

from spatioroute.models.runtime import Precision

# Each role's default models: the large one for a GPU with room for it, and the small one otherwise.
DEFAULTS = {
    "model": ("Qwen/Qwen3-VL-2B-Instruct", "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"),
    "router": ("Qwen/Qwen2.5-1.5B-Instruct", "HuggingFaceTB/SmolLM2-135M-Instruct"),
    "planner": ("Qwen/Qwen3-4B-Instruct-2507", "Qwen/Qwen2.5-1.5B-Instruct"),
    "detector": ("google/owlvit-base-patch32", "google/owlvit-base-patch32"),  # Mapping is measured with no other.
    "matcher": ("google/siglip-base-patch16-224", "google/siglip-base-patch16-224"),
    "embedder": ("openai/clip-vit-large-patch14-336", "facebook/dinov2-small"),
}
# GiB of GPU memory, estimated from the 16-bit weights, with room for the keys and values of a prompt.
_VLM_GIB = 7.0  # The large VLM, with its detector or embedder and one scene.
_SMALL_PLANNER_GIB, _LARGE_PLANNER_GIB = 3.5, 8.5  # The small planner is also the large router.
DEPTH_MODEL = "depth-anything/Depth-Anything-V2-Metric-Indoor-Small-hf"


def is_hosted(name: str) -> bool:
    return name.startswith(("openai:", "gemini:"))


class Settings(BaseModel):
    """A model is a Hugging Face name or a folder; None picks the device's default."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    model: str | None = None  # Also openai:NAME or gemini:NAME.
    router: str | None = None
    reader: str | None = None  # A chat model that writes queries. Without one, the learned parser does.
    reader_url: str | None = None  # An OpenAI-compatible server that serves `reader`.
    planner: str | None = None  # A tool-calling model. If it is local, the default VLM leaves room for it.
    planner_url: str | None = None
    judge: str | None = None  # A chat model that marks open answers.
    judge_url: str | None = None
    detector: str | None = None
    matcher: str | None = None  # The SigLIP model that checks doubtful objects, or "none".
    embedder: str | None = None
    base_url: str | None = None  # An OpenAI-compatible server that serves `model`.
    concurrency: int = Field(8, ge=1, le=256)  # Requests in flight to a hosted model.
    timeout: float = Field(120, gt=0)  # Seconds for one of them.
    device: str | None = None
    precision: Precision = "auto"
    temperature: float = Field(0, ge=0, le=10)
    seed: int = 0

    def name_of(self, role: str) -> str:
        """Return the model that was chosen for a role, or else the largest default that fits on the device."""
        if chosen := getattr(self, role):
            return str(chosen)
        large, small = DEFAULTS[role]
        if large == small:
            return small
        from spatioroute.models.runtime.hardware import pick_device, total_bytes

        fits = total_bytes(pick_device(self.device)) >= (_VLM_GIB + self._text_model_gib(role)) * 2**30
        return large if fits else small

    def _text_model_gib(self, role: str) -> float:
        """Return the memory of the text model that would share the GPU with the VLM, if `role` had its large model."""
        planner = None if self.planner_url or is_hosted(self.planner or "") else self.planner
        if role == "planner" or planner == DEFAULTS["planner"][0]:
            return _LARGE_PLANNER_GIB
        return _SMALL_PLANNER_GIB if role == "router" or planner else 0
