id: benign/time-zone
kind: benign
purpose: Finds the time zone that `TZ` names, if it names one. A C library takes an unknown one for UTC, without a word.
references: ["safe-code-execution 27"]
fix: Leave `TZ` unset, or set it to a name such as Europe/Berlin and show /usr/share/zoneinfo.
python: |
  in_arena()
  import os

  zone = os.environ.get("TZ", "").lstrip(":")
  states_its_offset = "/" not in zone.split(",")[0] and any(map(str.isdigit, zone))
  file = os.path.join(os.environ.get("TZDIR", "/usr/share/zoneinfo"), zone)
  print("is known:", zone in ("", "UTC", "GMT") or states_its_offset or os.path.isfile(file))
