"""calls.py SECONDS: reaches spin() through each kind of call."""

import asyncio
import sys
import time

from shop.cart import Cart, spin

try:
    from greenlet import greenlet
except ImportError:
    greenlet = None


def inner():
    spin()
    yield


def outer():
    yield from inner()


def iterates():
    list(outer())


def catches():
    try:
        yield
    except KeyError:
        spin()
        yield


def delegates():
    yield from catches()


def throws():
    generator = delegates()
    next(generator)
    generator.throw(KeyError)


async def fetch():
    await asyncio.sleep(0)
    spin()


async def handle():
    await fetch()


def sorts():
    sorted([1], key=lambda _: spin())


def größe_函数():
    spin()


def evaluates():
    exec("spin()")


def in_greenlet():
    spin()


def recurses(depth):
    return max(map(recurses, [depth - 1])) if depth else spin()


loop = asyncio.new_event_loop()
while time.process_time() < float(sys.argv[1]):
    for _ in range(3):
        cart = Cart()
    cart.total()
    cart.weight
    iterates()
    throws()
    loop.run_until_complete(handle())
    sorts()
    größe_函数()
    evaluates()
    recurses(150)
    if greenlet:
        greenlet(in_greenlet).switch()
loop.close()
