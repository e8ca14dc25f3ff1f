import torch
from torch import nn


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(8, 8)

    def forward(self, x):
        return self.head(x) + torch.arange(8)

    def restore(self, path):
        self.load_state_dict(
            torch.load(
                path,  # Written by train.py.
                weights_only=True,
            )
        )


def average(first, second):
    state = torch.load(first)
    yield state
    state = torch.load(second)
    yield state
    state = torch.load(second)
    yield state
