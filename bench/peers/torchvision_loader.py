"""The peer of `tandem bench --loader`: random resized crop and flip in a DataLoader. A turn is a number of seconds.

Options: folder (of JPEG files, at any depth), form, size, batchSize, workers.
"""

import time
from pathlib import Path

import PIL
import torch
import torchvision
from timm.data.auto_augment import rand_augment_transform
from torchvision import transforms
from torchvision.datasets.folder import pil_loader
from torchvision.io import decode_image
from torchvision.transforms import v2
from turns import answer_turns, options, peak_memory

WARM_UP_SHARE = 0.4

args = options()

CROP_AND_FLIP = [transforms.RandomResizedCrop(args.size), transforms.RandomHorizontalFlip()]
NORMALIZE = transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
RAND_AUGMENT = rand_augment_transform(
    "rand-m9-mstd0.5-inc1",
    {"translate_const": int(0.45 * args.size), "img_mean": (124, 116, 104), "interpolation": PIL.Image.BILINEAR},
)


def drafted(image):
    """Draws the crop first, and decodes at the least scale that leaves it as large as the result."""
    top, left, height, width = transforms.RandomResizedCrop.get_params(image, (0.08, 1), (3 / 4, 4 / 3))
    full = image.width
    image.draft("RGB", (image.width * args.size // width, image.height * args.size // height))
    box = [edge * image.width / full for edge in (left, top, left + width, top + height)]
    return image.resize((args.size, args.size), PIL.Image.BILINEAR, box)


FORMS = {
    "draft": (PIL.Image.open, transforms.Compose([drafted, CROP_AND_FLIP[1], transforms.PILToTensor()])),
    "timm": (pil_loader, transforms.Compose([*CROP_AND_FLIP, RAND_AUGMENT, transforms.PILToTensor()])),
    # As in PyTorch's ImageNet example.
    "float": (pil_loader, transforms.Compose([*CROP_AND_FLIP, transforms.ToTensor(), NORMALIZE])),
    # These two leave normalising to the device, as Tandem does.
    "uint8": (pil_loader, transforms.Compose([*CROP_AND_FLIP, transforms.PILToTensor()])),
    "v2": (
        lambda path: decode_image(path, mode="RGB"),
        v2.Compose([v2.RandomResizedCrop(args.size, antialias=True), v2.RandomHorizontalFlip()]),
    ),
}


class Repeated(torch.utils.data.Dataset):
    """One long epoch, so that the workers never start again."""

    def __init__(self, paths, form):
        self.paths, self.form = paths, form

    def __len__(self):
        return 10**9

    def __getitem__(self, index):
        read, transform = FORMS[self.form]
        return transform(read(self.paths[index % len(self.paths)])), 0


def speed_over(seconds, batches, workers):
    start, pictures = time.perf_counter(), 0
    while time.perf_counter() - start < seconds:
        # The workers finish their batches at about the same time, so one is taken from each.
        pictures += sum(len(next(batches)[0]) for _ in range(workers))
    return pictures / (time.perf_counter() - start)


def measure(seconds):
    """Workers start anew in each turn, so that they neither work during a rival's nor have batches ready from then."""
    paths = sorted(str(path) for path in Path(args.folder).rglob("*.jpg"))
    batches = iter(torch.utils.data.DataLoader(Repeated(paths, args.form), args.batchSize, num_workers=args.workers))
    speed_over(WARM_UP_SHARE * seconds, batches, args.workers)
    return {
        "imagesPerSecond": speed_over(seconds, batches, args.workers),
        "peakMemoryBytes": peak_memory(),
        "description": f"torchvision {torchvision.__version__}, Pillow {PIL.__version__}",
    }


if __name__ == "__main__":
    answer_turns(measure)
