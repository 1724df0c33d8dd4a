"""Every rule, declared once. Listing, ignoring and docs/findings.md all come from here.

Stored results name their findings by code, so a code is never renamed or removed.
"""

from inspector.findings.rule import Rule

# Thresholds that both a rule's description and its code use.
UNTRAINED_BELOW = 0.01
MOSTLY_REASONING = 0.75
LEARNED_FROM = 0.2
TOLERATED_TRUNCATION = 0.05
SHORT_LIMIT, STRONG_PENALTY, HIGH_TEMPERATURE = 256, 1.2, 1.5


# Both traces and model checks

TURN_END_NOT_STOP = Rule(
    code="turn_end_not_stop",
    severity="error",
    detects={
        "trace": "The model produced a token that ends a turn or text, and it is not a stop token.",
        "model": "The template's turn end is not a stop token.",
    },
    why="The model runs on past its answer, often into turns that it invents.",
    remedy="Add the token to `eos_token_id` in generation_config.json, or to the request's stop tokens.",
)
TURN_END_UNTRAINED = Rule(
    code="turn_end_untrained",
    severity="warning",
    other_severities={"error": "a model check finds it after three or more"},
    detects={
        "trace": f"In a chat, the model left its turn and never gave the template's turn end {UNTRAINED_BELOW:.0%}.",
        "model": f"With `--weights`: the turn end has under {LEARNED_FROM:.0%} after two or more of four finished "
        "replies.",
    },
    why="No setting makes a model stop on a token that it does not produce.",
    remedy="Use the instruct weights, or fine-tune with this token in the loss.",
)
BOS_TWICE = Rule(
    code="bos_twice",
    severity="warning",
    detects={
        "trace": "The prompt starts with BOS twice.",
        "model": "The template writes BOS, and the tokenizer or the template adds another.",
    },
    why="The model never saw two in training, and its answers can get worse.",
    remedy="Leave BOS out of the text, or encode with `add_special_tokens=False`.",
)

# Traces: whether the run is whole

RUN_FAILED = Rule(
    code="run_failed",
    severity="error",
    detects={
        "trace": "The model or its server failed during the run.",
        "call": "The provider returned an error, at once or in mid-stream.",
    },
    why="The output is only what came before the failure.",
    remedy="Remove the cause of the failure and run it again.",
)
RUN_UNFINISHED = Rule(
    code="run_unfinished",
    severity="warning",
    detects={
        "trace": "The run was cancelled, or its file does not say that it finished, and it has no ending.",
        "call": "A stream ended with no finish reason, or the call was cancelled or paused.",
    },
    why="The recorded steps do not show how the output would have ended.",
    remedy="Run it again, and let it finish.",
)

# Traces: stop tokens

STOP_SPELLED_AS_TEXT = Rule(
    code="stop_spelled_as_text",
    severity="warning",
    detects={"trace": "The output holds a stop token's spelling, or a look-alike, in ordinary tokens."},
    why="Ordinary tokens stop nothing, so the marker reaches the caller and the output goes on.",
    remedy="End training examples with the tokenizer's own EOS. Until then, use the text as a stop sequence.",
)
SPECIAL_TOKEN_LEAK = Rule(
    code="special_token_leak",
    severity="warning",
    other_severities={"note": "the run ended well"},
    detects={
        "trace": "Special tokens that end no turn occur in the output.",
        "call": "The answer holds a special token's spelling, and is not about it.",
    },
    why="A decoder that keeps special tokens shows them to the reader.",
    remedy="Decode with `skip_special_tokens=True`. If one opens a new turn, make it a stop token.",
)
EMPTY_ANSWER = Rule(
    code="empty_answer",
    severity="warning",
    detects={
        "trace": "A stop token came before any text.",
        "call": "The call ended normally with no text, tool call or other output.",
    },
    why="The caller gets an empty string, reported as a normal stop.",
    remedy="Rephrase the prompt, or hold EOS back with `min_tokens`.",
)
STOP_INSIDE_REASONING = Rule(
    code="stop_inside_reasoning",
    severity="warning",
    detects={
        "trace": "A stop token or stop sequence came in or after the reasoning, before any answer or tool call.",
        "call": "The call ended normally with reasoning and no answer.",
    },
    why="The output ends before the answer begins.",
    remedy="Stop only on what ends a whole turn, or turn thinking off.",
)

