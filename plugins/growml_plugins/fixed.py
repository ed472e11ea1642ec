from growml import Plugin


class Fixed(Plugin):
    """Trains the seed network as it is. Size it with --arch, as in fast:32,64,128."""

    decides = ("the widths", "the depth")
