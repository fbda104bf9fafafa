"""Tiny transformers with random weights, each with its keyword inputs."""

import torch
import transformers

SMALL = dict(
    hidden_size=16, num_hidden_layers=2, num_attention_heads=2, intermediate_size=32
)
TEXT = dict(SMALL, vocab_size=20, pad_token_id=0, bos_token_id=1, eos_token_id=2)
DECODER = dict(TEXT, num_key_value_heads=2)
BOTH = dict(
    vocab_size=20,
    d_model=16,
    encoder_layers=1,
    decoder_layers=1,
    encoder_attention_heads=2,
    decoder_attention_heads=2,
    encoder_ffn_dim=8,
    decoder_ffn_dim=8,
)
CONFIGS = {
    "BertForMaskedLM": TEXT,
    "GPT2LMHeadModel": dict(n_layer=2, n_head=2, n_embd=16, vocab_size=20),
    "LlamaForCausalLM": DECODER,
    "MixtralForCausalLM": dict(DECODER, num_local_experts=4),
    "MambaForCausalLM": dict(vocab_size=20, hidden_size=16, num_hidden_layers=1),
    "T5ForConditionalGeneration": dict(
        vocab_size=20, d_model=16, d_kv=8, d_ff=32, num_layers=1, num_heads=2
    ),
    "BartForConditionalGeneration": BOTH,
    "ViTForImageClassification": dict(SMALL, image_size=32),
    "SwinModel": dict(
        image_size=32, embed_dim=8, depths=[2, 1], num_heads=[1, 2], window_size=4
    ),
}


def transformer(name, **changes):
    kind = getattr(transformers, name)
    model = kind(kind.config_class(**{**CONFIGS[name], **changes}))
    if model.main_input_name == "pixel_values":
        return model, dict(pixel_values=torch.rand(1, 3, 32, 32))
    inputs = dict(input_ids=torch.tensor([[3, 4, 5]]))
    if model.config.is_encoder_decoder:
        inputs.update(decoder_input_ids=torch.tensor([[6, 7]]))
    return model, inputs
