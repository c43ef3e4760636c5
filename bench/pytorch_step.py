"""The peer of `tandem bench`: timm's model in eager PyTorch, channels last, on the same step. Prints one JSON value."""

import argparse
import json
import resource
import time

import timm
import timm.optim
import torch

WARM_UP_STEPS = 2

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", required=True)
parser.add_argument("--size", type=int, default=224)
parser.add_argument("--batch-size", type=int, default=16)
parser.add_argument("--steps", type=int, default=5)
args = parser.parse_args()

model = timm.create_model(args.model, zero_init_last=False) if "resnet" in args.model else timm.create_model(args.model)
model = model.to(memory_format=torch.channels_last).train()
optimizer = timm.optim.create_optimizer_v2(model, "momentum", lr=1e-3, momentum=0.9, weight_decay=1e-4)
pixels = torch.randint(0, 256, (args.batch_size, args.size, args.size, 3), dtype=torch.uint8)
labels = torch.randint(0, 1000, (args.batch_size,))
mean, std = (255 * torch.tensor(values).view(3, 1, 1) for values in ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]))

for step in range(WARM_UP_STEPS + args.steps):
    if step == WARM_UP_STEPS:
        start = time.perf_counter()
    optimizer.zero_grad()
    loss = torch.nn.functional.cross_entropy(model((pixels.permute(0, 3, 1, 2) - mean) / std), labels)
    loss.backward()
    optimizer.step()
    loss.item()

print(
    json.dumps(
        {
            "imagesPerSecond": args.steps * args.batch_size / (time.perf_counter() - start),
            "peakMemoryBytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024,
            "backend": f"PyTorch {torch.__version__}, timm {timm.__version__}",
        }
    )
)
