"""Which models to use, and how. Importing this loads nothing heavy."""

from pydantic import BaseModel, ConfigDict, Field

from spatioroute.models.runtime import Precision

# Each role's default model on a GPU, and on a CPU.
DEFAULTS = {
    "model": ("Qwen/Qwen3-VL-2B-Instruct", "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"),
    "router": ("Qwen/Qwen2.5-1.5B-Instruct", "HuggingFaceTB/SmolLM2-135M-Instruct"),
    "planner": ("Qwen/Qwen3-4B-Instruct-2507", "Qwen/Qwen2.5-1.5B-Instruct"),
    "detector": ("google/owlvit-base-patch32", "google/owlvit-base-patch32"),  # Mapping is measured with no other.
    "embedder": ("openai/clip-vit-large-patch14-336", "facebook/dinov2-small"),
}
_GPU_BYTES = 7 * 2**30  # The GPU's VLM, its detector and one scene need this much. A smaller GPU gets the CPU's.
DEPTH_MODEL = "depth-anything/Depth-Anything-V2-Metric-Indoor-Small-hf"


class Settings(BaseModel):
    """A model is a Hugging Face name or a folder; None picks the device's default."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    model: str | None = None  # Also openai:NAME or gemini:NAME.
    router: str | None = None
    planner: str | None = None
    detector: str | None = None
    embedder: str | None = None
    base_url: str | None = None  # An OpenAI-compatible server that serves `model`.
    concurrency: int = Field(8, ge=1, le=256)  # Requests in flight to a hosted model.
    timeout: float = Field(120, gt=0)  # Seconds for one of them.
    device: str | None = None
    precision: Precision = "auto"
    temperature: float = Field(0, ge=0, le=10)
    seed: int = 0

    def name_of(self, role: str) -> str:
        if chosen := getattr(self, role):
            return str(chosen)
        on_gpu, on_cpu = DEFAULTS[role]
        if on_gpu == on_cpu:
            return on_cpu
        from spatioroute.models.runtime.hardware import pick_device, total_bytes

        return on_gpu if total_bytes(pick_device(self.device)) >= _GPU_BYTES else on_cpu
