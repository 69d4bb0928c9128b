"""Stage two: the networks, the losses and the one trainer."""
