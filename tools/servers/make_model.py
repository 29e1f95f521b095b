"""make_model.py FILE: writes a llama model of random weights, under 1 MB, that talks nonsense."""

import string
import sys

import gguf
import numpy

WIDTH, INNER, HEADS, LAYERS, CONTEXT = 64, 128, 4, 2, 2048


def vocabulary() -> list[tuple[str, int]]:
    kind = gguf.TokenType
    return [
        ("<unk>", kind.UNKNOWN),
        ("<s>", kind.CONTROL),
        ("</s>", kind.CONTROL),
        *((f"<0x{byte:02X}>", kind.BYTE) for byte in range(256)),
        *((f"\u2581{letter}", kind.NORMAL) for letter in string.ascii_lowercase),
    ]


def write_model(path: str) -> None:
    tokens = vocabulary()
    random = numpy.random.default_rng(1)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    writer.add_context_length(CONTEXT)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(INNER)
    writer.add_block_count(LAYERS)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(HEADS)
    writer.add_rope_dimension_count(WIDTH // HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(len(tokens))
    writer.add_tokenizer_model("llama")
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    writer.add_token_scores([0.0] * len(tokens))
    writer.add_unk_token_id(0)
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)

    def add_matrix(name: str, rows: int, columns: int) -> None:
        writer.add_tensor(f"{name}.weight", random.normal(0, 0.02, (rows, columns)).astype("f4"))

    def add_norm(name: str) -> None:
        writer.add_tensor(f"{name}.weight", numpy.ones(WIDTH, "f4"))

    # Every state points the same way, and only the letters agree with it. So the model never ends
    # its answer or breaks UTF-8, and a short answer means a cut stream.
    writer.add_tensor("token_embd.weight", random.normal(1, 0.1, (len(tokens), WIDTH)).astype("f4"))
    output = [[1 if kind == gguf.TokenType.NORMAL else -1] * WIDTH for _, kind in tokens]
    writer.add_tensor("output.weight", numpy.array(output, "f4"))
    add_norm("output_norm")
    for layer in range(LAYERS):
        add_norm(f"blk.{layer}.attn_norm")
        add_norm(f"blk.{layer}.ffn_norm")
        for part in ("q", "k", "v", "output"):
            add_matrix(f"blk.{layer}.attn_{part}", WIDTH, WIDTH)
        add_matrix(f"blk.{layer}.ffn_gate", INNER, WIDTH)
        add_matrix(f"blk.{layer}.ffn_up", INNER, WIDTH)
        add_matrix(f"blk.{layer}.ffn_down", WIDTH, INNER)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    write_model(sys.argv[1])
