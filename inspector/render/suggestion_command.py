"""The command that makes a suggestion again, built from its request."""

from inspector.analysis.suggest.suggested_settings import SuggestRequest
from inspector.render.command_lines import Script, field_options
from inspector.render.run_commands import _NOT_IN_GATE, _batch_options

_NOT_IN_SUGGEST = (*_NOT_IN_GATE, "--stop")


def suggestion_script(request: SuggestRequest) -> Script:
    script = Script()
    options = field_options(request.criterion) | {"--split-seed": request.split_seed or None}
    if log := request.log:
        options |= field_options(log, flags={"files": "log", "fields": "field"})
        script.add("suggest", [request.logged_model] if request.logged_model else [], options)
        script.say("It needs the log.")
    elif run := request.run:
        options |= {"--prompts": run.source or "prompts.json"} | _batch_options(script, run, "suggest", _NOT_IN_SUGGEST)
        script.add("suggest", [run.settings.model.typed], options)
        script.say(
            "It needs the file of prompts." if run.source else "Put the prompts, from the result's JSON, in that file."
        )
    return script