# Traces: stop sequences

STOP_EMPTIED_ANSWER = Rule(
    code="stop_emptied_answer",
    severity="warning",
    detects={
        "trace": "A stop sequence came before any text, or inside the header of the reply.",
        "call": "A stop sequence came before any text.",
    },
    why="The caller gets an empty string, although the model had more to say.",
    remedy="Use a longer stop sequence, or end the prompt with what the model starts with.",
)
STOP_NEARLY_MATCHED = Rule(
    code="stop_nearly_matched",
    severity="warning",
    detects={
        "trace": "A stop sequence differs from the output only in case, spaces or a literal `\\n`, "
        "or only looks like a special token."
    },
    why="Stop sequences match exactly, so the output went on.",
    remedy="Use the text that the model writes.",
)
STOP_SPELLS_SPECIAL = Rule(
    code="stop_spells_special",
    severity="warning",
    detects={"trace": "A stop sequence holds a special token that is not a stop token."},
    why="vLLM and llama.cpp remove special tokens before they match, and never see it.",
    remedy="Make it a stop token if it ends a turn. Otherwise remove it.",
)
STOP_INSIDE_TOKEN = Rule(
    code="stop_inside_token",
    severity="note",
    detects={"trace": "A stop sequence's match ends in the middle of a token."},
    why="Code that compares token ids, or asks whether the text ends with the sequence, misses it.",
    remedy="Search the decoded text.",
)
STOP_CUT_IN_HALF = Rule(
    code="stop_cut_in_half",
    severity="note",
    detects={"trace": "A limit fell inside a possible match of a stop sequence."},
    why="The first part of the sequence reaches the caller.",
    remedy="Allow a few more tokens.",
)

# Traces: sampling and limits

MODELFILE_STOP = Rule(
    code="modelfile_stop",
    severity="note",
    other_severities={"warning": "no answer came before it"},
    detects={"trace": "A stop sequence from an Ollama model's Modelfile ended the output."},
    why="Ollama reports it as it reports EOS, so a cut answer looks finished.",
    remedy="Give stop sequences of your own, which replace the Modelfile's, or change the Modelfile.",
)
EOS_HELD_BACK = Rule(
    code="eos_held_back",
    severity="warning",
    other_severities={"note": "EOS was a runner-up and the model stopped later"},
    detects={"trace": "EOS led or was close, and a named setting at least halved its chance."},
    why="Text forced past a finished answer is usually padding.",
    remedy="Loosen the setting, or turn it off.",
)
REPETITION_LOOP = Rule(
    code="repetition_loop",
    severity="warning",
    detects={
        "trace": "The trace ends in at least 16 tokens that repeat three times, or twice with a period of 24 or more; "
        "or in five or more sentences that only count or reword, and bring no new word or value.",
        "call": "The text of a cut or interrupted call ends in a loop, with words in place of tokens.",
    },
    why="A loop spends the whole budget, and a higher limit is unlikely to help.",
    remedy="Use a repetition penalty, sampling or a stop sequence.",
)
CUT_OFF = Rule(
    code="cut_off",
    severity="warning",
    detects={
        "trace": "`max_tokens` cut an answer that was not looping.",
        "call": "A limit cut an answer that was not looping.",
    },
    why="The caller gets part of an answer.",
    remedy="Raise `max_tokens`. A base model may need a stop sequence instead.",
)
BUDGET_SPENT_REASONING = Rule(
    code="budget_spent_reasoning",
    severity="warning",
    detects={
        "trace": f"`max_tokens` cut an output that was not looping, before its answer or after "
        f"{MOSTLY_REASONING:.0%} or more "
        "of it went on reasoning.",
        "call": "As for a trace. Reasoning may be hidden, if the provider counts it.",
    },
    why="Reasoning counts towards the limit, so the caller gets little or no answer.",
    remedy="Raise `max_tokens`, or turn thinking off.",
)
CONTEXT_FULL = Rule(
    code="context_full",
    severity="warning",
    detects={
        "trace": "The context limit cut an answer that was not looping.",
        "call": "The provider reported that the context was full.",
    },
    why="The caller gets part of an answer, and a higher `max_tokens` does not help.",
    remedy="Shorten the prompt, or use a model with a longer context.",
)

