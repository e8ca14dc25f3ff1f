"""The device errors of each framework: their wording, their meaning, and the rules whose mistakes can lead to them."""
