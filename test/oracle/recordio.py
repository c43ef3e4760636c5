"""Has MXNet's own im2rec and record writer pack generated pictures, into values/recordio/.

Needs mxnet and opencv-python, and so Python 3.8 with NumPy below 1.24.
"""

import hashlib
import json
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import mxnet as mx
import numpy as np

OUT = Path(__file__).parent / "values" / "recordio"
IM2REC = Path(mx.__file__).parent / "tools" / "im2rec.py"
MAGIC = 0xCED7230A


def picture(index):
    return np.random.RandomState(index).randint(0, 256, (6, 8, 3), np.uint8)


def im2rec(*arguments):
    subprocess.run([sys.executable, IM2REC, *map(str, arguments)], check=True)


def pack_with_im2rec(pictures):
    for index in range(9):
        folder = pictures / ["cat", "dog", "sea bird"][index % 3]
        folder.mkdir(exist_ok=True)
        cv2.imwrite(str(folder / f"{index}.png"), picture(index))
    im2rec("--list", "--recursive", OUT / "plain", pictures)
    im2rec("--encoding", ".png", "--quality", 9, OUT / "plain.lst", pictures)
    lines = [line.split("\t") for line in (OUT / "plain.lst").read_text().splitlines()[:4]]
    (OUT / "packed.lst").write_text("".join(f"{key}\t{label}\t7\t0.5\t{path}\n" for key, label, path in lines))
    im2rec("--encoding", ".png", "--quality", 9, "--pack-label", OUT / "packed.lst", pictures)


def pack_in_parts():
    """The writer cuts a record wherever it holds the magic: here in an id, and in a picture's pixels, twice in a row."""
    pixels = picture(9).copy()
    # A BMP's rows start at byte 54, and the record's header has 24.
    pixels.reshape(-1)[2:10] = np.frombuffer(struct.pack("<II", MAGIC, MAGIC), np.uint8)
    contents = [(0, 5, picture(10)), (1, MAGIC, picture(11)), (2, 6, pixels), (1, 7, picture(12))]
    writer = mx.recordio.MXRecordIO(str(OUT / "parts.rec"), "w")
    for label, key, each in contents:
        writer.write(mx.recordio.pack(mx.recordio.IRHeader(0, label, key, 0), cv2.imencode(".bmp", each)[1].tobytes()))
    writer.close()


def read_back(name):
    reader = mx.recordio.MXRecordIO(str(OUT / name), "r")
    for record in iter(reader.read, None):
        header, encoded = mx.recordio.unpack(record)
        pixels = mx.image.imdecode(encoded).asnumpy()
        labels = np.atleast_1d(header.label).tolist()
        yield {"id": header.id, "labels": labels, "pixels": hashlib.md5(pixels.tobytes()).hexdigest()}


shutil.rmtree(OUT, ignore_errors=True)
OUT.mkdir(parents=True)
with tempfile.TemporaryDirectory() as folder:
    pack_with_im2rec(Path(folder))
pack_in_parts()
records = {name: list(read_back(name)) for name in ["plain.rec", "packed.rec", "parts.rec"]}
(OUT / "records.json").write_text(json.dumps({"versions": {"mxnet": mx.__version__}, "records": records}) + "\n")
