"""Times ls.convert against NumPy and PyTorch, allocation included, and prints the table of docs/performance.md.

Each round runs every contender once, so that a busy machine slows them alike. The best round counts, and each result
is checked. The cases are those of cases.cpp. With --card the tensors are on a GPU: see docs/gpu.md.
"""

import argparse
import dataclasses
import functools
import math
import statistics
import time
import warnings
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
import torch

import layoutscope as ls


@dataclasses.dataclass
class Case:
    """The peers pad axis 1, split into `split`, permute, cast, and crop axis 1 to the logical shape."""

    name: str
    stored: tuple[int, ...]
    dtype: str
    keywords: dict[str, Any]
    order: tuple[int, ...]
    split: tuple[int, ...] = ()


BLOCKS = (0, 1, 3, 4, 2)
NCHW = (32, 256, 56, 56)
CASES = [
    Case("nchw_to_nhwc_f32", NCHW, "float32", {"to": "NHWC"}, (0, 2, 3, 1)),
    Case("nhwc_to_nchw_f32", (32, 56, 56, 256), "float32", {"from_": "NHWC"}, (0, 3, 1, 2)),
    Case("image_u8_to_nchw_f32", (8, 1080, 1920, 3), "uint8", {"from_": "NHWC", "cast": "float32"}, (0, 3, 1, 2)),
    Case("nchw_to_5hd_f16", (64, 250, 56, 56), "float16", {"to": "NC1HWC0"}, BLOCKS, (64, 16, 16, 56, 56)),
    Case(
        "nchw_f32_to_5hd_f16",
        (32, 250, 56, 56),
        "float32",
        {"to": "NC1HWC0", "cast": "float16"},
        BLOCKS,
        (32, 16, 16, 56, 56),
    ),
    Case(
        "5hd_f16_to_nchw_f32",
        (32, 16, 56, 56, 16),
        "float16",
        {"from_": "NC1HWC0", "shape": (32, 250, 56, 56), "cast": "float32"},
        (0, 1, 4, 2, 3),
    ),
    Case("oihw_to_hwio_f32", (2048, 1024, 3, 3), "float32", {"to": "hwio"}, (2, 3, 1, 0)),
    Case(
        "oihw_to_blocked_f16",
        (2048, 2048, 3, 3),
        "float16",
        {"to": "OIhw16i16o"},
        (0, 2, 4, 5, 3, 1),
        (128, 16, 128, 16, 3, 3),
    ),
    Case("matrix_to_nz_f16", (11008, 4096), "float16", {"to": "FRACTAL_NZ"}, (2, 0, 1, 3), (688, 16, 256, 16)),
    Case("nchw_to_nchw32_i8", (128, 256, 56, 56), "int8", {"to": "NCHW32"}, BLOCKS, (128, 8, 32, 56, 56)),
    Case("transpose_f16", (8192, 8192), "float16", {"to": "a b -> b a"}, (1, 0)),
    Case("cast_f32_to_bf16", (8192, 4096), "float32", {"cast": "bfloat16"}, (0, 1)),
    Case("cast_f32_to_e4m3", (8192, 4096), "float32", {"cast": "float8_e4m3fn"}, (0, 1)),
]


def by_peer(case: Case, x: Any) -> Any:
    """In one copy, as each library does it fastest. Padding and cropping copy the whole blocks, and then the last."""
    name = case.keywords.get("cast", case.dtype)
    is_torch = isinstance(x, torch.Tensor)
    dtype = getattr(torch, name) if is_torch else getattr(ml_dtypes, name, name)
    empty = functools.partial(x.new_empty if is_torch else np.empty, dtype=dtype)

    def permuted(array: Any, order: tuple[int, ...]) -> Any:
        return array.permute(order) if is_torch else array.transpose(order)

    if "shape" in case.keywords:
        n, c, h, w = case.keywords["shape"]
        made, blocks, whole = empty((n, c, h, w)), permuted(x, case.order), c // 16
        made[:, : 16 * whole].reshape(n, whole, 16, h, w)[...] = blocks[:, :whole]
        made[:, 16 * whole :] = blocks[:, whole, : c % 16]
        return made
    if case.split and math.prod(case.split) > math.prod(case.stored):
        n, c, h, w = case.stored
        made, whole = empty([case.split[axis] for axis in case.order]), c // 16
        made[:, :whole] = permuted(x[:, : 16 * whole].reshape(n, whole, 16, h, w), case.order)
        made[:, whole, :, :, : c % 16] = permuted(x[:, 16 * whole :], (0, 2, 3, 1))
        made[:, whole, :, :, c % 16 :] = 0
        return made
    view = permuted(x.reshape(case.split or case.stored), case.order)
    if not is_torch:
        return view.astype(dtype, order="C")
    return view.contiguous() if dtype == x.dtype else view.to(dtype, memory_format=torch.contiguous_format)


