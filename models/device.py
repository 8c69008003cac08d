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


def mixed_precision(device: str) -> torch.dtype | None:
    """The short floats to train in, or None where they would be slower than full ones."""
    if device == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if is_native else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None


def rounded_up(count: int, sizes: int, least_step: int) -> int:
    """To one of `sizes` up to the next power of two.

    In short floats, a CPU compiles and keeps code for each shape that it meets.
    """
    step = max(2 ** int(count).bit_length() // sizes, least_step)
    return -(-count // step) * step


def gpu_memory_mb(device: str) -> tuple[int, int] | tuple[None, None]:
    """What this process holds, and what the card has."""
    if device != "cuda":
        return None, None
    return torch.cuda.memory_reserved() >> 20, torch.cuda.mem_get_info()[1] >> 20


def is_out_of_memory(error: BaseException) -> bool:
    # The CPU's allocator and CUDA's own libraries raise a plain RuntimeError.
    words = ("DefaultCPUAllocator", "out of memory", "ALLOC_FAILED")
    is_known = isinstance(error, MemoryError | torch.OutOfMemoryError)
    return is_known or any(word in str(error) for word in words)
