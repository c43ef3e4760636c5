"""Multi-label and distillation losses with their gradients by PyTorch; multi-label scores and heads by scikit-learn."""

import sklearn
import torch
import torch.nn.functional as F
from common import drawn, save
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score

COUNT, WIDTH, CLASSES, PENALTY, TEMPERATURE, TEACHER = 60, 8, 4, 0.25, 2, 0.7

features = drawn("features", (COUNT, WIDTH))
targets = (features[:, :CLASSES] + drawn("noise", (COUNT, CLASSES), -0.8, 0.8) > 0.3).double()
labels = targets.argmax(1)
weights = drawn("weights", (COUNT,), 0, 2)
teacher = drawn("teacher", (COUNT, CLASSES), -4, 4) / TEMPERATURE
pos_weight = torch.tensor([1, 2, 0.5, 3]).double()


def binary(logits, truth, **more):
    return F.binary_cross_entropy_with_logits(logits, truth, reduction="none", **more).mean(1)


def taught(own, soft):
    return (1 - TEACHER) * own + TEACHER * TEMPERATURE**2 * soft


LOSSES = {
    "multi-label": lambda x: binary(x, targets),
    "multi-label, smoothed and weighted": lambda x: binary(x, 0.9 * targets + 0.05, pos_weight=pos_weight),
    "distilled": lambda x: taught(
        F.cross_entropy(x, labels, reduction="none"), F.cross_entropy(x / TEMPERATURE, teacher.softmax(1), reduction="none")
    ),
    "multi-label, distilled": lambda x: taught(binary(x, targets), binary(x / TEMPERATURE, teacher.sigmoid())),
}
tensors = {"targets": targets, "labels": labels, "softmax": teacher.softmax(1), "sigmoid": teacher.sigmoid()}
for name, loss_of in LOSSES.items():
    logits = (3 * features[:, :CLASSES]).clone().requires_grad_()
    loss = (loss_of(logits) * weights).sum()
    loss.backward()
    tensors |= {f"{name}/loss": loss.detach()[None], f"{name}/gradient": logits.grad}

regressions = [LogisticRegression(C=1 / PENALTY, fit_intercept=False, tol=1e-12, max_iter=10000) for _ in range(CLASSES)]
heads = [each.fit(features.numpy(), truth.numpy(), weights.numpy()).coef_[0] for each, truth in zip(regressions, targets.T)]
tensors["head"] = torch.stack([torch.from_numpy(head) for head in heads])

# In eighths, so that there are ties.
probabilities = (features[:, :CLASSES] * 4 + 4).floor() / 8
description = dict(
    scikitLearn=sklearn.__version__,
    averagePrecisions=average_precision_score(targets, probabilities, average=None).tolist(),
    f1=f1_score(targets, probabilities >= 0.5, average="macro"),
    bestF1s=[max(f1_score(targets[:, at], probabilities[:, at] >= cut / 8) for cut in range(8)) for at in range(CLASSES)],
)
save("tasks", description, tensors)
