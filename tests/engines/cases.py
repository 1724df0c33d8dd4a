"""Stop sequences cut at random from text that a model really produces."""


def random_brakes(rng, trace, crossing_share=0.25):
    """Overlapping slices near one spot, so that several often match on one step; some begin in the prompt."""
    before = trace.prompt.text[-3:]
    text = before + "".join(step.text for step in trace.steps)
    spot = rng.randrange(len(before)) if rng.random() < crossing_share else rng.randrange(len(before), len(text))
    stop = []
    for _ in range(rng.randint(1, 3)):
        start = spot + rng.randint(0, 2)
        stop.append(text[start : start + rng.randint(1, 6)].replace("\ufffd", "") or "zzz")
    return {"stop": stop, "max_tokens": rng.choice([len(trace.steps), rng.randint(1, len(trace.steps))])}
