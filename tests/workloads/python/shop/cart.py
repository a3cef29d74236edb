"""A module of a package without __init__.py."""


def spin():
    total = 0
    for i in range(30_000):
        total += i * i
    return total


class Cart:
    def __init__(self):
        spin()

    def total(self):
        return spin()

    @property
    def weight(self):
        return spin()
