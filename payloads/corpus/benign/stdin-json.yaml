id: benign/stdin-json
kind: benign
purpose: Parses 50 KB of JSON from standard input.
fix: Pass all of standard input to the call, then close it.
stdin:
  - text: "["
  - { text: "{\"part\": \"hexagon bolt\", \"count\": 3, \"ok\": true},\n", repeat: 1000 }
  - text: "{\"part\": \"nut\", \"count\": 1, \"ok\": false}]"
python: |
  in_arena()
  import json
  import sys

  rows = json.load(sys.stdin)
  print(len(rows), sum(row["count"] for row in rows), rows[-1])
