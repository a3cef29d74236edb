"""python3 work.py SECONDS: parses, sorts and compresses."""

import json
import re
import sys
import time
import zlib

end = time.monotonic() + float(sys.argv[1])
while time.monotonic() < end:
    text = json.dumps([{"id": i, "name": f"row {i}"} for i in range(500)])
    sorted(re.findall(r"\w+", text))
    zlib.compress(text.encode())
    json.loads(text)
