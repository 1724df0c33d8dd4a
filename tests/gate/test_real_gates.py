import json
import subprocess

import pytest

import inspector
from tests.browser.driving import PROGRAM
from tests.engines.llama_server import find_llama_server, write_gguf
from tests.helpers import INSTRUCT, ROOT

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def baseline(loras, instruct, tmp_path_factory):
    """The saved gate of the good adapter, whose baseline the other tests use."""
    path = tmp_path_factory.mktemp("gate") / "good.json"
    inspector.gate(loras.good / "final", instruct).save(path)
    return path


def test_an_adapter_that_learned_its_turn_end_passes(baseline):
    assert inspector.open_result(baseline).verdict == "pass"


def test_an_adapter_that_did_not_fails_the_command(loras, baseline):
    command = [*PROGRAM, "gate", loras.bad / "final", "--baseline", baseline, "--json"]
    done = subprocess.run(command, capture_output=True, cwd=ROOT)
    report = json.loads(done.stdout)
    assert (done.returncode, report["verdict"], report["changed"][0]["change"]) == (1, "regressed", "worse")


def test_a_model_passes_against_itself(instruct, baseline):
    gate = inspector.gate(instruct, baseline)
    assert (gate.verdict, gate.changed) == ("pass", [])


@pytest.mark.skipif(not find_llama_server(), reason="needs llama.cpp's llama-quantize")
def test_a_model_s_q8_file_does_not_regress(baseline, tmp_path):
    whole, quantised = write_gguf(INSTRUCT, tmp_path / "f32.gguf"), tmp_path / "q8.gguf"
    quantize = str(find_llama_server()).replace("llama-server", "llama-quantize")
    subprocess.run([quantize, whole, quantised, "Q8_0"], check=True, capture_output=True)
    whole.unlink()
    gate = inspector.gate(quantised, baseline)
    quantised.unlink()
    assert (gate.status, len(gate.pairs)) == ("whole", 16)
    assert gate.verdict != "regressed"
