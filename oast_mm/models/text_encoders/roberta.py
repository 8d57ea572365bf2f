"""RoBERTa and its tokenizer."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from torch import nn

from oast_mm.errors import InputError
from oast_mm.ops.text import normalize_text
from oast_mm.registry import MODELS

from ..pretrained import load_frozen_model, resolve_model_directory

_BASE_CONFIG = dict(vocab_size=50265, max_position_embeddings=514, type_vocab_size=1, layer_norm_eps=1e-5)
_SPECIAL_TOKENS = ("<s>", "<pad>", "</s>", "<unk>")
_OPTION_HINT = "--encoder, or model.text_encoder.pretrained in a config"
MAX_TOKENS = 512


class TextEncoderOutput(NamedTuple):
    """(B, L, C) token features, (B, C) pooled features, and a (B, L) mask that is True on padding."""

    tokens: torch.Tensor
    pooled: torch.Tensor
    padding: torch.Tensor


@MODELS.register_module()
class RobertaTextEncoder(nn.Module):
    """Encodes a batch of text prompts.

    Args:
        pretrained: A Hugging Face model name or a directory. If a checkpoint is loaded afterward, only the
            tokenizer is read from it.
        frozen: Whether to exclude the encoder from training.
        vocabulary: If given, use a word-level tokenizer with these words and random initial weights.
        sizes: Arguments of ``RobertaConfig`` that differ from RoBERTa-base's.
    """

    def __init__(
        self,
        pretrained: str = "FacebookAI/roberta-base",
        frozen: bool = True,
        vocabulary: Sequence[str] | None = None,
        sizes: Mapping[str, object] | None = None,
    ) -> None:
        from transformers import RobertaConfig, RobertaModel

        super().__init__()
        self.pretrained, self.vocabulary = pretrained, vocabulary
        vocabulary_config = dict(vocab_size=len(_SPECIAL_TOKENS) + len(vocabulary)) if vocabulary else {}
        self.network = RobertaModel(RobertaConfig(**{**_BASE_CONFIG, **vocabulary_config, **(sizes or {})}))
        self.network.requires_grad_(not frozen)
        self.out_channels = self.network.config.hidden_size

    def init_weights(self) -> None:
        if not self.vocabulary:
            directory = resolve_model_directory(self.pretrained, _OPTION_HINT)
            # roberta-base was published without a pooler.
            pretrained_model = load_frozen_model(
                "RobertaModel", directory, torch.device("cpu"), True, add_pooling_layer=False
            )
            self.network.load_state_dict(
                self.network.pooler.state_dict(prefix="pooler.") | pretrained_model.state_dict()
            )

    @cached_property
    def tokenizer(self) -> Tokenizer:
        if self.vocabulary:
            token_ids = {word: index for index, word in enumerate([*_SPECIAL_TOKENS, *self.vocabulary])}
            tokenizer = Tokenizer(models.WordLevel(token_ids, "<unk>"))
            tokenizer.normalizer, tokenizer.pre_tokenizer = (
                normalizers.Lowercase(),
                pre_tokenizers.Whitespace(),
            )
            tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
        else:
            directory = resolve_model_directory(self.pretrained, _OPTION_HINT, ("tokenizer.json",))
            tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json"))
        return tokenizer

    def tokenize_text(self, text: str) -> list[int]:
        """Returns the token ids of ``text``; raises `InputError` if it is empty or exceeds `MAX_TOKENS`."""
        tokens = self.tokenizer.encode(normalize_text(text)).ids
        if len(tokens) > MAX_TOKENS:
            raise InputError(f"'{text[:40]}...' has {len(tokens)} tokens, over the limit of {MAX_TOKENS}")
        return tokens

    def forward(self, texts: Sequence[str]) -> TextEncoderOutput:
        sequences = [torch.tensor(self.tokenize_text(text), device=self.network.device) for text in texts]
        ids = nn.utils.rnn.pad_sequence(sequences, batch_first=True, padding_value=-1)
        output = self.network(
            ids.where(ids >= 0, _SPECIAL_TOKENS.index("<pad>")), attention_mask=(ids >= 0).long()
        )
        return TextEncoderOutput(output.last_hidden_state, output.pooler_output, ids < 0)
