"""A frozen DINOv2-S with a logistic regression for each label. Prints the test mAP of each split, as JSON.

Options: images (a folder of ID.jpg), labels (the 0/1 columns), and splits, each a `train` and a `test` CSV with an `id`.
The whole image is resized, since a centre crop would cut a long one.
"""

import csv
import functools
import json

import numpy as np
import timm
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from turns import options

args = options()
model = timm.create_model("vit_small_patch14_dinov2.lvd142m", pretrained=True, num_classes=0, img_size=224).eval()
transform = timm.data.create_transform(224, interpolation="bicubic", crop_pct=1, crop_mode="squash")


@functools.cache
@torch.inference_mode()
def features(name):
    return model(transform(Image.open(f"{args.images}/{name}.jpg").convert("RGB"))[None])[0].numpy()


def read(table):
    rows = list(csv.DictReader(open(table)))
    return np.stack([features(row["id"]) for row in rows]), np.array([[int(row[label]) for row in rows] for label in args.labels])


def mean_average_precision(split):
    (known, targets), (unknown, truths) = read(split["train"]), read(split["test"])
    scores = [LogisticRegression(max_iter=1000).fit(known, column).decision_function(unknown) for column in targets]
    return np.mean([average_precision_score(*pair) for pair in zip(truths, scores)])


print(json.dumps([mean_average_precision(split) for split in args.splits]))
