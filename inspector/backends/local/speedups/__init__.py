"""Every speed optimisation for a local model, one to a file. The generation loop reaches them through `switch`."""
