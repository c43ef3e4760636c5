"""Runs the commands and the Python of docs/export.md as they are printed, against `tandem predict`. It stores nothing.

    python test/oracle/snippets.py CHECKPOINT IMAGE...     with onnxruntime, tensorflow, timm and pillow

Tandem must be built and set up. CHECKPOINT is a run's folder, of a single-label model that timm has.
"""

import contextlib
import io
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

TOLERANCE = 0.02
ROOT = Path(__file__).resolve().parents[2]
BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / "docs/export.md").read_text(), re.M | re.S)


def tandem(*words):
    return subprocess.run(["node", ROOT / "dist/cli/launcher.cjs", *words], check=True, stdout=subprocess.PIPE).stdout


def main(checkpoint, *images):
    Path("runs").mkdir()
    Path("runs/photos").symlink_to(checkpoint)
    for line in next(code for language, code in BLOCKS if language == "sh").splitlines():
        tandem(*line.split()[1:])
    tandem("export", "runs/photos", "--format", "onnx", "--out", "plain.onnx")
    read, onnx, saved_model, timm, prepare = (code for language, code in BLOCKS if language == "python")
    softmax = "\nprobabilities = np.exp(logits[0]) / np.exp(logits[0]).sum()"
    plain = '[logits] = onnxruntime.InferenceSession("plain.onnx").run(None, {"input": prepare("new.jpg", "plain.tandem.json")})'
    snippets = {
        "onnx": onnx,
        "timm": timm + "logits = logits.detach().numpy()" + softmax,
        "savedmodel": saved_model,
        "prepare": prepare + plain + softmax,
    }
    scope, worst = {}, dict.fromkeys(snippets, (0, ""))
    exec(read, scope)
    for answer in json.loads(tandem("predict", "runs/photos", *images, "--json")):
        Path("new.jpg").write_bytes(Path(answer["file"]).read_bytes())
        for name, code in snippets.items():
            with contextlib.redirect_stdout(io.StringIO()):
                exec(code, scope)
            gap = max(abs(scope["probabilities"][each["index"]] - each["probability"]) for each in answer["predictions"])
            worst[name] = max(worst[name], (gap, Path(answer["file"]).name))
    for name, (gap, file) in worst.items():
        print(f"{name}: at most {gap:.5f} from predict, on {file}")
    return int(max(worst.values())[0] > TOLERANCE)


if __name__ == "__main__":
    paths = [os.path.abspath(path) for path in sys.argv[1:]]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        sys.exit(main(*paths))
