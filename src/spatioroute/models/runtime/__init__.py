"""What every model needs: the worker, the device, its files, and loading."""

from typing import Literal

Precision = Literal["auto", "fp32", "bf16", "fp16", "8bit", "4bit"]