# Traces: what the output holds

STRUCTURE_CUT = Rule(
    code="structure_cut",
    severity="warning",
    detects={
        "trace": "The ending fell inside JSON, a tool call's arguments or a code fence.",
        "call": "As for a trace.",
    },
    why="The caller cannot parse or run what it gets, even where the finish reason is a normal stop.",
    remedy="Remove a stop sequence that can occur inside it, or raise the limit.",
)
INVENTED_TURN = Rule(
    code="invented_turn",
    severity="warning",
    detects={
        "trace": "After its answer, the model wrote the next speaker's line, the next example of a few-shot prompt, "
        "or an `Observation:` for its own `Action:`.",
        "call": "As for a trace.",
    },
    why="The caller gets words that no user or tool said, and pays for them.",
    remedy="Add the stop sequence that ends the output there.",
)

# Traces: what a server left out

SCORES_MISSING = Rule(
    code="scores_missing",
    severity="warning",
    other_severities={"note": "no alternatives were asked for, or the turn is a tool call"},
    detects={"trace": "A server sent text with no scores."},
    why="EOS's rank is unknown, and token counts are approximate.",
    remedy="Use a server and model that return logprobs.",
)
STEPS_INFERRED = Rule(
    code="steps_inferred",
    severity="note",
    detects={"trace": "A server left some steps out."},
    why="Token counts are approximate.",
    remedy="Trace the model locally.",
)
SETTING_DROPPED = Rule(
    code="setting_dropped",
    severity="note",
    detects={"trace": "A server refused a setting that the inspector had added, and the run went on without it."},
    why="Without temperature 0 or a seed, another run may end elsewhere. Without logprobs, EOS's rank is unknown.",
    remedy="None is needed. To see how the ending varies, forecast it.",
)
REASON_CONTRADICTED = Rule(
    code="reason_contradicted",
    severity="warning",
    detects={
        "trace": "A server reported a normal stop for an output cut at max_tokens, or `length` short of it.",
        "call": "A normal stop used exactly max_tokens and ended in mid-sentence or mid-structure, "
        "or `length` came with a tenth of max_tokens unused.",
    },
    why="Code that trusts `finish_reason` takes a cut output for a whole one, or raises a limit that did not act.",
    remedy="Compare the token count with max_tokens as well.",
)

# Logged calls

BROKEN_JSON = Rule(
    code="broken_json",
    severity="warning",
    detects={"call": "A tool call's arguments, or an answer that was asked to be JSON, is invalid and was not cut."},
    why="The caller's parser fails on a call that was reported as a success.",
    remedy="Constrain the output with a strict schema, or validate it and retry.",
)
OUTPUT_FILTERED = Rule(
    code="output_filtered",
    severity="warning",
    detects={"call": "The provider's filter or a refusal ended the call."},
    why="The caller gets part of an answer or none, and no stop setting changes that.",
    remedy="Handle this reason in the caller, and look at what the prompt asked for.",
)
REASON_UNKNOWN = Rule(
    code="reason_unknown",
    severity="warning",
    detects={"call": "A whole response has no finish reason, or one that no known API defines."},
    why="The output may or may not be whole.",
    remedy="Look the reason up in the provider's reference.",
)

# Traces: prompts

