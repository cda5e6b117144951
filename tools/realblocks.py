#!/usr/bin/env python3
"""Has transformers compute models' blocks, as the measure for the monitor's own arithmetic.

Usage: realblocks.py make FOLDER      write a small random model of each covered architecture, each with its answers
       realblocks.py answer FOLDER    write the answers of the model in a Hugging Face folder
       realblocks.py time             print the CPU seconds of four tokens through a block of Llama-2-70B's shape

The answers go to answers.json in the model's folder. Run it with BloomBee's Python, whose transformers has them all.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

os.environ.update(HF_HUB_OFFLINE="1", OMP_NUM_THREADS="1")
TOKENS = 12
SMALL = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 40,
    "max_position_embeddings": 64,
}
LLAMA3 = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 63}
MODELS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "llama": ("llama", "float32", {"num_key_value_heads": 4, "attention_bias": True, "mlp_bias": True}),
    "llama-linear": ("llama", "float16", {"rope_scaling": {"rope_type": "linear", "factor": 4.0}}),
    "llama-dynamic": ("llama", "float16", {"rope_scaling": {"rope_type": "dynamic", "factor": 4.0}}),
    "llama-yarn": ("llama", "float16", {"rope_scaling": {"rope_type": "yarn", "factor": 4.0}}),
    "llama3": ("llama", "bfloat16", {"rope_scaling": {"rope_type": "llama3", **LLAMA3}, "tie_word_embeddings": True}),
    "mistral": ("mistral", "bfloat16", {"sliding_window": 5, "head_dim": 16}),
    "qwen2": ("qwen2", "bfloat16", {"rope_theta": 1e6, "sliding_window": 5}),
    "mixtral": ("mixtral", "bfloat16", {"num_local_experts": 4}),
}


def make(folder: Path) -> None:
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    for name, (architecture, dtype, options) in MODELS.items():
        torch.manual_seed(0)
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model(architecture, **{**SMALL, **options}))
        for key, parameter in model.named_parameters():  # a new model's biases are 0 and its gains 1, which hides both
            parameter.data.normal_(1.0 if "norm" in key else 0.0, 0.2)
        model.to(getattr(torch, dtype)).save_pretrained(folder / name, max_shard_size="25KB")
        answer(folder / name)


def answer(folder: Path) -> None:
    import torch
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(folder, torch_dtype=torch.float32, attn_implementation="eager")
    ids = torch.randint(model.config.vocab_size, (1, TOKENS), generator=torch.Generator().manual_seed(0))
    states = [model.model.embed_tokens(ids).flatten().tolist()]
    for block in model.model.layers:
        block.register_forward_hook(lambda _block, _inputs, outputs: states.append(outputs[0].flatten().tolist()))
    with torch.inference_mode():
        logits = model(ids).logits[0, -1]
    answers = {"tokens": ids[0].tolist(), "states": states, "logits": logits.tolist()}
    (folder / "answers.json").write_text(json.dumps(answers))


def time_large_block() -> None:
    import resource

    import torch
    from transformers import LlamaConfig
    from transformers.models.llama.modeling_llama import LlamaDecoderLayer

    config = LlamaConfig(hidden_size=8192, intermediate_size=28672, num_attention_heads=64, num_key_value_heads=8)
    with torch.device("meta"):
        block = LlamaDecoderLayer(config, 0)
    block.to_empty(device="cpu")
    for values in (*block.parameters(), *block.buffers()):
        values.data.fill_(0.01)
    with torch.inference_mode():
        started = time.process_time()
        block(torch.randn(1, 4, 8192), position_ids=torch.arange(4)[None])
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(json.dumps({"cpu_seconds": time.process_time() - started, "megabytes": megabytes}))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["make", folder]:
            make(Path(folder))
        case ["answer", folder]:
            answer(Path(folder))
        case ["time"]:
            time_large_block()
        case _:
            sys.exit(__doc__)
