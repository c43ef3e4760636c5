"""The names that Chainer writes for the scripts' models, and small files that it and NumPy wrote."""

import shutil
import tempfile
from unittest import mock

import chainer
import chainer.links as L
import chainermn
import numpy as np
from chainer import iterators, serializers, training
from chainer.training import extensions
from chainer_scripts import MODELS, VERSIONS, chainercv_resnet50, create, evaluate, fill
from foreign import FIXTURES, batch, first_values, repeating_values, save, save_json
from seeded import DATA


def shapes_of(saved):
    return {name: np.shape(value) for name, value in serializers.npz.serialize(saved).items()}


def train(updater, iterations, folder):
    """Leaves its last snapshot in the folder."""
    trainer = training.Trainer(updater, (iterations, "iteration"), folder)
    trainer.extend(extensions.snapshot(filename="snapshot.npz"), trigger=(iterations, "iteration"))
    trainer.extend(extensions.LogReport(trigger=(1, "epoch")))
    trainer.extend(extensions.observe_lr(), trigger=(1, "epoch"))
    trainer.extend(lambda _: chainer.report({"diverged": np.nan, "overflowed": -np.inf}), name="odd", priority=300)
    trainer.run()
    return trainer


def pictures(count, side):
    pixels, labels = batch(count, (side, side))
    return chainer.datasets.TupleDataset(pixels / 255, labels)


def chainermn_snapshot(folder):
    """The script's nin, four channels wide, part of the way through its third epoch."""
    model = MODELS["nin"]()
    for number, (kernel, window) in enumerate([(11, dict(stride=4)), (5, dict(pad=2)), (3, dict(pad=1)), (3, dict(pad=1))]):
        name = f"mlpconv{number + 1}"
        delattr(model, name)
        model.add_link(name, L.MLPConvolution2D(4 if number else 3, (4, 4, 4 if number < 3 else 1000), kernel, **window))
    fill(model, lambda name, shape: np.abs(first_values(name, shape)) / 4)
    # With one rank, a communicator has nothing to do.
    optimizer = chainermn.create_multi_node_optimizer(chainer.optimizers.MomentumSGD(lr=0.01), mock.Mock())
    optimizer.setup(model)
    updater = training.StandardUpdater(iterators.SerialIterator(pictures(6, 227), 2), optimizer)
    before = {}
    optimizer.add_hook(lambda _: before.update({k[1:]: p.array.copy() for k, p in model.namedparams()}), "watch", "pre")
    trainer = train(updater, 7, folder)
    shutil.copyfile(f"{folder}/snapshot.npz", FIXTURES / "narrow-nin-snapshot.npz")
    steps = {f"step/{k[1:]}": (p.array - before[k[1:]]).ravel()[:8] for k, p in model.namedparams()}
    return steps, trainer.get_extension("LogReport").log[-1]["main/loss"]


def food101_snapshot(model, folder):
    optimizer = chainer.optimizers.MomentumSGD().setup(model)
    iterator = iterators.MultiprocessIterator(pictures(2, 224), 2, n_processes=1)
    train(training.updaters.ParallelUpdater(iterator, optimizer, devices={"main": -1}), 1, folder)
    return {name: array.shape for name, array in np.load(f"{folder}/snapshot.npz", allow_pickle=True).items()}


np.random.seed(0)
names = {name: shapes_of(create(name)) for name in MODELS}
names.update({f"chainercv {arch}": shapes_of(chainercv_resnet50(arch)) for arch in ("fb", "he")})

model = create("mobilenetv2_food101")
fill(model, repeating_values)
serializers.save_npz(str(FIXTURES / "mobilenetv2_food101.npz"), model)
with chainer.using_config("dtype", np.dtype(np.float64)):
    exact = create("mobilenetv2_food101")
    serializers.load_npz(str(FIXTURES / "mobilenetv2_food101.npz"), exact)
    tensors = {"logits": evaluate(exact, batch(2, (224, 224))[0].astype(np.float64))}

with tempfile.TemporaryDirectory() as folder:
    names["food101 snapshot"] = food101_snapshot(model, folder)
    steps, last_loss = chainermn_snapshot(folder)
save_json("chainer-names", names)

# Each array's shape, and the sum of its values each times its place, as NumPy reads them.
shared = DATA / "real-files" / "chainer"
arrays = {"mean.npy": np.load(shared / "mean.npy"), **np.load(shared / "model.npz")}
sums = {name: (a.shape, a.ravel().astype(np.float64) @ np.arange(1, a.size + 1)) for name, a in arrays.items()}
save("chainer-files", dict(versions=VERSIONS, lastLoss=last_loss, realFiles=sums), {**tensors, **steps})

values = np.array([[1, 2, 3], [4, 5, 100]])
typed = {code: values.astype(code) for code in "<f2 <f4 <f8 >f4 >i8 <i2 <i4 <i8 |i1 |u1 <u2 <u4 <u8".split()}
columns = np.asfortranarray(np.arange(24, dtype=np.float32).reshape(2, 3, 4))
np.savez(FIXTURES / "types.npz", **typed, columns=columns, scalar=7, pickled=np.asarray(None), text="寿司")
