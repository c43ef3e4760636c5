"""Small models as timm and the transformers library save them, and what each library computes from its own files.
Only the tensors' names and shapes are stored: their values are drawn under those names."""

import json
import tempfile
from pathlib import Path

import timm
import torch
import transformers as hf
from common import CLASSES, drawn_batch, first_values, save
from safetensors.torch import load_file, save_file
from timm.models._hub import save_for_hf

BATCH = 2
repositories, tensors = {}, {}


def redraw(folder):
    file = Path(folder) / "model.safetensors"
    shapes = {key: t.shape for key, t in load_file(file).items() if t.ndim > 0}
    save_file({key: first_values(key, shape).float() for key, shape in shapes.items()}, file, {"format": "pt"})
    return dict(shapes=shapes, files={path.name: json.loads(path.read_text()) for path in Path(folder).glob("*.json")})


def keep(name, stored, size, run):
    """Without a head, the output is the features."""
    repositories[name] = dict(**stored, size=size)
    tensors[name] = run(drawn_batch(0, BATCH, size)[0].float())


def of_timm(name, architecture, size, opened=None, pool=None, classes=CLASSES, **arguments):
    model = timm.create_model(architecture, num_classes=classes, **arguments)
    if pool:
        model.reset_classifier(classes, pool)
    with tempfile.TemporaryDirectory() as folder:
        save_for_hf(model, folder, safe_serialization=True)
        stored = redraw(folder)
        keep(name, stored, size, timm.create_model(f"local-dir:{folder}", pretrained=True, **(opened or {})).eval())


TINY = dict(embed_dim=16, depth=2, num_heads=2, patch_size=4)
VIT, REGISTERS = "vit_tiny_patch16_224", "vit_small_patch14_reg4_dinov2"
of_timm("timm, with model_args", VIT, (16, 16), **TINY, img_size=16, mlp_ratio=2.5, qkv_bias=False, drop_path_rate=0.1)
of_timm("timm, pooled by the mean", VIT, (16, 16), **TINY, img_size=16, global_pool="avg")
of_timm("timm, given that pooling later", VIT, (16, 16), pool="avg", **TINY, img_size=16)
of_timm("timm, without a class token", VIT, (16, 16), **TINY, img_size=16, global_pool="avg", class_token=False)
of_timm("timm, without a head", REGISTERS, (16, 16), classes=0, **TINY, img_size=16)
of_timm("timm, on a smaller grid", VIT, (12, 20), dict(img_size=(12, 20)), **TINY, img_size=36)
of_timm("timm, on a larger grid", REGISTERS, (36, 28), dict(img_size=(36, 28)), **TINY, img_size=16)
of_timm("timm, on a turned grid", VIT, (20, 12), dict(img_size=(20, 12)), **TINY, img_size=(12, 20))
of_timm("timm, a ConvNeXt", "convnext_tiny", (32, 32), depths=(1, 1, 2, 1), dims=(8, 8, 16, 16), kernel_sizes=5, norm_eps=1e-2)


def of_transformers(name, kind, config, processor, size):
    config.id2label = {index: f"class {index}" for index in range(CLASSES)}
    with tempfile.TemporaryDirectory() as folder:
        kind(config).save_pretrained(folder)
        processor.save_pretrained(folder)
        stored = redraw(folder)
        model = kind.from_pretrained(folder).eval()
    has_head = kind.__name__.endswith("Classification")
    keep(name, stored, size, lambda x: model(x).logits if has_head else model(x).last_hidden_state[:, 0])


SMALL = dict(hidden_size=16, num_hidden_layers=2, num_attention_heads=2, patch_size=4, image_size=16)
vit = hf.ViTConfig(**SMALL, intermediate_size=24)
squashing = hf.ViTImageProcessor(size=dict(height=16, width=16))
cropping = hf.BitImageProcessor(size=dict(shortest_edge=19), crop_size=dict(height=16, width=16))
of_transformers("transformers, ViT", hf.ViTForImageClassification, vit, squashing, (16, 16))
of_transformers("transformers, ViT without a head", hf.ViTModel, vit, squashing, (16, 16))
of_transformers("transformers, DINOv2 without a head", hf.Dinov2Model, hf.Dinov2Config(**SMALL), cropping, (16, 16))
of_transformers("transformers, DINOv2", hf.Dinov2ForImageClassification, hf.Dinov2Config(**SMALL), cropping, (16, 16))
registers = hf.Dinov2WithRegistersConfig(**SMALL, num_register_tokens=3)
of_transformers("transformers, DINOv2 with registers", hf.Dinov2WithRegistersForImageClassification, registers, cropping, (16, 16))
resnet = hf.ResNetConfig(layer_type="basic", depths=[2, 2, 2, 2], hidden_sizes=[64, 128, 256, 512])
of_transformers("transformers, ResNet", hf.ResNetForImageClassification, resnet, hf.ConvNextImageProcessor(size=dict(shortest_edge=32)), (32, 32))

save("repositories", dict(transformers=hf.__version__, batch=BATCH, repositories=repositories), tensors)
