"""An abstract interpreter of Python. It knows no device: what libraries do comes in through `state.Hooks`."""
