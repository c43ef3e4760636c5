"""Full-width models of timm and torchvision in float64: the loss and gradients of one batch, and the logits after it.
Also the tensors and the configuration of each model on timm's hub that Tandem names, and the structure of each
model that states its own."""

import hashlib
import json
import math
import subprocess
import tempfile
from collections import OrderedDict
from pathlib import Path

import timm
import timm.optim
import torch
import torch.nn.functional as F
import torchvision
from common import CLASSES, drawn_batch, load_drawn, save
from timm.layers import SEModule
from timm.layers.grn import GlobalResponseNorm
from timm.models._hub import save_config_for_hf
from timm.models.resnet import Bottleneck, ResNet
from timm.models.vgg import ConvMlp
from torch import nn

BATCH, SIZE, KEPT, STRIDE = 3, (64, 96), 8, 7919


def of_timm(name, **arguments):
    return lambda: timm.create_model(name, num_classes=CLASSES, **arguments)


def vgg(name):
    """Its first fully connected layer is as large as the map of these pictures."""
    model = of_timm(name)()
    model.pre_logits = ConvMlp(kernel_size=1, drop_rate=0)
    model.pre_logits.fc1 = nn.Conv2d(512, 4096, (2, 3))
    return model


def alexnet():
    """Likewise, and with Chainer's names for torchvision's layers."""
    model = torchvision.models.alexnet(num_classes=CLASSES, dropout=0)
    model.classifier[1] = nn.Linear(256 * 2 * 3, 4096)
    layers = [*model.features, nn.Flatten(), *model.classifier]
    names = iter("conv1 conv2 conv3 conv4 conv5 fc6 fc7 fc8".split())
    return nn.Sequential(OrderedDict((next(names) if hasattr(m, "weight") else str(i), m) for i, m in enumerate(layers)))


