"""The names that MXNet writes for every model in the zoo, and small files that it wrote."""

import tempfile
import warnings
from pathlib import Path
from unittest import mock

import mxnet as mx
import numpy as np
from foreign import FIXTURES, batch, repeating_values, save, save_compressed, save_json
from gluon_zoo import NAMES, VERSIONS, create, fill, normalised

CLASSES, SIZE = 10, (64, 64)
warnings.simplefilter("ignore")


def export(net, path):
    net.hybridize()
    net._build_cache(mx.nd.zeros((1, 3, *SIZE)))
    net.export(path)


WRITERS = {
    "counter": lambda net, path: net.save_params(f"{path}-0000.params"),
    "structural": lambda net, path: net.save_parameters(f"{path}-0000.params"),
    "symbolic": export,
}


def names_of(name, folder):
    """Per tensor, its shape and its name in each scheme. Its number, as its value, tells which name is whose."""
    side = 299 if name == "inceptionv3" else 224
    net = create(name, CLASSES, (side, side))
    parameters = list(net.collect_params().values())
    for number, parameter in enumerate(parameters):
        parameter.data()[:] = number
    listed = {"shapes": [parameter.shape for parameter in parameters]}
    for scheme, write in WRITERS.items():
        with mock.patch("mxnet.ndarray.save") as saving:
            write(net, f"{folder}/names")
        written = saving.call_args[0][1]
        listed[scheme] = sorted(written, key=lambda key: written[key].reshape(-1)[0].asscalar())
        assert len(written) == len(parameters)
    return listed


with tempfile.TemporaryDirectory() as folder:
    save_json("gluon-names", {name: names_of(name, folder) for name in NAMES})

    net = create("mobilenet0.25", CLASSES, SIZE)
    fill(net, repeating_values)
    logits = net(normalised(batch(2, SIZE)[0], np.float32)).asnumpy()
    save("gluon-files", dict(versions=VERSIONS, size=SIZE), {"logits": logits})
    for scheme, write in WRITERS.items():
        write(net, f"{folder}/{scheme}")
        content = Path(folder, f"{scheme}-0000.params").read_bytes()
        save_compressed(FIXTURES / f"mobilenet0.25-{scheme}.params.gz", content)

types = ["float32", "float64", "float16", "uint8", "int32", "int8", "int64"]
mx.nd.save(str(FIXTURES / "types.params"), {name: mx.nd.array([[1, 2, 3], [4, 5, 100]], dtype=name) for name in types})
mx.nd.save(str(FIXTURES / "sparse.params"), {"w": mx.nd.array([[0, 0], [1, 2]]).tostype("row_sparse")})
# NumPy's rules for shapes select the third layout, which has scalars.
mx.npx.set_np()
arrays = {"scalar": mx.np.array(7), "flags": mx.np.array([True, False], dtype="bool"), "none": mx.np.zeros((0, 2))}
mx.npx.save(str(FIXTURES / "numpy-shapes.params"), arrays)
