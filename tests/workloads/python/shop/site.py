"""A Flask application. Each handler uses another C library."""

import hashlib
import zlib

import flask

app = flask.Flask(__name__)
TEXT = " ".join(map(str, range(20_000))).encode()


@app.route("/cart")
def show_cart():
    return {"size": len(zlib.compress(TEXT)), "total": sum(i * i for i in range(20_000))}


@app.route("/login")
def log_in():
    return hashlib.pbkdf2_hmac("sha1", b"secret", b"salt", 10_000).hex()
