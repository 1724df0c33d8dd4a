"""Texts that tokenizers disagree about."""

TEXTS = {
    "English": "The train left the station at noon, and nobody on board knew where it would stop. It rained all day.",
    "Hindi": "रेलगाड़ी दोपहर को स्टेशन से चली, और किसी को पता नहीं था कि वह कहाँ रुकेगी।",
    "Chinese": "火车中午离开了车站，车上没有人知道它会停在哪里。那天一直在下雨。",
    "Code": 'def total(cart):\n    return {"sum": sum(item.price for item in cart)}\n',
    "Numbers": "Order 20481 cost 1,234,567.89 on 2024-03-15 and weighs 3.14159265 kg.",
    "Emoji": "We made it 🎉🎉 and the whole family 👨‍👩‍👧 came by train 🚂 to see.",
}

DOCUMENTS = """The cat sat on the mat.

The dog sat on the log.

A cat and a dog met at the station.

The train stops at the station.

When the story ends, the reader stops."""
