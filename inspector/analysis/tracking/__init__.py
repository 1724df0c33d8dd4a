"""How ready a model is to stop, at each checkpoint of a training run."""
