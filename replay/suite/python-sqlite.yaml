version: 1
tier: jail
ignore:
  - shop.db
call:
  argv:
    - python3
    - job.py
  files:
    - path: job.py
      mode: -rw-r--r--
      content: |
        import sqlite3

        with sqlite3.connect("shop.db") as shop:
            shop.execute("create table sale (amount, day default current_date)")
            shop.executemany("insert into sale (amount) values (?)", [(3,), (4,)])
        print(sqlite3.connect("shop.db").execute("select sum(amount), day from sale").fetchone())
did:
  stdout: |
    (7, '2025-01-01')
  exit: 0
