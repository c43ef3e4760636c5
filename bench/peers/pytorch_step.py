"""The peer of `tandem bench`: the same step on timm's model. A turn is a number of steps.

Options: model, size, batchSize, forward, arithmetic; and device ("cpu" or "cuda"), compiled, channelsLast.
"""

import fcntl
import sys
import time

import timm
import timm.optim
import torch
import torch.nn.functional as F
from timm_models import CLASSES, create_model
from turns import PROFILED_STEPS, answer_turns, options, peak_memory

args = options()
is_cuda = args.device == "cuda"
if is_cuda:
    if not torch.cuda.is_available():
        sys.exit(f"PyTorch {torch.__version__} finds no CUDA GPU")
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = args.arithmetic != "fp32"

layout = torch.channels_last if args.channelsLast else torch.contiguous_format
model = create_model(args.model, args.size).to(args.device, memory_format=layout).train(not args.forward)
torch.set_grad_enabled(not args.forward)
fused = {"fused": True} if args.compiled or is_cuda else {}
optimizer = torch.optim.SGD(timm.optim.param_groups_weight_decay(model, 1e-4), lr=1e-3, momentum=0.9, **fused)

pixels = torch.randint(256, (args.batchSize, args.size, args.size, 3), dtype=torch.uint8, pin_memory=is_cuda)
labels = torch.randint(CLASSES, (args.batchSize,), pin_memory=is_cuda)
mean, std = 255 * torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], device=args.device).view(2, 3, 1, 1)


def forward(pixels, labels):
    pictures = (pixels.permute(0, 3, 1, 2) - mean) / std
    return F.cross_entropy(model(pictures.contiguous(memory_format=layout)), labels)


def run(steps):
    for _ in range(steps):
        optimizer.zero_grad()
        with torch.autocast(args.device, torch.bfloat16, enabled=args.arithmetic == "mixed"):
            loss = forward(pixels.to(args.device, non_blocking=True), labels.to(args.device, non_blocking=True))
        if not args.forward:
            loss.backward()
            optimizer.step()
    if is_cuda:
        torch.cuda.synchronize()
    return loss


if is_cuda:
    # cuDNN times its algorithms in the first step, so peers that start together take that one in turn.
    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        run(1)
        torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
if args.compiled:
    # Freezing folds and packs the weights beforehand.
    forward = torch.compile(forward, options={"freezing": args.forward})
    run(1)
    torch.cuda.empty_cache()


def measure(steps):
    if is_cuda:
        run(1)  # It takes back the memory that was left to the others.
    start = time.perf_counter()
    loss = run(steps)
    seconds = time.perf_counter() - start
    torch.cuda.empty_cache()
    if not loss.isfinite():
        sys.exit("the loss is not finite")
    where = torch.cuda.get_device_name() if is_cuda else f"{torch.get_num_threads()} threads"
    return {
        "imagesPerSecond": steps * args.batchSize / seconds,
        "peakMemoryBytes": peak_memory(),
        **({"deviceMemoryBytes": torch.cuda.max_memory_allocated()} if is_cuda else {}),
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "description": f"PyTorch {torch.__version__}, timm {timm.__version__}, {where}",
    }


def profile():
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as trace:
        run(PROFILED_STEPS)
    return [(event.name, event.device_time / 1e6) for event in trace.events() if event.device_type.name == "CUDA"]


answer_turns(measure, profile if is_cuda else list)
