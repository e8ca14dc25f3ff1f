"""`devlint run`: starts a job with the probe in each of its processes, and judges what they report."""
