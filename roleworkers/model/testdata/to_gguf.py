"""Download SmolLM2-135M-Instruct into a folder and write it as GGUF.

llama.cpp's own converter handles every architecture, but needs PyTorch.
Usage: to_gguf.py FOLDER OUTPUT
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf  # type: ignore[import-not-found, unused-ignore]
import numpy as np  # type: ignore[import-not-found, unused-ignore]
from huggingface_hub import hf_hub_download  # type: ignore[import-not-found, unused-ignore]

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def fetch(name: str) -> bytes:
    return Path(hf_hub_download(MODEL, name, local_dir=sys.argv[1])).read_bytes()


def add_shape(out: Any, config: dict[str, Any]) -> None:
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_block_count(config["num_hidden_layers"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(out: Any, config: dict[str, Any]) -> None:
    tokenizer = json.loads(fetch("tokenizer.json"))
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    out.add_token_types([kinds.CONTROL if t in special else kinds.NORMAL for t in tokens])
    out.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(False)
    out.add_chat_template(json.loads(fetch("tokenizer_config.json"))["chat_template"])


def add_weights(out: Any, config: dict[str, Any]) -> None:
    data = fetch("model.safetensors")
    start = 8 + int.from_bytes(data[:8], "little")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head = config["hidden_size"] // config["num_attention_heads"]
    for name, entry in json.loads(data[8:start]).items():
        if name == "__metadata__":
            continue
        if entry["dtype"] != "BF16":
            sys.exit(f"{name} is {entry['dtype']}, and only BF16 is handled")
        first, last = entry["data_offsets"]
        # A bfloat16 is the upper half of a float32.
        halves = np.frombuffer(data[start + first : start + last], np.uint16)
        weights = (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbouring rows of a head, and Transformers its two halves.
            weights = weights.reshape(-1, 2, head // 2, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        if weights.ndim > 1:
            weights = weights.astype(np.float16)
        out.add_tensor(names.get_name(name, try_suffixes=(".weight",)), weights)


def main() -> None:
    config = json.loads(fetch("config.json"))
    out = gguf.GGUFWriter(sys.argv[2], "llama")
    for add in (add_shape, add_tokenizer, add_weights):
        add(out, config)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    main()
