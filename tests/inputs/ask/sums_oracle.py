"""Judges the calls of sums.c, and notes each in the file `asked`."""

import json
import sys

call = json.load(sys.stdin)
with open("asked", "a") as asked:
    print(json.dumps(call), file=asked)
args = call["args"]
if "from" in args:
    start, end = int(args["from"]), int(args["to"])
    sys.exit(int(call["result"]) != (start + end - 1) * (end - start) // 2)
if call["function"] == "main":
    sys.exit(call["result"] != "0")
sys.exit(125 if call["function"] == "half" else 0)
