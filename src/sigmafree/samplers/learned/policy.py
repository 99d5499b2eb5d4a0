"""A stored policy: an ONNX file that names its format and models, and ends with its own checksum."""

import hashlib
import json
from functools import cache
from pathlib import Path

import numpy as np

from sigmafree.core.spec import one
from sigmafree.extras import require
from sigmafree.jit.arrays import Array
from sigmafree.samplers.learned.description import Description

FORMAT = 1
CARD, CHECKSUM, DIGITS = "sigmafree", "sha256", 64
LARGEST_FILE = 64 * 2**20
SHIPPED = {"line": "line", "fundamental matrix": "two_view", "relative pose": "two_view", "homography": "two_view"}


def checksum(body: bytes) -> bytes:
    return hashlib.sha256(body).hexdigest().encode()


class Policy:
    """`card` says what it was trained on, and how."""

    def __init__(self, data: bytes, name: str) -> None:
        runtime = require("onnxruntime", "learned")
        # ONNX Runtime would run a file with altered weights, and draw nonsense.
        if data[-DIGITS:] != checksum(data[:-DIGITS]):
            raise ValueError(f"{name} is damaged, or is not a policy from `sigmafree train`: its checksum is wrong")
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        options.enable_mem_pattern = False  # It would keep a plan for every number of rows.
        try:
            self.session = runtime.InferenceSession(data, options, ["CPUExecutionProvider"])
            self.card = json.loads(self.session.get_modelmeta().custom_metadata_map[CARD])
            version = int(self.card["format"])
        except Exception as cause:  # ONNX Runtime's errors have no common class.
            raise ValueError(f"{name} is not a policy that can be run here: {cause}") from cause
        if version > FORMAT:
            raise ValueError(f"{name} has policy format {version}; this release reads up to {FORMAT}")
        self.data, self.name = data, name

    def __reduce__(self) -> tuple[type, tuple[bytes, str]]:
        return Policy, (self.data, self.name)

    def check_model(self, noun: str, features: int) -> None:
        if noun not in self.card["models"]:
            raise ValueError(f"{self.name} was trained for: {', '.join(self.card['models'])}; not for {one(noun)}")
        if features != self.card["features"]:
            raise ValueError(f"{self.name} takes {self.card['features']} columns of features, but {features} are given")

    def __call__(self, description: Description, memories: list[Array]) -> tuple[Array, Array]:
        """For each episode's memory: every row's logit, and its log odds of being in the consensus."""
        state = np.stack([np.hstack((description.features, memory)) for memory in memories])
        if state.shape[2] != self.card["inputs"]:
            raise ValueError(f"{self.name} was trained on arrays with other numbers of columns than these")
        graph = {name: np.stack([getattr(description, name)] * len(memories)) for name in ("neighbours", "landmarks")}
        logits, belief = self.session.run(None, {"state": state, **graph})
        if not np.isfinite(logits.sum() + belief.sum()):
            raise ValueError(f"{self.name} gives values that are not finite")
        return logits, belief


def read_policy(path: Path) -> Policy:
    with path.open("rb") as file:
        data = file.read(LARGEST_FILE + 1)
    if len(data) > LARGEST_FILE:
        raise ValueError(f"{path} is not a policy: it is larger than {LARGEST_FILE >> 20} MB")
    return Policy(data, str(path))


@cache
def _shipped(name: str) -> Policy:
    return Policy((Path(__file__).parent / "policies" / f"{name}.onnx").read_bytes(), f"the shipped {name} policy")


def shipped_policy(noun: str) -> Policy:
    if noun not in SHIPPED:
        raise ValueError(
            f"no policy is shipped for {one(noun)}: make one with `sigmafree train`, and give Learned its path"
        )
    return _shipped(SHIPPED[noun])
