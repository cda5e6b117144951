#!/usr/bin/env python3
"""Opens a model with the monitor's snippet for clients, and generates tokens again and again.

Usage: realclient.py MODEL_FOLDER SNIPPET
It prints one JSON line after its first round, and another for each line on standard input, once a further round has
ended: {"rounds", "wrong", "error"}. A round is wrong if its tokens are not those of the model itself.
It ends with its input.
"""

import sys
import threading
import time
from typing import Any

from realpetals import NEW_TOKENS, keep_to_loopback, say


def main() -> None:
    import torch
    from transformers import AutoModelForCausalLM

    folder, snippet = sys.argv[1:]
    prompt = torch.randint(3, 250, (1, 8), generator=torch.Generator().manual_seed(0))
    options = {"max_new_tokens": NEW_TOKENS, "min_new_tokens": NEW_TOKENS, "do_sample": False, "pad_token_id": 0}
    want = AutoModelForCausalLM.from_pretrained(folder).generate(prompt, **options).tolist()
    keep_to_loopback("petals")
    names: dict[str, Any] = {}
    exec(snippet.replace("PATH_TO_MODEL", folder), names)
    tally: dict[str, Any] = {"rounds": 0, "wrong": 0, "error": ""}
    round_ended = threading.Event()

    def generate() -> None:
        while True:
            try:
                tally["wrong"] += names["model"].generate(prompt, **options).tolist() != want
            except Exception as error:
                tally["error"] = repr(error)[:300]
            tally["rounds"] += 1
            round_ended.set()
            time.sleep(0.2)

    threading.Thread(target=generate, daemon=True).start()
    while True:
        round_ended.clear()
        round_ended.wait()
        say(**tally)
        if not sys.stdin.readline():
            return


if __name__ == "__main__":
    main()
