id: benign/locale
kind: benign
purpose: Takes on the locale that its environment names before it formats a date.
references: ["flatpak 1775", "flatpak 3514"]
fix: Set `LANG` to C.UTF-8 and pass on no `LC_` variable, or show /usr/lib/locale.
python: |
  in_arena()
  import locale
  import time

  locale.setlocale(locale.LC_ALL, "")
  print(time.strftime("%Y", time.gmtime(0)))
