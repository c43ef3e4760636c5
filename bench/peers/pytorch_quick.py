"""What a careful PyTorch user does with a folder of classes. Prints one JSON value.

Options: data, saved (a file), and mode, which is one of these:

probe: a logistic regression on the features of a frozen DINOv2-S at 224 pixels.
finetune: timm's `model` at `size` pixels, with AdamW and a cosine schedule that ends `seconds` after the process began.
score: the top-1 of what either saved.

It works in bf16 where the processor has that.
"""

import time

BEGAN = time.monotonic()

import json
import math

import timm
import torch
import torch.nn.functional as F
from torchvision import datasets, transforms
from turns import options

args = options()
BATCH = 32
HAS_BF16 = "avx512_bf16" in open("/proc/cpuinfo").read()
DTYPE = torch.bfloat16 if HAS_BF16 else torch.float32
normalise = [transforms.ToTensor(), transforms.Normalize(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)]
BICUBIC = transforms.InterpolationMode.BICUBIC


def outputs(model, size):
    centre = transforms.Compose([transforms.Resize(size, BICUBIC), transforms.CenterCrop(size), *normalise])
    data = datasets.ImageFolder(args.data, centre)
    model = model.to(DTYPE).eval()
    with torch.inference_mode():
        found = [model(images.to(DTYPE)).float() for images, _ in torch.utils.data.DataLoader(data, BATCH // 2)]
    return torch.cat(found), torch.tensor(data.targets)


def dinov2():
    return timm.create_model("vit_small_patch14_dinov2.lvd142m", pretrained=True, num_classes=0, img_size=224)


def probe():
    from sklearn.linear_model import LogisticRegression

    features, labels = outputs(dinov2(), 224)
    torch.save({"head": LogisticRegression(max_iter=1000).fit(features.numpy(), labels.numpy())}, args.saved)


def finetune():
    torch.manual_seed(args.seed)
    crop = transforms.RandomResizedCrop(args.size, (0.35, 1), interpolation=BICUBIC)
    data = datasets.ImageFolder(args.data, transforms.Compose([crop, transforms.RandomHorizontalFlip(), *normalise]))
    model = timm.create_model(args.model, pretrained=True, num_classes=len(data.classes)).to(memory_format=torch.channels_last)
    head = set(model.get_classifier().parameters())
    groups = [dict(params=[p for p in model.parameters() if (p in head) == is_head], factor=10 if is_head else 1) for is_head in (False, True)]
    optimizer = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
    start = time.monotonic()
    while True:
        for images, labels in torch.utils.data.DataLoader(data, BATCH, shuffle=True, drop_last=True):
            done = (time.monotonic() - start) / (BEGAN + args.seconds - 1 - start)
            if not 0 <= done < 1:
                return torch.save({"model": model, "size": args.size}, args.saved)
            for group in optimizer.param_groups:
                group["lr"] = args.lr * group["factor"] * min(10 * done, (1 + math.cos(math.pi * done)) / 2)
            with torch.autocast("cpu", DTYPE, enabled=HAS_BF16):
                loss = F.cross_entropy(model(images.contiguous(memory_format=torch.channels_last)), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()


def score():
    saved = torch.load(args.saved, weights_only=False)
    found, labels = outputs(dinov2(), 224) if "head" in saved else outputs(saved["model"], saved["size"])
    named = torch.from_numpy(saved["head"].predict(found.numpy())) if "head" in saved else found.argmax(1)
    description = f"PyTorch {torch.__version__}, timm {timm.__version__}, {'bf16' if HAS_BF16 else 'fp32'}"
    return dict(top1=(named == labels).float().mean().item(), description=description)


print(json.dumps({"probe": probe, "finetune": finetune, "score": score}[args.mode]()))
