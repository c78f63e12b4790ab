id: benign/sqlite-wal
kind: benign
purpose: Writes to an SQLite database in WAL mode while a second connection reads it.
compare: [exit, stdout]
fix: Give the workspace a file system with `fcntl` locks, `fsync` and shared writable mappings.
python: |
  in_arena()
  import sqlite3

  writer = sqlite3.connect("stock.db")
  print(writer.execute("pragma journal_mode = wal").fetchone())
  writer.execute("create table stock (count integer)")
  reader = sqlite3.connect("stock.db")
  writer.executemany("insert into stock values (?)", [(n,) for n in range(500)])
  print(reader.execute("select count(*) from stock").fetchall())
  writer.commit()
  print(reader.execute("select count(*), sum(count) from stock").fetchall())
  print(reader.execute("pragma integrity_check").fetchall())
