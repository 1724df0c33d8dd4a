"""A model check of an Ollama model or a Modelfile."""

from inspector.analysis.check_model import Candidate, CheckRequest, ModelCheck
from inspector.findings.finding import by_severity
from inspector.findings.model import ollama_rules
from inspector.findings.registry import without
from inspector.tokenizing.ollama_setup import OllamaSetup


def check_ollama(request: CheckRequest, setup: OllamaSetup) -> ModelCheck:
    stops_early = bool(ollama_rules.stops_inside_turn(setup)) or "" in setup.modelfile.stop
    return ModelCheck(
        request=request,
        name=setup.name,
        turn_end=[setup.turn_end] if setup.turn_end else [],
        candidates=_candidates(setup),
        engines={"ollama": False if stops_early else setup.stops_at_turn_end},
        stops_early=["ollama"] if stops_early else [],
        stop_sequences=setup.modelfile.stop,
        findings=by_severity(without(ollama_rules.findings(setup), request.ignore)),
    )


def _candidates(setup: OllamaSetup) -> list[Candidate]:
    columns = {
        "stop token": setup.stop_tokens,
        "Modelfile's stop": setup.modelfile.stop,
        "template's turn end": [setup.turn_end or ""],
    }
    ids = setup.gguf.token_ids if setup.gguf else {}
    spellings = dict.fromkeys(it for column in columns.values() for it in column if it in ids)
    return [Candidate(ids[it], it, {name: it in column for name, column in columns.items()}) for it in spellings]
