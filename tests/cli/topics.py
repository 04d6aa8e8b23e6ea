"""Seeded documents whose topics overlap, so that a model makes some mistakes."""

import random
from itertools import accumulate

WORDS = 4000
ZIPF = list(accumulate(1 / rank for rank in range(1, WORDS + 1)))


def word(number):
    return "".join("bcdfghjklm"[int(digit)] + "aeiou"[int(digit) % 5] for digit in str(number))


def text(generator, topics, length=14, topical=0.2):
    """Each topic favours the words whose number leaves its own when divided by 20."""
    numbers = generator.choices(range(WORDS), cum_weights=ZIPF, k=length)
    return " ".join(
        word(20 * n + generator.choice(topics) if generator.random() < topical else n)
        for n in numbers
    )


def documents(count, topics, seed, weights=None, **options):
    generator = random.Random(seed)
    return [
        (f"t{t}", text(generator, [t], **options))
        for t in generator.choices(topics, weights, k=count)
    ]
