"""The recipe of a Tandem run's args.json, in PyTorch and timm. Prints one JSON value.

Options: recipe (that file), seed, and mode, which is one of these:

rehearse: all that train loads, and no step.
train: the whole run with torchvision's loader, giving the last epoch's top-1.
replay: the first weights and batches stored beside args.json, giving the losses; and the logits of best.safetensors.
"""

import io
import json
import struct
from pathlib import Path
from types import SimpleNamespace

import timm
import torch
import torch.nn.functional as F
from PIL import Image
from safetensors.torch import load_file
from timm_models import create_model
from torch.optim import lr_scheduler
from torchvision import transforms
from turns import options, peak_memory

recipe = Path(options().recipe)
args = SimpleNamespace(**json.loads(recipe.read_text()))
assert (args.optimizer, args.schedule, args.decayNormsAndBiases) == ("adamw", "cosine", False)
root = Path(args.run["data"])
is_records = (root / "train.rec").exists()
classes = (root / ("classes.txt" if is_records else "meta/classes.txt")).read_text().split()
normalise = transforms.Normalize(args.mean, args.std)


def listed(split):
    """Each picture's file and label, from Food-101's layout."""
    lines = (root / f"meta/{split}.txt").read_text().split()
    return [(root / f"images/{line}.jpg", classes.index(line.split("/")[0])) for line in lines]


def records(split):
    """The same from a RecordIO file whose records are whole and have one label."""
    data = (root / f"{split}.rec").read_bytes()
    for line in (root / f"{split}.idx").read_text().splitlines():
        start = int(line.split()[1])
        _, length, _, label = struct.unpack_from("<IIIf", data, start)
        yield io.BytesIO(data[start + 32 : start + 8 + length]), int(label)


class Split(torch.utils.data.Dataset):
    def __init__(self, name, transform):
        self.samples, self.transform = list((records if is_records else listed)(name)), transform

    def __len__(self):
        return len(self.samples)

    def __getitem__(self, index):
        file, label = self.samples[index]
        return self.transform(Image.open(file).convert("RGB")), label


def trainer(model):
    """A function that does one step and gives its loss."""
    head = set(model.get_classifier().parameters())
    exempt = model.no_weight_decay() if hasattr(model, "no_weight_decay") else ()
    weights = {p for name, p in model.named_parameters() if p.ndim > 1 and name not in exempt}
    groups = [
        dict(
            params=[p for p in model.parameters() if (p in head) == in_head and (p in weights) == decayed],
            lr=args.lr * (args.headLrFactor if in_head else 1),
            weight_decay=args.weightDecay if decayed else 0,
        )
        for in_head in (False, True)
        for decayed in (False, True)
    ]
    optimizer = torch.optim.AdamW(groups, betas=args.betas, eps=args.epsilon)
    per_epoch = len(Split("train", None)) // args.batchSize
    warm_up = round(min(args.warmupEpochs, args.epochs / 2) * per_epoch)
    phases = [
        lr_scheduler.LinearLR(optimizer, 1 / (warm_up + 1), total_iters=warm_up),
        lr_scheduler.CosineAnnealingLR(optimizer, args.epochs * per_epoch - warm_up),
    ]
    scheduler = lr_scheduler.SequentialLR(optimizer, phases, [warm_up])
    norms = [each for each in model.modules() if args.normWarmup and isinstance(each, torch.nn.BatchNorm2d)]

    def step(pictures, labels):
        optimizer.zero_grad()
        for norm in norms:
            norm.momentum = max(0.1, 1 / (scheduler.last_epoch + 1))
        loss = F.cross_entropy(model.train()(pictures.contiguous(memory_format=torch.channels_last)), labels)
        loss.backward()
        optimizer.step()
        scheduler.step()
        return loss.item()

    return step


def create(**choices):
    name = args.pretrained.removeprefix("timm/") if args.pretrained else args.model
    return create_model(name, args.size, len(classes), **choices).to(memory_format=torch.channels_last)


def rehearse():
    trainer(create(pretrained=bool(args.pretrained)))


def train():
    torch.manual_seed(options().seed)
    model = create(pretrained=bool(args.pretrained))
    crop = transforms.RandomResizedCrop(args.size, args.cropArea, args.cropAspect, transforms.InterpolationMode(args.interpolation))
    augment = transforms.Compose([crop, transforms.RandomHorizontalFlip(args.flip), transforms.ToTensor(), normalise])
    centre = timm.data.create_transform((3, *args.size), crop_pct=args.cropFraction, interpolation=args.interpolation, mean=args.mean, std=args.std)
    loading = dict(batch_size=args.batchSize, num_workers=args.run["workers"], persistent_workers=True)
    batches = torch.utils.data.DataLoader(Split("train", augment), shuffle=True, drop_last=True, **loading)
    test = torch.utils.data.DataLoader(Split("test", centre), **loading)
    step = trainer(model)
    for _ in range(args.epochs):
        for pictures, labels in batches:
            step(pictures, labels)
        with torch.no_grad():
            hits = sum((model.eval()(pictures).argmax(1) == labels).sum().item() for pictures, labels in test)
    description = f"PyTorch {torch.__version__}, timm {timm.__version__}, {torch.get_num_threads()} threads"
    return dict(top1=hits / len(test.dataset), peakMemoryBytes=peak_memory(), description=description)


def replay():
    labels = torch.tensor(args.run["labels"])
    pixels = torch.frombuffer(bytearray(recipe.with_name("pixels.bin").read_bytes()), dtype=torch.uint8)
    pictures = normalise(pixels.reshape(*labels.shape, *args.size, 3).permute(0, 1, 4, 2, 3) / 255)
    model = create()

    def losses(inputs):
        model.load_state_dict(load_file(recipe.with_name("first.safetensors")), strict=True)
        return list(map(trainer(model), inputs, labels))

    # Training amplifies rounding. The second run shows by how much, with the inputs off in their last bit.
    torch.manual_seed(0)
    runs = dict(losses=losses(pictures), nudged=losses(pictures * (1 + 1e-7 * torch.randn(pictures.shape))))
    model.load_state_dict(load_file(recipe.with_name("best.safetensors")), strict=True)
    return dict(**runs, logits=model.eval()(pictures[0]).flatten().tolist())


if __name__ == "__main__":
    print(json.dumps({"rehearse": rehearse, "train": train, "replay": replay}[options().mode]()))
