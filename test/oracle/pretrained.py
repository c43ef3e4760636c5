"""timm's five best classes for the ImageNet pictures, with its own preprocessing."""

import timm
import torch
from common import DATA, save
from PIL import Image

model = timm.create_model("resnet50.a1_in1k", pretrained=True).eval()
transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
predictions = {}
for path in sorted((DATA / "imagenet-mini" / "images").iterdir()):
    with torch.no_grad():
        best = model(transform(Image.open(path).convert("RGB"))[None])[0].softmax(0).topk(5)
    predictions[path.name] = [dict(index=int(i), probability=round(float(p), 6)) for p, i in zip(*best)]
save("pretrained", dict(predictions=predictions))