PROMPT_ENDS_WITH_EOS = Rule(
    code="prompt_ends_with_eos",
    severity="warning",
    detects={"trace": "A decoder's prompt ends with a token that ends a turn or text."},
    why="The model takes the text as finished, and starts another.",
    remedy="Remove it. Check `add_eos_token`, and `add_generation_prompt` for a chat.",
)
TEMPLATE_NOT_USED = Rule(
    code="template_not_used",
    severity="warning",
    detects={"trace": "The model has a chat template, and the prompt did not go through it."},
    why="A chat model then continues the text instead of answering, and may never end its turn.",
    remedy="Send the prompt as a chat.",
)
BASE_MODEL_PROMPT = Rule(
    code="base_model_prompt",
    severity="warning",
    detects={"trace": "A model with no chat template was given a question or a chat, and did not answer and stop."},
    why="A base model continues a document. It has not learned to answer, or to end a turn.",
    remedy="Use the instruct weights, or write the prompt as a document to complete and add a stop sequence.",
)
TOOLS_DROPPED = Rule(
    code="tools_dropped",
    severity="warning",
    detects={"trace": "Tools were given, and the chat template wrote the same prompt as without them."},
    why="The model never sees the tools, so it answers in words or makes up a call.",
    remedy="Use a model or template that supports tools, or describe them in the system message.",
)
TRAILING_SPACE = Rule(
    code="trailing_space",
    severity="warning",
    detects={"trace": "A raw prompt ends with a space that is not indentation."},
    why="Most word tokens begin with their own space, so the likely next words are ruled out.",
    remedy="Remove the space.",
)
FOREIGN_STOP_IN_PROMPT = Rule(
    code="foreign_stop_in_prompt",
    severity="warning",
    detects={"trace": "The prompt holds another model's stop token as plain text."},
    why="It is split into ordinary pieces, and marks no turn's end.",
    remedy="Use this model's own chat template.",
)

# Model checks: stop ids

NO_STOP_TOKEN = Rule(
    code="no_stop_token",
    severity="error",
    detects={"model": "The model has no stop token."},
    why="Only a limit ends the output.",
    remedy="Set `eos_token_id` in generation_config.json, or a GGUF file's EOS id.",
)
STOP_INSIDE_TURN = Rule(
    code="stop_inside_turn",
    severity="error",
    other_severities={"warning": "only a file that transformers does not take its stop tokens from names it"},
    detects={"model": "A stop token can come before the answer is over, as one that closes the reasoning does."},
    why="The output ends there, and the answer or the tool call is lost.",
    remedy="Remove it from the stop tokens.",
)
STOP_TOKEN_BANNED = Rule(
    code="stop_token_banned",
    severity="error",
    detects={"model": "`suppress_tokens` bans a stop token."},
    why="The model can never produce it.",
    remedy="Remove it from the list.",
)
ID_OUT_OF_RANGE = Rule(
    code="id_out_of_range",
    severity="error",
    detects={"model": "A stop id is outside the vocabulary."},
    why="The model can never produce it.",
    remedy="Use a real token's id, or resize the embeddings.",
)
ID_NOT_A_NUMBER = Rule(
    code="id_not_a_number",
    severity="error",
    detects={"model": "`eos_token_id` is not a whole number or a list of them."},
    why="It equals no token's id.",
    remedy="Write token ids without quotes.",
)
ID_NAMES_OTHER_TOKEN = Rule(
    code="id_names_other_token",
    severity="error",
    other_severities={"warning": "the token is ordinary and there are other stop tokens"},
    detects={
        "model": "A stop id names an ordinary token, or tokenizer_config.json and the tokenizer give a stop token "
        "different ids."
    },
    why="The output stops on the wrong token.",
    remedy="Use the id of the tokenizer's own EOS, or save the tokenizer again as a whole.",
)
SOURCES_DISAGREE = Rule(
    code="sources_disagree",
    severity="warning",
    detects={"model": "config.json or the tokenizer names a stop token that transformers would not use."},
    why="Engines read different files, so they stop in different places.",
    remedy="List every stop token in generation_config.json.",
)

# Model checks: the template and the tokenizer

