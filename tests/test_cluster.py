import os
import socket
import threading
import time
from pathlib import Path

import psutil
import pytest

from mrclib import Study, hardware

ROWS = {"plain": {}, "with FGM": {"adversarial": "fgm"}, "impossible": {"window": 513}}


@pytest.fixture
def ray(monkeypatch):
    """Ray asks cloud providers' metadata servers where it is running, even with its statistics
    off. A proxy that refuses everything keeps those requests on loopback."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
        monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        module = pytest.importorskip("ray")
        yield module
        module.shutdown()


def kill_a_worker(killed):
    """Kill one of this test's own workers while it holds a run's lock."""
    deadline = time.monotonic() + 200
    while not killed and time.monotonic() < deadline:
        time.sleep(0.05)
        began = Path("ray/.work").exists()
        for child in psutil.Process().children(recursive=True) if began else ():
            try:
                if any(Path(file.path).parent.name == ".work" for file in child.open_files()):
                    child.kill()
                    killed.append(child.pid)
                    return
            except psutil.NoSuchProcess:
                continue


@pytest.mark.skipif(hardware.device().type != "cpu", reason="exact only on a CPU")
def test_ray_stores_the_same_runs_though_a_worker_is_killed(ray):
    killed = []
    threading.Thread(target=kill_a_worker, args=[killed], daemon=True).start()
    common = {"profile": "smoke", "seeds": 0, "steps": 60}
    study = Study(ray="local", results="ray", **common)
    spread = study.grid(ROWS, "scimeta")
    assert killed
    assert {node["NodeManagerAddress"] for node in ray.nodes()} <= {"127.0.0.1", "::1"}
    assert [cell.status for cell in spread.cells if not cell.run] == ["failed: BadInput"]
    assert "512 tokens" in study.failures[0]

    local = Study(results="local", **common).grid(ROWS, "scimeta")
    for ours, theirs in zip(spread.cells[:2], local.cells[:2], strict=True):
        assert ours.run.folder.name == theirs.run.folder.name
        assert ours.run.record.losses == theirs.run.record.losses
        assert ours.run.answers.equals(theirs.run.answers)
