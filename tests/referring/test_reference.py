"""The model against reference arrays from the official implementation."""

import numpy as np
import pytest
import torch
from mmengine.config import Config
from mmengine.structures import PixelData
from mmseg.structures import SegDataSample
from referring import seeded_data
from support import ROOT
from torch.nn import functional

from oast_mm.models.referring.layers import apply_per_frame
from oast_mm.models.referring.official import convert_official_weights, infer_backbone_config
from oast_mm.models.segmentors.referformer import Clips
from oast_mm.registry import MODELS, build_component

LONG_TEXT, SHORT_TEXT = "a person in a red shirt riding a skateboard", "the left zebra"
CASES = dict(
    base=[(3, 96, 160, LONG_TEXT)],
    odd=[(2, 75, 117, SHORT_TEXT)],
    batch=[(2, 70, 120, LONG_TEXT), (2, 90, 60, SHORT_TEXT)],
    long=[(10, 40, 72, SHORT_TEXT)],
)


@pytest.fixture(scope="module", params=["resnet50", "swin_t_p4w7", "video_swin_t_p4w7"])
def network(request):
    weights = seeded_data.generate_official_weights(request.param)
    cfg = Config.fromfile(ROOT / "configs" / "_base_" / "models" / "referformer.py").model
    model = build_component(MODELS, dict(cfg, backbone=infer_backbone_config(weights, "")))
    model.load_weights(weights, "")
    return model.eval(), dict(np.load(seeded_data.REFERENCE / f"reference_{request.param}.npz"))


def make_inputs(case):
    pixels, padding, samples = [], [], []
    for index, (frames, height, width, text) in enumerate(CASES[case]):
        border = (0, 128 - width, 0, 96 - height) if case == "batch" else (0, 0)
        pixels.append(
            functional.pad(seeded_data.generate_clip(f"{case}.{index}", frames, height, width), border)
        )
        padding.append(functional.pad(torch.zeros(height, width, dtype=torch.bool), border, value=True))
        masks, boxes = torch.zeros(frames, height, width), torch.zeros(frames, 4)
        for t in set(range(frames)) - ({1} if index == 0 else set()):
            x, y = width // 4 + 5 * t, height // 4 + 3 * t
            masks[t, y : y + height // 3, x : x + width // 2] = 1
            boxes[t] = torch.tensor([x, y, x + width // 2, y + height // 3])
        samples.append(SegDataSample(metainfo=dict(text=text), gt_sem_seg=PixelData(data=masks), boxes=boxes))
    return Clips(torch.stack(pixels), torch.stack(padding)), samples


def assert_matches(reference, case, arrays, tolerance=1e-4):
    for name, tensor in arrays.items():
        expected, values = reference[f"{case}/{name}"], tensor.detach().numpy().ravel()
        if values.size > 2048 and not name.startswith("pred_"):
            values = values[np.arange(2048) * 1000003 % values.size]
        absolute_tolerance = tolerance * max(1, np.abs(expected).max())
        np.testing.assert_allclose(
            values, expected.ravel(), rtol=0, atol=absolute_tolerance, err_msg=f"{case}/{name}"
        )


@torch.no_grad()
def test_outputs_and_intermediates(network):
    model, reference = network
    for case in (case for case in CASES if f"{case}/input" in reference):
        clips, samples = make_inputs(case)
        texts = [sample.text for sample in samples]
        queries, features = model(clips, samples), model.extract_features(clips)
        output, (hidden, pooled, _) = model.decode_queries(features, texts), model.text_encoder(texts)
        arrays = {f"backbone_{stage}": level for stage, level in enumerate(model.backbone(clips.pixels))}
        arrays |= dict(
            input=clips.pixels, text_hidden=hidden, text_pooled=pooled, projected_0=features.levels[0]
        )
        arrays |= dict(decoder_states=output.states.transpose(0, 1), layer_boxes=output.boxes.transpose(0, 1))
        arrays |= dict(
            fpn_1=output.mask_features, mask_features=model.mask_head.features(output.mask_features)
        )
        arrays |= dict(kernels=model.mask_head.controller(output.states[:, -1]))
        arrays |= dict(aux_logits=queries.logits[:-1], aux_masks=queries.masks[:-1])
        arrays |= {f"pred_{name}": layers[-1] for name, layers in queries._asdict().items()}
        assert_matches(reference, case, arrays)


@torch.no_grad()
def test_per_frame_execution_matches_reference(network):
    model, reference = network
    output = model.decode_queries(
        model.extract_features(make_inputs("odd")[0], apply_per_frame), [SHORT_TEXT], apply_per_frame
    )
    masks = apply_per_frame(
        model.mask_head, output.mask_features, output.states[:, -1], output.centers[:, -1]
    )
    assert_matches(reference, "odd", dict(pred_masks=masks, pred_logits=output.logits[:, -1]))


@pytest.mark.parametrize("network", ["resnet50"], indirect=True)
@pytest.mark.parametrize("case", ["base", "batch"])
def test_matching_losses_and_gradients(network, case):
    model, reference = network
    clips, samples = make_inputs(case)
    with torch.no_grad():
        queries, targets = model(clips, samples), model.build_targets(clips, samples)
    costs = model.loss.matcher(queries, targets)
    assert np.array_equal(costs.argmin(dim=2), reference[f"{case}/matched_query"])
    arrays = dict(match_cost=costs)
    for name, layers in model.loss.compute_terms(queries, targets).items():
        arrays |= {
            f"loss_{name}{suffix}": term for suffix, term in zip(["_0", "_1", "_2", ""], layers, strict=True)
        }
    total = sum(model(clips, samples, mode="loss").values())
    assert_matches(reference, case, arrays | dict(loss_total=total))

    model.zero_grad()
    total.backward()
    gradients = {name: weight.grad for name, weight in model.named_parameters() if weight.requires_grad}
    assert sum(gradient.numel() for gradient in gradients.values()) == 51_394_175
    norms = dict(grad_norm_total=torch.nn.utils.get_total_norm(gradients.values()))
    weights = seeded_data.generate_official_weights("resnet50")
    converted_keys = {id(value): key for key, value in convert_official_weights(weights).items()}
    for key in (name.split("/")[2] for name in reference if name.startswith(f"{case}/grad_norm/")):
        norms[f"grad_norm/{key}"] = gradients[converted_keys[id(weights[key])]].norm()
    assert len(norms) == 15
    assert_matches(reference, case, norms, tolerance=2e-3)
