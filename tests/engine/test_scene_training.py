import torch
from support import ROOT, run_tool

from oast_mm.apis import experiments
from oast_mm.apis.model_zoo import BUNDLED_WEIGHTS, load_config
from oast_mm.fileio.checkpoints import read_checkpoint

CONFIG = ROOT / "configs" / "oast" / "scenes_cpu.py"


def test_a_widened_checkpoint_keeps_its_source_and_training_reaches_the_new_parameters(tmp_path):
    path = tmp_path / "initial.safetensors"
    assert run_tool("widen_checkpoint.py", CONFIG, "fast", "-o", path) == 0
    source, initial = (read_checkpoint(file)["state_dict"] for file in (BUNDLED_WEIGHTS["fast"], path))
    for key, weight in source.items():
        assert torch.equal(initial[key][tuple(map(slice, weight.shape))], weight), key

    options = [f"load_from={path}", "train_cfg.max_iters=1", "train_dataloader.batch_size=3"]
    cfg = load_config(CONFIG, [*options, "param_scheduler=None", "optim_wrapper.optimizer.weight_decay=0"])
    cfg.work_dir, dataset = str(tmp_path), cfg.train_dataloader.dataset
    dataset.sources, dataset.pipeline[0]["size"] = [dict(type="GeneratedClips")], (56, 56)
    experiments.train(cfg)
    trained = read_checkpoint(tmp_path / "final.safetensors")["state_dict"]
    for key in ("decoder.instance_head.head.weight", "decoder.head.weight", "decoder.stem.0.conv.weight"):
        assert not torch.equal(trained[key][-1, -1], initial[key][-1, -1]), key
