"""Small TIFF, Netpbm, AVIF and HEIC files, each beside a PNG of what Pillow reads from it; and TIFFs of other values."""

from pathlib import Path

import numpy as np
import pillow_heif
import tifffile
from PIL import Image, ImageOps

pillow_heif.register_heif_opener()
folder = Path(__file__).parent / "values" / "formats"
(folder / "values").mkdir(parents=True, exist_ok=True)

rows, columns = np.mgrid[:18, :26]
rgba = Image.fromarray(np.stack([9 * columns, 12 * rows, 250 - 5 * (rows + columns), 255 - 9 * columns], -1).astype(np.uint8))
rgb, grey = rgba.convert("RGB"), rgba.convert("L")
turned = Image.Exif()
turned[0x112] = 6

rgb.save(folder / "lzw.tif", compression="tiff_lzw")
rgb.save(folder / "turned.tif", exif=turned)
rgba.save(folder / "alpha.tif", compression="tiff_deflate")
rgb.convert("CMYK").save(folder / "cmyk.tif", compression="tiff_deflate")
rgb.quantize(8).save(folder / "palette.tif", compression="tiff_deflate")
grey.convert("1").save(folder / "fax.tif", compression="group4")
rgb.save(folder / "binary.ppm")
grey.save(folder / "binary.pgm")
(folder / "plain.ppm").write_text("P3\n# a comment\n2 1\n15\n0 7 15\n1  2 3\n")
(folder / "plain.pgm").write_text("P2 2 2 100\n0 33\n67 100")
rgb.save(folder / "photo.avif", quality=95, subsampling="4:4:4")
rgb.save(folder / "turned.heic", quality=95, chroma=444, exif=turned.tobytes())
rgba.save(folder / "alpha.heic", quality=95, chroma=444)
for path in [path for path in folder.iterdir() if path.is_file() and path.suffix != ".png"]:
    image = ImageOps.exif_transpose(Image.open(path)).convert("RGBA")
    flat = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    Image.fromarray(np.array(flat)).save(f"{path}.png")

for kind, values in dict(uint16=[0, 100, 4095], int16=[-1000, 0, 3000], int32=[-5, 0, 70000], float32=[-0.5, 0.25, 300]).items():
    tifffile.imwrite(folder / "values" / f"{kind}.tif", np.array([values], kind))
tifffile.imwrite(folder / "values" / "rgb-float32.tif", np.array([[[0.25, 0.5, 2]]], "float32"), photometric="rgb")
tifffile.imwrite(folder / "values" / "infrared.tif", np.ones((2, 2, 4), "uint16"), photometric="rgb", extrasamples=[0])
tifffile.imwrite(folder / "values" / "13-bands.tif", np.ones((2, 2, 13), "uint16"), photometric="minisblack", planarconfig="contig")
