version: 1
tier: jail
call:
  argv:
    - python3
    - job.py
  files:
    - path: job.py
      mode: -rw-r--r--
      content: |
        import collections, csv, json

        totals = collections.Counter()
        for row in csv.DictReader(open("stock.csv")):
            totals[row["item"]] += int(row["count"])
        json.dump(totals, open("totals.json", "w"), indent=2)
    - path: stock.csv
      mode: -rw-r--r--
      content: |
        item,count
        bolt,3
        nut,4
        bolt,5
did:
  files:
    - path: totals.json
      was: made
      mode: -rw-r--r--
      content: |-
        {
          "bolt": 8,
          "nut": 4
        }
  exit: 0
