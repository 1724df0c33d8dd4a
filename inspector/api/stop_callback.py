"""Logging `track`'s figures while a transformers or TRL trainer runs."""

import inspect
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from transformers import TrainerCallback
from transformers.integrations.deepspeed import is_deepspeed_zero3_enabled
from transformers.trainer_callback import CallbackHandler

from inspector.analysis.tracking.tracking_result import ScoredCheckpoint, Tracking
from inspector.api.model import Model
from inspector.api.track import score_checkpoint, track_request
from inspector.api.wrap import wrap
from inspector.common.errors import InspectorError, check_whole
from inspector.storage.answer_files import AnswerFile, AnyAnswers
from inspector.trace.model_choice import ModelChoice
from inspector.trace.result import Status


class StopCallback(TrainerCallback):  # type: ignore[misc]
    """Logs EOS's probability at the end of these answers: at the start, whenever the trainer logs, and at the end.

    `every` is a number of steps to use in place of the trainer's logging. `prefix` starts each logged name.
    `tokenizer` is needed only if the trainer was given no `processing_class`.
    """

    def __init__(
        self,
        answers: AnyAnswers | AnswerFile,
        tokenizer: Any = None,
        *,
        every: int | None = None,
        prefix: str = "eos_",
        chat: bool | None = None,
        template_args: Mapping[str, Any] | None = None,
    ) -> None:
        if every is not None:
            check_whole("every", every, 1, 10**9)
        self._request = track_request(ModelChoice(""), answers, chat, template_args)
        self._tokenizer, self._every, self._prefix = tokenizer, every, prefix
        self._model: Model | None = None
        self._checkpoints: list[ScoredCheckpoint] = []
        self._has_ended = False

    @property
    def result(self) -> Tracking:
        """What has been measured since training last began, as `track` would give it."""
        problems = [f"{it.name}: {it.problem}" for it in self._checkpoints if it.problem]
        return Tracking(
            request=self._request,
            checkpoints=tuple(self._checkpoints),
            status=Status.FAILED if problems else Status.WHOLE if self._has_ended else Status.CANCELLED,
            problem="\n".join(problems) or None,
        )

    def on_train_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        self._checkpoints, self._has_ended = [], False
        self._request = replace(self._request, run=ModelChoice(str(args.output_dir)))
        tokenizer = given["processing_class"] if self._tokenizer is None else self._tokenizer
        if tokenizer is None:
            raise InspectorError("StopCallback needs a tokenizer. Give it one, or give the trainer a processing_class.")
        # Only the main process runs the model, so it must hold all of it.
        is_sharded = any(hasattr(weight, "device_mesh") for weight in given["model"].parameters())
        if is_sharded or args.fsdp or is_deepspeed_zero3_enabled():
            raise InspectorError("StopCallback cannot run a sharded model. Use `track` on the saved checkpoints.")
        if state.is_world_process_zero:
            self._model = wrap(given["model"], tokenizer, speedups=False)

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        # Not in on_train_begin, where reporters that come later in the list have yet to be set up.
        if not self._checkpoints:
            self._measure(args, state, control)

    def on_step_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        is_due = state.global_step % self._every == 0 if self._every else control.should_log
        if is_due or control.should_training_stop:
            self._measure(args, state, control)

    def on_epoch_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if (control.should_log and not self._every) or control.should_training_stop:
            self._measure(args, state, control)

    def on_train_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        self._model, self._has_ended = None, True

    def _measure(self, args: Any, state: Any, control: Any) -> None:
        step = state.global_step
        if self._model is None or (self._checkpoints and self._checkpoints[-1].step == step):
            return
        checkpoint = ScoredCheckpoint(name=f"step {step}", step=step)
        try:
            checkpoint = score_checkpoint(self._model, checkpoint, self._request)
        except InspectorError as error:
            if not self._checkpoints:
                raise  # before any work is done, so that it can be put right
            checkpoint = replace(checkpoint, problem=str(error))
            warnings.warn(f"StopCallback logged nothing at step {step}: {error}", stacklevel=1)
        if checkpoint.refused and not self._checkpoints:
            index, cause = min(checkpoint.refused.items())
            skipped = f"{len(checkpoint.refused):,} of {len(self._request.answers):,} answers"
            warnings.warn(f"StopCallback skips {skipped}. Answer {index + 1}: {cause}", stacklevel=1)
        self._checkpoints.append(checkpoint)
        if checkpoint.ends:
            self._log({self._prefix + name: value for name, value in checkpoint.figures.items()}, args, state, control)

    def _log(self, figures: dict[str, float], args: Any, state: Any, control: Any) -> None:
        """An entry of its own. `Trainer.log` would cancel the trainer's next one, and TRL's would reset its means."""
        logs = figures | {"epoch": state.epoch or 0.0}
        if (entry := logs | {"step": state.global_step}) not in state.log_history:  # as it is on resuming
            state.log_history.append(entry)
            _calling_handler().call_event("on_log", args, state, control, logs=logs)


def _calling_handler() -> Any:
    """The trainer's list of callbacks, reporters included. transformers hands a callback no reference to it."""
    frame = inspect.currentframe()
    while frame and not isinstance(frame.f_locals.get("self"), CallbackHandler):
        frame = frame.f_back
    if frame is None:
        raise InspectorError("StopCallback must be called by a trainer. Add it to the trainer's callbacks.")
    return frame.f_locals["self"]
