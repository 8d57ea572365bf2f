"""The official ReferFormer architecture. An official checkpoint determines its own backbone."""

custom_imports = dict(imports=["oast_mm.models.referring.components"])
model = dict(
    type="ReferFormer",
    data_preprocessor=dict(type="ClipPreprocessor"),
    backbone=dict(type="ClipResNet", depth=50),
    text_encoder=dict(type="RobertaTextEncoder", pretrained="FacebookAI/roberta-base", frozen=True),
    transformer=dict(type="DeformableTransformer"),
    pixel_decoder=dict(type="CrossModalFPN"),
    mask_head=dict(type="DynamicMaskHead"),
    loss=dict(type="ReferringLoss", matcher=dict(type="QueryMatcher")),
)
inference = dict(type="ReferringPredictor", scales=(360,), flip=False, window=36)
