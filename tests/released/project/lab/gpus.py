import os

import torch


def restrict(gpu):
    os.environ["CUDA_VISIBLE_DEVICES"] = str(gpu)


def activate(index):
    torch.cuda.set_device(index)


def best_device():
    return "cuda" if torch.cuda.is_available else "cpu"
