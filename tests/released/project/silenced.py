import torch

a = torch.load("a.pt")  # devlint: ignore[GPU101, GPU401] it was saved from the CPU
# devlint: ignore[load-without-map-location]
b = torch.load("b.pt")
c = torch.load("c.pt")  # devlint: ignore
# devlint: ignore
d = torch.load("d.pt")
e = torch.load("e.pt")  # devlint: ignore[GPU4]
f = torch.load("f.pt")  # noqa: E501, GPU401
g = torch.load("g.pt")  # noqa
h = [  # noqa: GPU401
    torch.load("h.pt"),
]
i = [
    torch.load("i.pt"),
]  # devlint: ignore[GPU401]
j = [
    torch.load("j.pt"),  # noqa: GPU401
]
k = torch.load("k.pt")  # noqa: E501
