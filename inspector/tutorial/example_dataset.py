"""A small file with the usual faults in it, so that the page has something to show."""

import json

from inspector.storage.dataset_files import DataFile

_PAIRS = (
    ("What is the capital of Peru?", "Lima."),
    ("Name a large mammal.", "The blue whale."),
    ("What is 9 times 7?", "63."),
    ("Give a word that rhymes with light.", "Night."),
    ("Which gas do plants take in?", "Carbon dioxide.</s>"),
    ("Translate “thank you” into German.", "Danke.<|im_end|>"),
    ("How many sides has a hexagon?", "Six."),
    ("What colour is a ripe lemon?", "Yellow."),
    (
        "How do I boil an egg?",
        "Bring a pan of water to the boil, lower the egg in with a spoon, and wait six minutes for a soft yolk or ten "
        "for a hard one. Then cool it under the tap, which stops the cooking and loosens the shell.",
    ),
    (
        "Why is the sky blue?",
        "Sunlight holds every colour, and the air scatters short wavelengths far more than long ones. Blue light is "
        "therefore spread across the whole sky, while red passes straight through, as you can see at sunset.",
    ),
)

_ROWS = ({"messages": [{"role": "user", "content": ask}, {"role": "assistant", "content": say}]} for ask, say in _PAIRS)
EXAMPLE_FILE = DataFile("example.jsonl", "\n".join(map(json.dumps, _ROWS)).encode())
