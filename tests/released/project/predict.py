import os

import torch

print(torch.cuda.is_available())
os.environ["CUDA_VISIBLE_DEVICES"] = "1"
os.environ["CUDA_LAUNCH_BLOCKNG"] = "1"

batch = torch.ones(8)
batch.to("cuda")
scores = torch.ones(8, device="cuda")
print("résumé", scores.numpy())
fallback = torch.device('gpu')
