"""Log rows in OpenAI's chat shape."""

import json

PROSE = "The harbour was quiet that morning, and the boats had not yet gone out."


def row(text=PROSE, reason="stop", tokens=20, limit=100, model="m", prompt="Tell me.", message=None, **extra):
    request = {"model": model, "messages": [{"role": "user", "content": prompt}], "max_tokens": limit}
    choice = {"index": 0, "finish_reason": reason, "message": {"role": "assistant", "content": text, **(message or {})}}
    usage = {"completion_tokens": tokens, **extra.pop("usage", {})}
    response = {"object": "chat.completion", "model": model, "choices": [choice], "usage": usage}
    return {"request": request | extra.pop("request", {}), "response": response, **extra}


def cut(text="The harbour was quiet that", limit=100, **options):
    return row(text, "length", limit, limit, **options)


def write_log(path, rows):
    path.write_text("".join((it if isinstance(it, str) else json.dumps(it)) + "\n" for it in rows))
    return path
