"""Pillow's decoding of real and drawn files, and timm's and torchvision's crops of drawn pictures."""

import hashlib
import struct

import numpy as np
import torch
from common import DATA, VALUES, drawn, save
from PIL import Image, ImageCms, ImageOps
from timm.data import create_transform
from torchvision import transforms
from torchvision.transforms import functional


def noise(name, height, width, channels=3):
    return drawn(name, (height, width, channels), 0, 255).floor().numpy().astype(np.uint8)


def decoded(path):
    image = ImageOps.exif_transpose(Image.open(path))
    if image.mode == "I;16":
        image = Image.fromarray((np.array(image) >> 8).astype(np.uint8))
    image = image.convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def digest(image):
    return hashlib.sha256(np.ascontiguousarray(image).tobytes()).hexdigest()


def swapped_profile():
    """An sRGB profile with red and blue exchanged, so that applying it would be plain to see."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")


def bmp_with_alpha(rgba):
    height, width, _ = rgba.shape
    header = struct.pack("<IiiHHIIiiII4I", 108, width, height, 1, 32, 3, 0, 0, 0, 0, 0, 255 << 16, 255 << 8, 255, 255 << 24)
    body = header.ljust(108, b"\0") + rgba[::-1, :, [2, 1, 0, 3]].tobytes()
    return b"BM" + struct.pack("<IHHI", 14 + len(body), 0, 0, 122) + body


folder = VALUES / "pictures"
folder.mkdir(exist_ok=True)
rgba = Image.fromarray(noise("file", 6, 9, 4))
rgb = rgba.convert("RGB")
rgba.convert("LA").save(folder / "grey-alpha.png")
rgba.quantize(8).save(folder / "palette-alpha.png")
rgb.convert("1").save(folder / "1-bit.png")
Image.fromarray(noise("grey", 6, 9, 2).view(np.uint16)[:, :, 0]).save(folder / "grey-16-bit.png")
rgb.save(folder / "profile.png", icc_profile=swapped_profile())
rgb.save(folder / "profile.jpg", icc_profile=swapped_profile())
rgba.save(folder / "alpha.webp", lossless=True)
rgb.save(folder / "24-bit.bmp")
(folder / "alpha.bmp").write_bytes(bmp_with_alpha(np.array(rgba)))
tensors = {f"drawn/{path.name}": torch.tensor(np.array(decoded(path))) for path in sorted(folder.iterdir())}

# Of the real files, only a few scattered pixels are kept.
real = {}
for path in sorted((DATA / "real-files" / "images").iterdir()):
    image = decoded(path)
    pixels = np.array(image).reshape(-1, 3)
    real[path.name] = dict(width=image.width, height=image.height)
    tensors[f"real/{path.name}"] = torch.tensor(pixels[np.arange(61) * len(pixels) // 61])

centres = []
for height, width, size, fraction, interpolation in [
    (375, 500, (224, 224), 0.95, "bicubic"),
    (333, 250, (160, 160), 0.875, "bilinear"),
    (56, 75, (224, 224), 0.95, "bicubic"),
    (176, 235, (97, 97), 0.9, "bicubic"),
    (1, 1, (8, 8), 0.875, "bicubic"),
    (64, 64, (64, 64), 1.0, "bilinear"),
    (201, 307, (48, 80), 0.875, "bicubic"),
    (307, 201, (48, 80), 0.875, "bilinear"),
]:
    transform = create_transform((3, *size), crop_pct=fraction, interpolation=interpolation, normalize=False)
    result = transform(Image.fromarray(noise("picture", height, width))).permute(1, 2, 0).numpy()
    options = dict(size=size, cropFraction=fraction, interpolation=interpolation)
    centres.append(dict(height=height, width=width, transform=options, sha256=digest(result)))

crops = []
for box, size, interpolation, flip in [
    ((11, 23, 90, 70), (33, 47), "bicubic", False),
    ((0, 100, 13, 20), (64, 64), "bicubic", True),
    ((30, 0, 77, 120), (40, 31), "bilinear", True),
]:
    mode = transforms.InterpolationMode(interpolation)
    # Rows and then columns, as Pillow always did before it began to choose the cheaper order.
    rows = functional.resized_crop(Image.fromarray(noise("picture", 107, 120)), *box, (box[2], size[1]), mode)
    result = functional.resize(rows, size, mode)
    crops.append(dict(box=box, size=size, interpolation=interpolation, flip=flip, sha256=digest(ImageOps.mirror(result) if flip else result)))

torch.manual_seed(0)
boxes = [transforms.RandomResizedCrop.get_params(Image.new("L", (500, 300)), (0.08, 1), (3 / 4, 4 / 3)) for _ in range(50_000)]
boxes = np.array(boxes)
save("pictures", dict(real=real, centres=centres, crops=crops, boxMeans=boxes.mean(0).tolist(), boxDeviations=boxes.std(0).tolist()), tensors)
