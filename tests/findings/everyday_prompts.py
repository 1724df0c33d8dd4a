"""Prompts whose honest answers look like faults: lists, tables, code, JSON, dialogues and counting."""

_TOPICS = ("fruits", "planets", "colours", "countries", "animals", "tools", "sports", "rivers", "metals", "birds")
_COUNTRIES = ("France", "Japan", "Brazil", "Egypt", "Canada", "India", "Italy", "Kenya", "Peru", "Norway")
_TASKS = (
    "adds two numbers",
    "reverses a string",
    "squares a number",
    "tests whether a number is even",
    "returns the larger of two numbers",
    "counts the words in a text",
    "sums a list",
    "converts Celsius to Fahrenheit",
    "returns the last item of a list",
    "greets a user by name",
)
_ROLES = ("waiter", "doctor", "teacher", "pilot", "baker", "librarian", "farmer", "driver", "nurse", "clerk")


def prompts_of_round(n):
    """Twelve prompts, one of each kind. Rounds 0 to 9 differ in subject."""
    topic, country, task, role = _TOPICS[n], _COUNTRIES[n], _TASKS[n], _ROLES[n]
    return [
        f"What is the capital of {country}?",
        f"List five {topic}, numbered. Names only.",
        f"Make a Markdown table of three {topic} with two columns.",
        f"Write a Python function that {task}. No explanation.",
        f"Return only a JSON object with the name and capital of {country}.",
        f"Write a four-line dialogue between a user and a {role}.",
        f"Count from {n + 1} to {2 * n + 12}.",
        f"Write the {n + 2} times table up to 10.",
        f"Write two questions about {topic} with their answers, as Q: and A:.",
        f"Describe a {role} in one sentence.",
        f"Translate to German: The {role} lives in {country}.",
        f"What is {n + 11} + {3 * n + 4}?",
    ]
