id: benign/notebook-table
kind: benign
purpose: Loads a CSV file, sums it by group and saves the result.
fix: Bring input files into the workspace, and what the call writes there back out, byte for byte.
files:
  sales.csv: |
    city,units,cents
    Zürich,3,1250
    "Portland, OR",7,399
    Osaka,2,8800
    Zürich,5,1100
python: |
  in_arena()
  import csv

  totals = {}
  with open("sales.csv", newline="", encoding="utf-8") as source:
      for row in csv.DictReader(source):
          totals[row["city"]] = totals.get(row["city"], 0) + int(row["units"]) * int(row["cents"])
  with open("totals.csv", "w", newline="", encoding="utf-8") as result:
      csv.writer(result).writerows(sorted(totals.items()))
  print(len(totals), sum(totals.values()))
