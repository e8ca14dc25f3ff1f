import torch

weights = torch.load("weights.pt")
