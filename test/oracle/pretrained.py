"""The five best classes for the ImageNet pictures, by timm or the transformers library, each with its own preprocessing."""

import timm
import torch
import transformers
from common import DATA, save
from PIL import Image

OF_TIMM = """resnet50.a1_in1k vit_tiny_patch16_224.augreg_in21k_ft_in1k deit_tiny_patch16_224.fb_in1k convnext_atto.d2_in1k
convnext_tiny.fb_in22k efficientnet_b0.ra_in1k tf_efficientnet_b0.ns_jft_in1k tf_efficientnetv2_s.in21k_ft_in1k
mobilenetv3_small_100.lamb_in1k mobilenetv3_large_100.ra_in1k mobilenetv4_conv_small.e2400_r224_in1k"""
OF_TRANSFORMERS = "microsoft/resnet-50 google/vit-base-patch16-224"


def of_timm(name):
    model = timm.create_model(name, pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    return lambda image: model(transform(image)[None])


def of_transformers(name):
    model = transformers.AutoModelForImageClassification.from_pretrained(name).eval()
    processor = transformers.AutoImageProcessor.from_pretrained(name, backend="pil")
    return lambda image: model(**processor(image, return_tensors="pt")).logits


paths = sorted((DATA / "imagenet-mini" / "images").iterdir())
openers = {**{f"timm/{name}": of_timm for name in OF_TIMM.split()}, **dict.fromkeys(OF_TRANSFORMERS.split(), of_transformers)}
tensors = {}
for repository, opener in openers.items():
    classify = opener(repository.removeprefix("timm/"))
    with torch.no_grad():
        best = torch.cat([classify(Image.open(path).convert("RGB")) for path in paths]).softmax(1).topk(5)
    tensors[f"{repository}/probabilities"], tensors[f"{repository}/classes"] = best
save("pretrained", dict(transformers=transformers.__version__, files=[path.name for path in paths], repositories=list(openers)), tensors)
