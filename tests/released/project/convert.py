# devlint: file-ignore[GPU401]
import torch

weights = torch.load("weights.pt")
spare = torch.zeros(8, device="cuda:3")
