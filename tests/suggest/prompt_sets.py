"""Prompts for three tasks in which a small model does not stop where its caller wants."""

_WORDS = (
    "fast light young rich early loud hard wet full strong clean open tall sweet thick near brave cheap wide deep "
    "sharp heavy kind safe"
)
_TOPICS = (
    "Peru, Kenya, Norway, Vietnam, Chile, Egypt, Canada, Nepal, Poland, Ghana, Cuba, Greece, Iran, Spain, Mali, Fiji, "
    "Laos, Italy, Oman, Japan"
)
_NAMES = "Ada Ben Cleo Dev Eva Finn Gus Hana Ivo Jun Kai Lena Max Nia Omar Pia Raj Sue Tom Uma"

FEW_SHOT = [
    "Word: hot\nOpposite: cold\nExample: The tea is cold.\n\n"
    "Word: big\nOpposite: small\nExample: The cat is small.\n\n"
    f"Word: {word}\nOpposite:"
    for word in _WORDS.split()
]
REACT = [
    "Question: Who wrote Dune?\nThought: I should look up Dune.\nAction: search[Dune]\n"
    "Observation: Dune is a novel by Frank Herbert.\nThought: I know the answer.\nAction: finish[Frank Herbert]\n\n"
    f"Question: What is the capital of {topic}?\nThought:"
    for topic in _TOPICS.split(", ")
]
JSON = [
    'Text: Bo is 31 and lives in Oslo.\nJSON: {"person": {"name": "Bo", "age": 31}, "city": "Oslo"}\n\n'
    f"Text: {name} is {20 + 2 * number} and lives in {topic}.\nJSON:"
    for number, (name, topic) in enumerate(zip(_NAMES.split(), _TOPICS.split(", "), strict=True))
]