STOP_SPELLING_SPLITS = Rule(
    code="stop_spelling_splits",
    severity="error",
    detects={"model": "The template writes a stop spelling that is not a token, or is not one token after a word."},
    why="It is split into ordinary pieces, and ends nothing.",
    remedy="Use the template made for this tokenizer, or turn the token's `normalized` and `single_word` off.",
)
STOP_SPELLING_LOOKALIKE = Rule(
    code="stop_spelling_lookalike",
    severity="error",
    detects={"model": "The template writes a stop spelling that only looks like one of the special tokens."},
    why="It reads like the real token, but ends nothing.",
    remedy="Use the tokenizer's exact spelling.",
)
STOP_CUTS_ANSWERS = Rule(
    code="stop_cuts_answers",
    severity="warning",
    other_severities={"error": "the stop is empty"},
    detects={"model": "A Modelfile's stop is whitespace, punctuation or Markdown that ordinary answers hold."},
    why="Answers are cut there, and Ollama reports them as finished.",
    remedy="Remove it, unless answers should end there.",
)
STOP_MISWRITTEN = Rule(
    code="stop_miswritten",
    severity="warning",
    detects={
        "model": "A Modelfile's stop holds an escape, single quotes, a list or a comment, or only looks like a token."
    },
    why="Ollama takes it letter for letter, so it does not match what was meant.",
    remedy="Write each stop exactly, on a `PARAMETER stop` line of its own.",
)
TEMPLATE_FAILS = Rule(
    code="template_fails",
    severity="error",
    detects={"model": "The template cannot render a question and an answer."},
    why="No chat can be sent to the model.",
    remedy="Repair the template.",
)
TEMPLATE_MISSING = Rule(
    code="template_missing",
    severity="warning",
    detects={"model": "A GGUF file, a Modelfile or an Ollama model has no chat template."},
    why="A chat then goes through a template that the model may never have seen, and its turn may not end.",
    remedy="Convert it again with its template, or give the server one. A base model needs none.",
)
NO_TURN_END = Rule(
    code="no_turn_end",
    severity="warning",
    detects={"model": "The template puts no token after a reply, and no `stop_strings` entry ends it."},
    why="A model trained through it never learns to stop.",
    remedy="End each assistant turn with `eos_token`, or rely on a stop sequence.",
)
TURN_END_NOT_SPECIAL = Rule(
    code="turn_end_not_special",
    severity="warning",
    detects={"model": "The template's turn end is not marked as a special token."},
    why="Decoders print it in answers.",
    remedy="Mark it as special; in GGUF, give it the type CONTROL.",
)
EOS_APPENDED = Rule(
    code="eos_appended",
    severity="error",
    other_severities={"warning": "there is no config.json"},
    detects={"model": "The tokenizer ends a decoder's prompts with EOS."},
    why="A raw prompt reads as a finished text, and the model starts another.",
    remedy="Turn `add_eos_token` off.",
)
PAD_EQUALS_EOS = Rule(
    code="pad_equals_eos",
    severity="note",
    detects={"model": "Padding and EOS are the same token."},
    why="A collator that masks padding by id keeps EOS out of the loss too.",
    remedy="When fine-tuning, mask by position or give padding a token of its own.",
)

# Model checks: files, defaults and weights

RISKY_DEFAULT = Rule(
    code="risky_default",
    severity="warning",
    detects={
        "model": f"generation_config.json or a Modelfile sets a minimum length, a maximum under {SHORT_LIMIT}, "
        f"a repetition penalty over {STRONG_PENALTY} or a temperature over {HIGH_TEMPERATURE}."
    },
    why="It applies to every caller who does not override it, and cuts answers or holds EOS back.",
    remedy="Set it per request instead.",
)
INVALID_JSON = Rule(
    code="invalid_json",
    severity="error",
    detects={"model": "A JSON file cannot be read. The finding gives the line."},
    why="Libraries fail on the file, or ignore it without a word.",
    remedy="Repair the file.",
)
NOT_CHECKED = Rule(
    code="not_checked",
    severity="note",
    detects={"model": "Part of the check needs a file or a tokenizer that is missing, or a turn end that is in doubt."},
    why="A fault there would go unreported.",
    remedy="Check the complete model.",
)
TURN_END_LEARNED = Rule(
    code="turn_end_learned",
    severity="note",
    detects={
        "model": f"With `--weights`: the turn end has at least {LEARNED_FROM:.0%} after three or more of four "
        "finished replies."
    },
    why="It shows that the weights can end a turn as the template does.",
    remedy="Nothing needs fixing.",
)

# Training data audits

