"""Choose between the GPU and the CPU."""

from __future__ import annotations

import functools

import torch


@functools.cache
def cuda_problem() -> str | None:
    """Why CUDA cannot be used, or None. A driver can list a GPU that then fails to compute."""
    if not torch.cuda.is_available():
        return "no CUDA GPU was found" if torch.version.cuda else "this build of torch is CPU-only"
    try:
        ones = torch.ones(8, 8, device="cuda")
        (ones @ ones).sum().item()
    except RuntimeError as error:
        return str(error).partition("\n")[0]
    return None


def choose_device(choice: str) -> str:
    return "cuda" if choice != "cpu" and cuda_problem() is None else "cpu"


def describe_device(choice: str = "auto") -> str:
    return f"CUDA ({torch.cuda.get_device_name()})" if choose_device(choice) == "cuda" else "CPU"