def bytes_of(array: Any) -> Any:
    return (array.view(torch.uint8).cpu().numpy() if isinstance(array, torch.Tensor) else array.view(np.uint8)).ravel()


def seconds(call: Callable[[], object], times: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(times):
        call()
    return (time.perf_counter() - start) / times


def source_of(case: Case) -> Any:
    random = np.random.default_rng(1)
    period = random.standard_normal(100_003) if "float" in case.dtype else random.integers(0, 256, 100_003)
    return np.resize(period.astype(case.dtype), case.stored)


def best_times(case: Case, calls: list[Callable[[], Any]], rounds: int) -> list[float]:
    """Ours comes first."""
    ours = bytes_of(calls[0]())
    if not all(np.array_equal(ours, bytes_of(call())) for call in calls[1:]):
        raise SystemExit(f"{case.name}: the results differ")
    del ours
    return [min(times) for times in zip(*([seconds(call) for call in calls] for _ in range(rounds)), strict=True)]


def times_on_host(case: Case, rounds: int) -> list[float]:
    """Ours, NumPy's and PyTorch's."""
    x = source_of(case)
    tensor = torch.from_numpy(x)
    calls = [lambda: ls.convert(x, **case.keywords), lambda: by_peer(case, x), lambda: by_peer(case, tensor)]
    return best_times(case, calls, rounds)


def kernel_seconds(enqueue: Callable[[], object], rounds: int) -> float:
    """The median time on the card alone, taken as gpu_entries.cpp takes it."""
    times = []
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    for _ in range(rounds):
        enqueue()
        start.record()
        for _ in range(10):
            enqueue()
        stop.record()
        stop.synchronize()
        times.append(start.elapsed_time(stop) / 1e4)
    return float(statistics.median(times))


def row_on_card(case: Case, rounds: int) -> str:
    def finished(result: Any) -> Any:
        torch.cuda.synchronize()
        return result

    x = torch.from_numpy(source_of(case)).cuda()
    calls = [lambda: finished(ls.convert(x, **case.keywords)), lambda: finished(by_peer(case, x))]
    ours, peer = best_times(case, calls, rounds)
    copied, copy = x.new_empty((2, (x.nbytes + by_peer(case, x).nbytes) // 512 * 256), dtype=torch.uint8).random_()
    share = kernel_seconds(lambda: copy.copy_(copied), rounds) / kernel_seconds(lambda: by_peer(case, x), rounds)
    return f"| `{case.name}` | {share:.0%} | {ours * 1e3:.2f} ms | {peer * 1e3:.2f} ms |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--only", default="", help="the cases whose names hold this text")
    parser.add_argument("--card", action="store_true", help="convert CUDA tensors")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ls.CastWarning)
    cases = [case for case in CASES if options.only in case.name]
    if options.card:
        print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}\n")
        print("| Case | PyTorch's kernels | `ls.convert` | PyTorch's call |\n|---|--:|--:|--:|")
        print(*(row_on_card(case, options.rounds) for case in cases), sep="\n")
        return
    print(f"NumPy {np.__version__}, PyTorch {torch.__version__} on {torch.get_num_threads()} threads\n")
    print("| Case | `ls.convert` | NumPy | PyTorch |\n|---|--:|--:|--:|")
    margins = []
    for case in cases:
        ours, *peers = times_on_host(case, options.rounds)
        margins.append(min(peers) / ours)
        print(f"| `{case.name}` | {ours * 1e3:.1f} ms | {peers[0] / ours:.1f} | {peers[1] / ours:.1f} |", flush=True)
    if margins:
        mean = statistics.geometric_mean(margins)
        print(f"\nThe faster peer takes {mean:.1f} times as long, and {min(margins):.1f} at least.")

    print("\n| A small call, on float32 [1, 3, 8, 8] | NumPy array | PyTorch tensor |\n|---|--:|--:|")
    small = np.ones((1, 3, 8, 8), np.float32)
    choices: list[dict[str, Any]] = [{"to": "NHWC"}, {"to": "NC1HWC0", "cast": "float16"}]
    for keywords in choices:
        calls = [functools.partial(ls.convert, x, **keywords) for x in (small, torch.from_numpy(small))]
        times = [min(seconds(call, 50) for _ in range(10 * options.rounds)) for call in calls]
        words = ", ".join(f'{keyword}="{value}"' for keyword, value in keywords.items())
        print(f"| `{words}` | {times[0] * 1e6:.0f} µs | {times[1] * 1e6:.0f} µs |")


if __name__ == "__main__":
    main()