EOS_MISSING = Rule(
    code="eos_missing",
    severity="error",
    detects={"dataset": "Rows have no stop token at the end."},
    why="They do not teach the model to stop.",
    remedy="Append EOS to each text, or end the template's last turn.",
)
EOS_MASKED = Rule(
    code="eos_masked",
    severity="error",
    detects={"dataset": "Rows have their stop token masked out of the loss."},
    why="The model learns nothing from a masked token.",
    remedy="Mask padding by position, and keep the turn end inside the template's generation block.",
)
EOS_TRUNCATED = Rule(
    code="eos_truncated",
    severity="warning",
    other_severities={"error": f"over {TOLERATED_TRUNCATION:.0%} of rows are cut"},
    detects={"dataset": "The maximum length cuts off the end of rows."},
    why="The model is trained on answers that never end.",
    remedy="Raise the maximum length, or drop or split longer rows. Do not add EOS to a cut answer.",
)
EOS_DOUBLED = Rule(
    code="eos_doubled",
    severity="warning",
    detects={"dataset": "Rows end with the stop token twice."},
    why="Training text then differs from what the model sees in use.",
    remedy="Let either the data or the trainer add it, not both.",
)
FOREIGN_STOP_SPELLING = Rule(
    code="foreign_stop_spelling",
    severity="warning",
    detects={"dataset": "Rows hold another model's stop token as plain text."},
    why="The model learns to print it and go on.",
    remedy="Remove it from the data.",
)
BAD_ROWS = Rule(
    code="bad_rows",
    severity="warning",
    detects={"dataset": "Rows cannot be read, or the chat template refuses them."},
    why="They are left out of the audit's figures, and a trainer may fail on them.",
    remedy="Repair or remove them.",
)
TRAINER_FAILS = Rule(
    code="trainer_fails",
    severity="error",
    detects={"dataset": "The trainer raises an error on this file, on some of its rows, or with these options."},
    why="Training does not start.",
    remedy="Convert the file or change the option, as the finding says.",
)
WRONG_TEXT_TRAINED = Rule(
    code="wrong_text_trained",
    severity="error",
    detects={"dataset": "The trainer reads another column than the conversation, or leaves its roles unconverted."},
    why="Training runs and its loss falls, on text that the model will not see in use.",
    remedy="Convert the file, as the finding says.",
)
ROWS_DROPPED = Rule(
    code="rows_dropped",
    severity="warning",
    other_severities={"error": f"over {TOLERATED_TRUNCATION:.0%} of rows are dropped"},
    detects={"dataset": "The trainer skips rows."},
    why="They teach nothing, and training goes on without them.",
    remedy="Raise the maximum length if they are too long. Otherwise repair or remove them.",
)
TEXT_DROPPED = Rule(
    code="text_dropped",
    severity="warning",
    other_severities={"error": f"over {TOLERATED_TRUNCATION:.0%} of rows lose text"},
    detects={"dataset": "The chat template leaves out a message's text or a tool call."},
    why="The model learns to end turns whose text it never saw.",
    remedy="Give the messages the roles and the form of content that this template reads, or use another template.",
)
COLUMN_IGNORED = Rule(
    code="column_ignored",
    severity="warning",
    other_severities={"note": "its name does not suggest part of a conversation"},
    detects={"dataset": "A column holds text that the audit or the trainer leaves out."},
    why="If it is part of the conversation, the model is trained without it, or on longer rows than were audited.",
    remedy="Move its text into the messages, if it is meant to be trained on.",
)
WEIGHT_IGNORED = Rule(
    code="weight_ignored",
    severity="warning",
    detects={"dataset": "A reply has `weight: 0`, and this trainer does not read weights."},
    why="The model learns a reply that was marked as one not to learn.",
    remedy="Move the turns up to that reply into `prompt`, and the reply to learn into `completion`.",
)
TRAINER_UNKNOWN = Rule(
    code="trainer_unknown",
    severity="warning",
    other_severities={"note": "it only says what the audit assumed"},
    detects={"dataset": "The audit cannot tell part of what the trainer will do."},
    why="The figures rest on an assumption, which the finding names.",
    remedy="Audit the live trainer with `inspector.audit(trainer)`.",
)
