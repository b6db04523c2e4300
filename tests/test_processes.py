"""Real processes: killed, racing for one run, and sharing one run."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import tiny
import torch
from safetensors.torch import load_file
from torch.testing import assert_close

import mrclib
from mrclib import hardware
from mrclib.study import keys, weights
from mrclib.training import Learner

pytestmark = pytest.mark.skipif(hardware.device().type != "cpu", reason="exact only on a CPU")

LONG = {"steps": 60, "dropout": 0.1, "adversarial": "fgm", "null_bias": -10}
RUN = """
import mrclib, mrclib.checkpoint, tiny
mrclib.checkpoint.SECONDS_BETWEEN_SAVES = 0
mrclib.run(tiny.config(**{settings}), "shared")
"""


def start(code, **variables):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)} | variables
    command = [sys.executable, "-c", code]
    return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, encoding="utf-8")


def finish(process):
    messages = process.communicate(timeout=300)[1]
    assert process.returncode == 0, messages
    return messages


def test_a_run_killed_twice_ends_as_one_left_alone():
    settings = LONG | {"pool": 100, "rounds": 2, "round_epochs": 2}
    messages = ""
    for stage in ("training", "round 2"):
        process, deadline = start(RUN.format(settings=settings)), time.monotonic() + 200
        while not list(Path("shared/.work").glob(f"*/{stage}.safetensors")):
            assert process.poll() is None, process.stderr.read()
            assert time.monotonic() < deadline
            time.sleep(0.005)
        process.kill()
        messages += process.communicate()[1]
        assert not Path("shared/smoke/runs", keys.key(tiny.config(**settings))).exists()
    messages += finish(start(RUN.format(settings=settings)))
    assert "Resuming training after step" in messages
    assert "Resuming round 2 after step" in messages

    resumed = mrclib.run(tiny.config(**settings), "shared")
    resumed_weights = resumed.reader().model.state_dict()
    alone = mrclib.run(tiny.config(**settings), "alone")
    assert resumed.record.losses == alone.record.losses
    assert resumed.answers.equals(alone.answers)
    assert_close(resumed_weights, alone.reader().model.state_dict(), atol=0, rtol=0)


def test_two_processes_train_one_run_once():
    racing = [start(RUN.format(settings=LONG)) for _ in range(2)]
    assert "".join(map(finish, racing)).count("Training tiny") == 1
    assert len(mrclib.run(tiny.config(**LONG), "shared").answers) == 24


SHARING = """
import mrclib, tiny
from mrclib import hardware
from mrclib.training import Learner
from safetensors.torch import save_file

found = {}
for name in ("none", "fgm", "pgd"):
    reader = tiny.reader(adversarial=name, layers="bigru")
    Learner(reader.model, reader.cutter(64), reader.config).gradients(tiny.windows(reader, 5))
    found[name] = tiny.gradients(reader.model)
assert hardware.processes().num_processes == 2
save_file(found, f"{hardware.processes().process_index}.safetensors")
mrclib.run(tiny.config(adversarial="fgm", pool=24, rounds=1, null_bias=-10), "shared")
"""


def test_two_processes_share_a_run_and_get_one_process_s_gradients():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = str(free.getsockname()[1])
    world = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    world |= {"ACCELERATE_USE_CPU": "1", "GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1]}
    for process in [start(SHARING, RANK=rank, LOCAL_RANK=rank, **world) for rank in "01"]:
        finish(process)

    first, second = (load_file(f"{rank}.safetensors") for rank in "01")
    for name in ("none", "fgm", "pgd"):
        reader = tiny.reader(adversarial=name, layers="bigru")
        Learner(reader.model, reader.cutter(64), reader.config).gradients(tiny.windows(reader, 5))
        assert torch.equal(first[name], second[name])
        assert_close(first[name], tiny.gradients(reader.model), atol=1e-4, rtol=1e-3)

    config = tiny.config(adversarial="fgm", pool=24, rounds=1, null_bias=-10)
    assert weights.has(keys.key(config))
    shared, alone = (mrclib.run(config, folder) for folder in ("shared", "alone"))
    assert shared.record.losses == pytest.approx(alone.record.losses, abs=2e-3)
    assert list(shared.answers.id) == list(alone.answers.id)
