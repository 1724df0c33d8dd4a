"""The program that runs Jinja for `template_process.py`. It is started as a script and imports nothing of ours."""

import faulthandler
import os
import pickle
import signal
import sys
import time
from collections.abc import Iterator
from typing import Any

_REPORT_SECONDS = 0.05
# The parent stops a slow template long before this. It ends a worker whose parent was killed in the meantime.
_ORPHAN_SECONDS = 120


def serve(most_memory: int, longest_text: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the parent to handle
    replies, sys.stdout = sys.stdout.buffer, sys.stderr

    def reply(*message: Any) -> None:
        pickle.dump(message, replies)
        replies.flush()

    import psutil
    from transformers.utils.chat_template_utils import render_jinja_template

    def answers(chats: list[bytes], options: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        """Results go back in parts, which is how the parent times each chat without a message for each."""
        done, characters, reported = [], 0, time.monotonic()
        for chat in chats:
            # As `apply_chat_template` does: many templates would write "None".
            messages = [{key: value for key, value in it.items() if value is not None} for it in pickle.loads(chat)]
            (text,), spans = render_jinja_template([messages], **options)
            if len(text) > longest_text:
                yield "too long", len(text)
                return
            done.append((text, spans[0] if spans else []))
            characters += len(text)
            if characters > longest_text or time.monotonic() - reported > _REPORT_SECONDS:
                yield "texts", done
                faulthandler.dump_traceback_later(_ORPHAN_SECONDS, exit=True)
                done, characters, reported = [], 0, time.monotonic()
        if done:
            yield "texts", done

    if sys.platform == "linux":  # where the kernel can refuse an allocation before the parent would notice it
        import resource

        allowed, hard = resource.getrlimit(resource.RLIMIT_AS)
        wanted = psutil.Process().memory_info().vms + most_memory
        if allowed == resource.RLIM_INFINITY or wanted < allowed:
            resource.setrlimit(resource.RLIMIT_AS, (wanted, hard))
    reply("ready", os.getpid())  # on Windows, the parent knows only the launcher's
    while True:
        try:
            chats, options = pickle.load(sys.stdin.buffer)
        except EOFError:  # the parent has gone
            return
        faulthandler.dump_traceback_later(_ORPHAN_SECONDS, exit=True)
        try:
            for answer in answers(chats, pickle.loads(options)):
                reply(*answer)
        except MemoryError:
            reply("memory", None)
        except RecursionError:
            reply("refused", "it nests or calls itself too deeply")
        except Exception as error:  # a template can raise anything
            reply("refused", str(error)[:1000] or type(error).__name__)
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    serve(*map(int, sys.argv[1:]))
