"""A weighted logistic regression by scikit-learn; a temperature and batch norm's first statistics by PyTorch."""

import sklearn
import torch
import torch.nn.functional as F
from common import drawn, save
from sklearn.linear_model import LogisticRegression

COUNT, WIDTH, CLASSES, PENALTY = 90, 12, 4, 0.25

features = drawn("features", (COUNT, WIDTH))
labels = (features[:, :CLASSES] + drawn("noise", (COUNT, CLASSES), -0.5, 0.5)).argmax(1)
weights = drawn("weights", (COUNT,), 0, 2)
model = LogisticRegression(C=1 / PENALTY, fit_intercept=False, tol=1e-12, max_iter=10000)
model.fit(features.numpy(), labels.numpy(), weights.numpy())

logits = 9 * features[:, :CLASSES]
doubt = 1 / (COUNT + 2)
targets = torch.full((COUNT, CLASSES), doubt / (CLASSES - 1)).double().scatter(1, labels[:, None], 1 - doubt)
temperature = torch.ones(()).double().requires_grad_()
optimizer = torch.optim.LBFGS([temperature], max_iter=500, line_search_fn="strong_wolfe")


def loss():
    optimizer.zero_grad()
    value = F.cross_entropy(logits / temperature, targets)
    value.backward()
    return value


optimizer.step(loss)

# Without a momentum, PyTorch keeps the plain mean of the batches so far.
norm = torch.nn.BatchNorm2d(3, momentum=None).double()
for step in range(12):
    norm.momentum = None if step < 10 else 0.1
    norm(drawn(f"pixels{step}", (2, 4, 4, 3), 0, 255).floor().permute(0, 3, 1, 2) / 255)

description = dict(scikitLearn=sklearn.__version__, penalty=PENALTY, temperature=temperature.item())
tensors = dict(labels=labels, head=torch.from_numpy(model.coef_), mean=norm.running_mean, variance=norm.running_var)
save("probe", description, tensors)
