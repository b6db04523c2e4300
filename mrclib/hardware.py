"""Which device to use, and at which precision."""

import ctypes
import functools
import os
import platform
from collections.abc import Callable, Sequence
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import gather_object, parse_flag_from_env

SHARED = " shared with other runs"


def processes() -> PartialState:
    """This process's place among those that `accelerate launch` started, if it did."""
    return PartialState(cpu=parse_flag_from_env("ACCELERATE_USE_CPU"))


@functools.cache
def device() -> torch.device:
    """CUDA, else MPS, else the CPU. `ACCELERATE_USE_CPU=1` forces the CPU."""
    keep_freed_memory()
    return processes().device


def fast_dtype(where: torch.device) -> torch.dtype:
    """The narrowest float that this hardware multiplies natively. Emulated bf16 is slower."""
    if where.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    if where.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return torch.float32


def dtype(precision: str) -> torch.dtype:
    return torch.float32 if precision == "fp32" else fast_dtype(device())


def autocast(precision: str) -> torch.autocast:
    narrow = dtype(precision)
    if narrow == torch.float32:
        return torch.autocast("cpu", enabled=False)
    return torch.autocast(device().type, narrow)


def keep_freed_memory() -> None:
    """Stop glibc from handing each large tensor back to the kernel and faulting it in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        libc = ctypes.CDLL("libc.so.6")
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(mmap_max, 0)


def spread(work: Callable[[Sequence[Any]], list[Any]], inputs: Sequence[Any]) -> list[Any]:
    """`work(inputs)`, shared out among the processes of `accelerate launch`."""
    state = processes()
    begin, end = (len(inputs) * (state.process_index + i) // state.num_processes for i in (0, 1))
    return gather_object(work(inputs[begin:end]))


def describe(precision: str = "auto") -> str:
    """The hardware in a few words, for a run's record."""
    where = device()
    if where.type == "cuda":
        shared = SHARED * ("CUDA_MPS_PIPE_DIRECTORY" in os.environ)  # NVIDIA's way to share a card.
        name = f"{processes().num_processes} x {torch.cuda.get_device_name(where)}{shared}"
    elif where.type == "cpu":
        # bf16 implies AVX-512. In fp32 it is the width of the vectors that sets CPUs apart.
        plain = dtype(precision) == torch.float32
        vectors = f" with {torch.backends.cpu.get_cpu_capability()}" if plain else ""
        name = f"{platform.machine()} CPU{vectors}, {torch.get_num_threads()} threads"
    else:
        name = where.type
    return f"{name}, {str(dtype(precision)).removeprefix('torch.')}"
