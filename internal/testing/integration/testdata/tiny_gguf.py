"""Writes a llama model of 26,912 random parameters, which llama-server loads at once.

It answers with random letters, or with the characters of a second argument.
"""

import string
import sys

import gguf
import numpy as np

WIDTH = 32
HIDDEN = 64


def main(path: str, characters: str = string.ascii_lowercase) -> None:
    special = [("<unk>", gguf.TokenType.UNKNOWN), ("<s>", gguf.TokenType.CONTROL), ("</s>", gguf.TokenType.CONTROL)]
    tokens = special + [(f"<0x{byte:02X}>", gguf.TokenType.BYTE) for byte in range(256)]

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(256)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_block_count(1)
    writer.add_head_count(1)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    writer.add_token_scores([0.0] * len(tokens))

    shapes: dict[str, tuple[int, ...]] = {
        "token_embd": (len(tokens), WIDTH),
        "output": (len(tokens), WIDTH),
        "blk.0.ffn_gate": (HIDDEN, WIDTH),
        "blk.0.ffn_up": (HIDDEN, WIDTH),
        "blk.0.ffn_down": (WIDTH, HIDDEN),
    }
    shapes |= {f"blk.0.attn_{name}": (WIDTH, WIDTH) for name in ("q", "k", "v", "output")}
    shapes |= {f"{name}_norm": (WIDTH,) for name in ("output", "blk.0.attn", "blk.0.ffn")}
    random = np.random.default_rng(0)
    weights = {name: random.normal(0, 0.02, shape) for name, shape in shapes.items()}
    # Every token sets the first dimension, and that raises the chance of the characters alone.
    weights["token_embd"][:, 0] = 1
    weights["output_norm"][0] = 1
    weights["output"][:, 0] = 0
    weights["output"][[len(special) + ord(character) for character in characters], 0] = 10
    for name, values in weights.items():
        writer.add_tensor(f"{name}.weight", values.astype(np.float32))

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
