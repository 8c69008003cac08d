import json
import subprocess
import sys

from streetmatch.core import engine
from streetmatch.core.job import SAMPLE
from streetmatch.core.recipe import LAUNCHER


def test_the_engine_reports_progress_survives_a_refusal_and_ends_with_its_input(tmp_path):
    job = {
        "streets": str(SAMPLE),
        "output": str(tmp_path / "é.gpkg"),
        "settings": {"matcher": "hmm"},
    }
    requests = [
        {"command": "match", "arguments": {**job, "points": points}}
        for points in ("missing.gpkg", str(SAMPLE))
    ]

    done = subprocess.run(
        [sys.executable, LAUNCHER],
        input="".join(json.dumps(request) + "\n" for request in requests),
        capture_output=True,
        text=True,
        check=True,
    )

    replies = [json.loads(line) for line in done.stdout.splitlines()]
    refusal, success = (reply for reply in replies if "progress" not in reply)
    assert "missing.gpkg" in refusal["error"]
    assert success["result"]["statuses"]["hmm"]["matched"] > 0
    progress = [reply["progress"] for reply in replies[replies.index(refusal) + 1 : -1]]
    assert len(progress) > 2
    assert progress == sorted(progress)


def test_a_fault_becomes_a_message_and_its_traceback_goes_to_the_log(capsys):
    reply = engine.answer({"command": "save", "arguments": {}}, print)
    assert "has a fault: TypeError" in reply["error"]
    assert "Traceback" in capsys.readouterr().err
