"""What the package may not do to the process that it is in."""

import concurrent.futures
import importlib.util
import itertools
import os
import pathlib
import zipfile

import h5py
import numpy as np
import pytest

import layoutscope as ls

# A conversion that would take minutes.
SLOW = "ls.convert(np.broadcast_to(np.int8(1), (60000, 60000)), to='a b -> b a', backend='reference')"


@pytest.fixture
def hdf5_file():
    with h5py.File("w.h5", "w") as file:
        file["plain"] = np.arange(6).reshape(2, 3)
        file.create_dataset("packed", data=np.arange(100_000, dtype=">f4"), chunks=(1000,), compression="gzip")
    return pathlib.Path("w.h5")


def test_it_leaves_every_signal_as_it_was(python, hdf5_file):
    program = """
        import re, threading, numpy as np
        def dispositions():
            return re.findall(r"Sig(?:Ign|Cgt|Blk):.*", open("/proc/self/status").read())
        threading.Thread(target=int).start()  # The C library takes a signal of its own for the first thread.
        before = dispositions()
        import layoutscope as ls
        ls.convert(np.arange(9), output="x.npy")
        ls.compare("x.npy", np.arange(9))
        ls.load("w.h5", tensor="packed")
        print(dispositions() == before)
    """
    assert python(program) == "True"


def test_it_reads_hdf5_with_no_fork_and_without_loading_the_library(python, hdf5_file):
    program = """
        import ctypes, os, layoutscope as ls
        forks = []
        hook = ctypes.CFUNCTYPE(None)(lambda: forks.append(1))
        getattr(ctypes.CDLL(None), "__register_atfork")(hook, None, None, None)
        print(ls.load("w.h5", tensor="packed")[-1], forks, "libhdf5" in open("/proc/self/maps").read())
        if ctypes.CDLL(None).fork() == 0:
            os._exit(0)
        print(forks)
    """
    assert python(program) == "99999.0 [] False\n[1]"


def test_hdf5_is_read_from_a_file_from_bytes_and_from_inside_a_zip(hdf5_file):
    with zipfile.ZipFile("w.keras", "w") as archive:
        archive.writestr("config.json", "{}")
        archive.write(hdf5_file, "model.weights.h5")
    with h5py.File(hdf5_file) as open_too:
        for source in (hdf5_file, hdf5_file.read_bytes(), "w.keras"):
            for name in ("plain", "packed"):
                np.testing.assert_array_equal(ls.load(source, tensor=name), open_too[name])


def test_a_damaged_hdf5_file_is_an_error(hdf5_file):
    sound = hdf5_file.read_bytes()
    with pytest.raises(ls.Error, match="damaged"):
        ls.load(sound[:100] + b"\xff" * (len(sound) - 100), tensor="packed")


def test_a_file_that_shrinks_is_an_error(normal):
    x = normal(64, 1024)
    np.save("x.npy", x.T.copy())
    found = ls.explain(x, "x.npy")
    os.truncate("x.npy", 0)
    with pytest.raises(ls.Error, match="changed or cut short"):
        found.restore()


@pytest.mark.parametrize(
    "call",
    [
        SLOW,
        "ls.convert(np.int8([[1]]), to='pad:h=60000+0,w=60000+0', backend='reference')",
        "ls.compare(huge, huge)",
        "ls.audit({'w': huge}, {'w': huge})",
        "ls.info(huge, stats=True)",
    ],
    ids=["convert", "border", "compare", "audit", "info"],
)
def test_a_long_call_lets_other_threads_run_and_answers_ctrl_c(python, call):
    program = f"""
        import os, signal, threading, numpy as np, layoutscope as ls
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.alarm(300)
        huge = np.broadcast_to(np.linspace(0, 1, 10**6, dtype=np.float32), (10**6, 10**6))
        threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            {call}
        except KeyboardInterrupt:
            print("interrupted", ls.convert([1, 2], cast="int8"))
    """
    assert python(program) == "interrupted [1 2]"


@pytest.mark.parametrize("call", [SLOW, "ls.convert(x)", "ls.compare(x, x)"], ids=["slow", "quick", "threaded"])
def test_the_interpreter_exits_while_a_daemon_thread_is_in_a_call(python, call):
    program = f"""
        import signal, threading, time, numpy as np, layoutscope as ls
        signal.alarm(300)
        x = np.ones((300, 300))
        def work():
            while True:
                {call}
        threading.Thread(target=work, daemon=True).start()
        time.sleep(0.3)
        print("done")
    """
    assert python(program) == "done"


def test_threads_share_it(normal):
    arrays = [normal(300, 200 + i) for i in range(16)]

    def work(x):
        return (ls.convert(x, to="a b -> b a") == x.T).all() and str(x.size // 1000) in str(ls.compare(x, x))

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, arrays))


def test_it_works_in_a_child_that_was_forked_after_it_ran(python):
    program = """
        import os, signal, warnings, numpy as np, layoutscope as ls
        warnings.simplefilter("ignore", DeprecationWarning)
        x = np.arange(4_000_000, dtype=np.float32).reshape(2000, 2000)
        def works():
            return (ls.convert(x, to="a b -> b a") == x.T).all() and ls.compare(x, x).equal
        assert works()
        if os.fork() == 0:
            signal.alarm(300)
            os._exit(7 if works() else 1)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert python(program) == "7"


USES = {
    "layoutscope": "assert layoutscope.load('w.h5', tensor='packed', cast='float64').sum() == 4999950000",
    "h5py": "assert h5py.File('w.h5')['packed'][-1] == 99999",
    "onnxruntime": "assert onnxruntime.OrtValue.ortvalue_from_numpy(numpy.ones(2)).numpy().sum() == 2",
    "torch": "assert (torch.ones(256, 256) @ torch.ones(256, 256)).sum() == 256**3",
}
# PyTorch takes seconds to import, so only LAYOUTSCOPE_EVERY_ORDER asks for all 24 orders with it.
ORDERS = [
    *itertools.permutations(["layoutscope", "h5py", "onnxruntime"]),
    *list(itertools.permutations(USES))[:: 1 if os.environ.get("LAYOUTSCOPE_EVERY_ORDER") else 23],
]


@pytest.mark.parametrize("order", ORDERS, ids="-".join)
def test_it_lives_beside_other_libraries(python, hdf5_file, order):
    if "torch" in order and not importlib.util.find_spec("torch"):
        pytest.skip("PyTorch is not installed")
    lines = [f"import {name}, numpy; {USES[name]}" for name in order] + [USES[name] for name in order]
    assert python("\n".join([*lines, "print('done')"])) == "done"
