"""Everything that devlint guesses from a name which the user chose.

A name is matched by its *words*: `useAMP`, `use_amp` and `amp2` hold the word `amp`, and `downsample` does not.
A *phrase* is one word, or several that follow each other in the name.
"""

from __future__ import annotations

import re
from functools import lru_cache

_WORD = re.compile(r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[a-z]+|[A-Z]|[0-9]+")
# People run these together, as in `ngpus`, `gpuid` and `localrank`. Only a word made of nothing else is split.
_SHORT_WORD = "gpu|cuda|device|rank|local|world|size|count|multi|num|use|no|idx|id|n"
_COMPOUND = re.compile(f"(?:(?:{_SHORT_WORD})s?)+")


@lru_cache(maxsize=16384)
def words_of(name: str) -> tuple[str, ...]:
    words: list[str] = []
    for word in map(str.lower, _WORD.findall(name)):
        words += re.findall(f"(?:{_SHORT_WORD})(?:s(?!ize))?", word) if _COMPOUND.fullmatch(word) else [word]
    return tuple(words)


class Guess:
    """Phrases, divided by commas. Calling it asks whether a name holds one of them, in the singular or the plural."""

    def __init__(self, phrases: str) -> None:
        self.phrases = [tuple(phrase.split()) for phrase in phrases.split(",")]
        self._spellings = {(*phrase[:-1], phrase[-1] + ending) for phrase in self.phrases for ending in ("", "s")}
        self._lengths = {len(phrase) for phrase in self.phrases}

    def __call__(self, name: str) -> bool:
        words = words_of(name)
        return any(words[at : at + size] in self._spellings for size in self._lengths for at in range(len(words)))

    def ends(self, name: str) -> bool:
        """The last words say what a thing is: `text_encoder` is an encoder, and `encoder_size` is not."""
        return any(words_of(name)[-size:] in self._spellings for size in self._lengths)

    def is_whole(self, name: str) -> bool:
        return words_of(name) in self._spellings


# What an unknown value is.

DEVICE = Guess("device")
DEVICE_RELATED = Guess("cuda, gpu, cpu, device, rank, dist, distributed, ddp, parallel, world, available")
"""A test of such a value is remembered, since it may be what guards a use of a device."""
RANK = Guess("rank")
LOCAL_RANK = Guess("local rank")
INDEX = Guess("id, idx, index, rank, gpu, num")
"""A number, so that `f"cuda{gpu}"` lacks its colon."""
NUMBER = Guess("size, shape, len, length, dim, num, step, timestep, epoch, scale, width, height, n, bs, bsz")
"""The first argument of `forward` is otherwise taken for a tensor."""
DTYPE = Guess("type, dtype")
CONFIGURATION = Guess("arg, opt, option, cfg, config, conf, param, hparam, flag")
NETWORK = Guess("model, net, network, encoder, decoder, generator")
STATE_DICT = Guess("state dict, weight")

# What a function that cannot be read does.

SKIPS_TEST = Guess("skip, skipif, cuda, gpu, accelerator, device")
"""A decorator that may run its function only where there is the hardware for it."""
SETS_UP = Guess("init, initialize, setup, set up, dist, distributed, ddp, device, gpu, cuda, launch, env, config, cfg")
"""A call that may choose a device, or replace the defaults of the options that it is given."""
WRAPPER = Guess("data parallel, data parallel model, data parallel with callback")
"""A project's own variant of DataParallel, which takes the same `device_ids`."""
FORWARD_PASS = Guess("forward, loss, step, call")
"""A network's method whose arguments are on the network's device."""
