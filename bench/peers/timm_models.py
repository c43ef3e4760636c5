"""timm's model of a name, as Tandem builds it."""

import timm

CLASSES = 1000


def create_model(name, size, classes=CLASSES, **choices):
    # Like torchvision, and unlike timm, Tandem starts every batch norm's scale at 1.
    arguments = {"zero_init_last": False} if "resne" in name else {"img_size": size} if "_patch" in name else {}
    return timm.create_model(name, num_classes=classes, **arguments, **choices)