def paddle(depths, groups, **stem):
    """Not Paddle's own code: a transcription of that script's layers into timm's blocks."""
    blocks = dict(cardinality=groups, base_width=128 // groups, block_args=dict(attn_layer=SEModule))
    model = ResNet(Bottleneck, depths, CLASSES, down_kernel_size=3, **blocks, **stem)
    # The mean effect of Paddle's dropout of 0.2, which does not scale up what it keeps.
    model.fc.register_forward_pre_hook(lambda _, inputs: 0.8 * inputs[0])
    return model


SAME_NAME = "resnet18 resnet34 resnet50 resnet101 resnet152 seresnext50_32x4d densenet121 mobilenetv1_100 mobilenetv2_100"
LATER = """convnext_atto convnext_tiny convnextv2_atto efficientnet_b0 tf_efficientnet_b2 tf_efficientnetv2_s
mobilenetv3_small_100 mobilenetv3_large_100 mobilenetv4_conv_small mobilenetv4_conv_medium"""
DINO = (56, 84)
MODELS = {
    **{name: of_timm(name) for name in LATER.split()},
    "vit_tiny_patch16_224": of_timm("vit_tiny_patch16_224", img_size=SIZE),
    "deit_tiny_patch16_224@depth=3,global_pool=avg": of_timm("deit_tiny_patch16_224", img_size=SIZE, depth=3, global_pool="avg"),
    "vit_small_patch14_dinov2": of_timm("vit_small_patch14_dinov2", img_size=DINO),
    "vit_small_patch14_reg4_dinov2": of_timm("vit_small_patch14_reg4_dinov2", img_size=DINO),
    **{name: of_timm(name) for name in SAME_NAME.split()},
    "inceptionv3": of_timm("inception_v3"),
    "vgg11": lambda: vgg("vgg11"),
    "vgg11_bn": lambda: vgg("vgg11_bn"),
    "alexnet": alexnet,
    "squeezenet1.0": lambda: torchvision.models.squeezenet1_0(num_classes=CLASSES, dropout=0),
    "squeezenet1.1": lambda: torchvision.models.squeezenet1_1(num_classes=CLASSES, dropout=0),
    "se_resnext50_paddle": lambda: paddle((3, 4, 6, 3), 32),
    "se_resnext152_paddle": lambda: paddle((3, 8, 36, 3), 64, stem_type="deep", stem_width=64),
}
SIZES = {"inceptionv3": (107, 139), "alexnet": (95, 127), "tf_efficientnet_b2": (67, 92)}
SIZES.update({name: DINO for name in MODELS if "dinov2" in name})


def one_batch(model, size):
    """The logits come after the batch has moved the running statistics."""
    load_drawn(model.double().train())
    # As `calmWeights` in test/support/families.ts, which says why.
    for module in model.modules():
        if isinstance(module, (nn.BatchNorm2d, nn.LayerNorm, GlobalResponseNorm)):
            module.bias.data += 1
    pictures, labels = drawn_batch(0, BATCH, size)
    loss = F.cross_entropy(model(pictures), labels)
    loss.backward()
    # Rows in the order of their names, which then need not be stored.
    gradients = [parameter.grad.flatten() for _, parameter in sorted(model.named_parameters())]
    sampled = torch.stack([each[torch.arange(1, KEPT + 1) * STRIDE % len(each)] for each in gradients])
    return loss.item(), sampled, model.eval()(pictures).detach()


def digest(lines):
    return hashlib.sha256("\n".join(sorted(lines)).encode()).hexdigest()[:16]


def tensors_of(model):
    return digest(f"{key} {','.join(map(str, t.shape))}" for key, t in model.state_dict().items() if t.ndim > 0)


def structure_of(name):
    """Each parameter's depth under layer decay and whether it is decayed, and each residual branch's chance of a drop."""
    with torch.device("meta"):
        model = timm.create_model(name, num_classes=1000, drop_path_rate=0.5)
    exempt = model.no_weight_decay() if hasattr(model, "no_weight_decay") else ()
    groups = timm.optim.param_groups_layer_decay(model, 0.1, exempt, layer_decay=0.5)
    places = {p: f"{round(-math.log2(g['lr_scale']))} {int(g['weight_decay'] > 0)}" for g in groups for p in g["params"]}
    blocks = [module for module in model.modules() if getattr(module, "has_skip", True)]
    drops = [each for block in blocks for key, each in block.named_children() if key.startswith("drop_path")]
    return dict(
        tensors=tensors_of(model),
        parameters=sum(p.numel() for p in model.parameters()),
        groups=digest(f"{key} {places[p]}" for key, p in model.named_parameters()),
        dropRates=[getattr(each, "drop_prob", 0) for each in drops],
    )


models, tensors = {}, {}
for name, build in MODELS.items():
    size = SIZES.get(name, SIZE)
    loss, tensors[f"{name}/gradients"], tensors[f"{name}/logits"] = one_batch(build(), size)
    models[name] = dict(size=size, loss=loss)

REGISTRY = """const { MODELS } = await import('./dist/src/models/registry.js');
console.log(MODELS.flatMap(({ pretrained }) => pretrained ?? []).join(' '));
console.log(MODELS.flatMap(({ name, family }) => (family ? name : [])).join(' '));"""
listing = subprocess.check_output(["node", "--input-type=module", "-e", REGISTRY], cwd=Path(__file__).parents[2], text=True)
repositories, declaring = listing.splitlines()
structures = {name: structure_of(name) for name in declaring.split()}
hub = {}
for repository in sorted(set(repositories.split())):
    with torch.device("meta"):
        model = timm.create_model(repository.removeprefix("timm/"))
    assert model.pretrained_cfg["hf_hub_id"] == repository
    with tempfile.NamedTemporaryFile("r") as file:
        save_config_for_hf(model, Path(file.name))
        config = json.load(file)
    config["pretrained_cfg"] = {k: v for k, v in config["pretrained_cfg"].items() if not k.startswith(("origin", "paper"))}
    hub[repository] = dict(config=config, tensors=tensors_of(model))

shared = dict(torchvision=torchvision.__version__, batch=BATCH, stride=STRIDE)
save("models", dict(**shared, models=models, hub=hub, structures=structures), tensors)
