"""Tiny random models of the real classes, saved with their real processors."""

import torch
import transformers as tf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

TEXT = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 4096,
    "vocab_size": 280,
    "initializer_range": 0.12,
    "bos_token_id": None,
    "eos_token_id": 257,
    "pad_token_id": 257,
}
SPECIAL = ["<|im_start|>", "<|im_end|>", "<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]
SPECIAL += ["<image>", "<fake_token_around_image>", "<global-img>", "<|begin|>", "<|image|>"]
NO_THOUGHTS = "{% if enable_thinking is defined and not enable_thinking %}<think>\n\n</think>\n\n{% endif %}"
QWEN_IMAGE = "<|vision_start|><|image_pad|><|vision_end|>"
TOOLS = (
    "{% if tools %}<|im_start|>system\nYou can call these tools:\n{% for tool in tools %}{{ tool.function | tojson }}\n{% endfor %}"
    'To call one, write <tool_call>{"name": ..., "arguments": {...}}</tool_call><|im_end|>\n{% endif %}'
    "{% for m in messages %}<|im_start|>{{ 'user' if m.role == 'tool' else m.role }}\n{{ 'Result: ' if m.role == 'tool' }}{{ m.content }}"
    "{% for call in m.tool_calls or [] %}<tool_call>{{ call.function | tojson }}</tool_call>{% endfor %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def token(text):
    return 256 + SPECIAL.index(text)


def template(image, opening=""):
    return (
        "{% for m in messages %}<|im_start|>{{ m.role }}\n{% if m.content is string %}{{ m.content }}{% else %}"
        "{% for c in m.content %}{% if c.type == 'image' %}" + image + "{% else %}{{ c.text }}{% endif %}{% endfor %}"
        "{% endif %}<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n"
        + opening
        + "{% endif %}"
    )


def tokenizer(thinks=False, **options):
    core = Tokenizer(models.BPE({c: i for i, c in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}, []))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    core.add_special_tokens(SPECIAL)
    core.add_tokens(["<think>", "</think>"] if thinks else [])
    return tf.PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<|im_end|>", pad_token="<|im_end|>", **options)


def qwen(prefix, vision, patch, opening="", **rope):
    text = TEXT | {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 3, 3], **rope}}
    ids = {
        f"{name}_token_id": token(f"<|{name}{pad}|>")
        for name, pad in (("image", "_pad"), ("video", "_pad"), ("vision_start", ""), ("vision_end", ""))
    }
    config = getattr(tf, f"{prefix}Config")(
        text_config=text | {"head_dim": 16}, vision_config={"depth": 2, "num_heads": 2, **vision}, **ids
    )
    images = tf.Qwen2VLImageProcessor(patch_size=patch, size={"shortest_edge": 56 * 56, "longest_edge": 128 * 128})
    videos = tf.Qwen3VLVideoProcessor() if prefix == "Qwen3VL" else tf.Qwen2VLVideoProcessor()
    return config, getattr(tf, f"{prefix}Processor")(
        images, tokenizer(thinks=bool(opening)), videos, chat_template=template(QWEN_IMAGE, opening)
    )


def qwen3_vl(opening=""):
    vision = {"hidden_size": 64, "intermediate_size": 64, "out_hidden_size": 64, "deepstack_visual_indexes": [0, 1]}
    return qwen("Qwen3VL", vision | {"num_position_embeddings": 64}, 16, opening, mrope_interleaved=True)


def small_vision(side=64):
    return {
        "hidden_size": 32,
        "intermediate_size": 48,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "image_size": side,
        "patch_size": 16,
    }


def smolvlm():
    config = tf.SmolVLMConfig(
        text_config=TEXT | {"model_type": "llama"},
        vision_config=small_vision(),
        scale_factor=2,
        image_token_id=token("<image>"),
        pad_token_id=257,
    )
    images = tf.SmolVLMImageProcessor(size={"longest_edge": 64}, max_image_size={"longest_edge": 64})
    return config, tf.SmolVLMProcessor(
        images, tokenizer(), tf.SmolVLMVideoProcessor(), 4, chat_template=template("<image>")
    )


def mllama():
    vision = {
        "hidden_size": 32,
        "intermediate_size": 48,
        "num_hidden_layers": 2,
        "num_global_layers": 1,
        "attention_heads": 2,
    }
    vision |= {"image_size": 56, "intermediate_layers_indices": [0], "vision_output_dim": 64}
    config = tf.MllamaConfig(
        vision_config=vision,
        # As in the real model, the image token has an embedding but lies past the logits.
        text_config=TEXT
        | {"cross_attention_layers": [1], "bos_token_id": token("<|begin|>"), "vocab_size": token("<|image|>")},
        image_token_index=token("<|image|>"),
    )
    images = tf.MllamaImageProcessor(size={"height": 56, "width": 56})
    return config, tf.MllamaProcessor(
        images, tokenizer(bos_token="<|begin|>"), chat_template="<|begin|>" + template("<|image|>")
    )


def llava():
    vision = small_vision(32) | {"model_type": "clip_vision_model"}
    config = tf.LlavaConfig(
        vision_config=vision, text_config=TEXT | {"model_type": "llama"}, image_token_index=token("<image>")
    )
    images = tf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
    options = {"patch_size": 16, "num_additional_image_tokens": 1, "vision_feature_select_strategy": "default"}
    return config, tf.LlavaProcessor(images, tokenizer(), chat_template=template("<image>"), **options)


FAMILIES = {
    "smolvlm": smolvlm,
    "qwen2_vl": lambda: qwen("Qwen2VL", {"embed_dim": 32, "hidden_size": 64}, 14),
    "qwen2_5_vl": lambda: qwen(
        "Qwen2_5_VL",
        {"hidden_size": 32, "intermediate_size": 48, "out_hidden_size": 64, "fullatt_block_indexes": [1]},
        14,
    ),
    "qwen3_vl": qwen3_vl,
    "qwen3_vl_thinking": lambda: qwen3_vl("<think>\n"),
    "mllama": mllama,
    "llava": llava,
    "qwen3_hybrid": lambda: (
        tf.Qwen3Config(**TEXT, head_dim=16),
        tokenizer(thinks=True, chat_template=template("", NO_THOUGHTS)),
    ),
    "qwen2_tools": lambda: (tf.Qwen2Config(**TEXT), tokenizer(chat_template=TOOLS)),
    "qwen2": lambda: (tf.Qwen2Config(**TEXT), tokenizer(chat_template=template(""))),
}


def save(family, folder):
    config, processor = FAMILIES[family]()
    torch.manual_seed(0)
    model = (
        tf.AutoModelForCausalLM
        if family in ("qwen2", "qwen2_tools", "qwen3_hybrid")
        else tf.AutoModelForImageTextToText
    ).from_config(config)
    for name, parameter in model.named_parameters():
        if "gate" in name and parameter.numel() == 1:  # Llama's start closed, which would hide the image.
            parameter.data.fill_(1)
    model.generation_config = tf.GenerationConfig(eos_token_id=257, pad_token_id=257)
    if family.startswith("qwen2"):
        model.generation_config.repetition_penalty = 1.05  # As Qwen2.5 ships.
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)
