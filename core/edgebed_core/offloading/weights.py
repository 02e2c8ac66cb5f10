"""A model's weights as the bytes of a safetensors file, which is how they cross the wire."""

import json
from itertools import groupby

import torch
from safetensors.torch import save
from torch import nn


class Weights:
    """Every file of one model has the same header, so after the first only the numbers are copied.

    `stage` puts a file's numbers in `runs`, which are flat tensors, one for each data type.
    """

    def __init__(self, model: nn.Module) -> None:
        self._model, self._state = model, model.state_dict(keep_vars=True)
        self._has_buffers = bool(list(model.buffers()))
        self.initial = save({name: tensor.detach().contiguous().clone() for name, tensor in self._state.items()})
        self._header = self.initial[: 8 + int.from_bytes(self.initial[:8], "little")]
        self._file, offsets = bytearray(self.initial), json.loads(self._header[8:])
        self._names = sorted(self._state, key=lambda name: offsets[name]["data_offsets"])
        self.runs: list[torch.Tensor] = []
        self._staged: list[torch.Tensor] = []
        rest = torch.frombuffer(self._file, dtype=torch.uint8)[len(self._header) :]
        for dtype, group in groupby(self._live(), lambda tensor: tensor.dtype):
            tensors = list(group)
            sizes = [tensor.numel() for tensor in tensors]
            run, rest = rest.tensor_split([sum(sizes) * dtype.itemsize])
            self.runs.append(run.view(dtype))
            self._staged += map(torch.Tensor.view_as, self.runs[-1].split(sizes), tensors)

    def _live(self) -> list[torch.Tensor]:
        if self._has_buffers:  # a layer may replace a buffer, where a parameter stays the same object
            self._state = self._model.state_dict(keep_vars=True)
        return [self._state[name] for name in self._names]

    def fits(self, file: bytes) -> bool:
        return len(file) == len(self._file) and file.startswith(self._header)

    def stage(self, file: bytes) -> None:
        self._file[:] = file

    def staged(self) -> bytes:
        return bytes(self._file)

    @torch.no_grad()
    def load(self, file: bytes) -> None:
        """Into the model."""
        self.stage(file)
        torch._foreach_copy_(self._live(), self._staged)

    @torch.no_grad()
    def save(self) -> bytes:
        """Out of the model."""
        torch._foreach_copy_(self._staged, self._live())
        return self.staged()
