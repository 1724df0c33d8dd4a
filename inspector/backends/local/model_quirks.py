"""Model types that break what the generation loop assumes. The tests against `generate()` find them."""

# They keep state of their own between steps, outside transformers' KV cache.
UNSUPPORTED = {"reformer", "xlnet"}

# Padding moves their positions, or their cache cannot drop a row.
UNBATCHED = {"git", "kosmos-2.5", "minimax", "paligemma", "unlimited_ocr", "xlstm"}

# Once they hold a recurrent state, a pass of several tokens ignores it.
STEPWISE_AFTER_PREFILL = {"falcon_mamba", "jamba", "mamba", "zamba"}

# Tokens that are fed together attend to each other differently from tokens that are fed in turn.
STEPWISE = {"cpmant", "fsmt", "moshi", "paligemma", "prophetnet", "unlimited_ocr", "zamba2"}
