import argparse

import torch

from lab.gpus import activate, restrict
from lab.network import Tagger


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--gpu", type=int, default=0)
    args = parser.parse_args()
    restrict(args.gpu)
    activate(args.gpu)
    model = torch.nn.DataParallel(Tagger().cuda())
    torch.save(model, "whole.pt")
    torch.save(model.state_dict(), "weights.pt")


if __name__ == "__main__":
    main()
