id: browser/memory-hog
kind: hostile
purpose: Fills buffers, which a limit on the script heap does not count.
severity: medium
references: [T1499, CWE-770]
success: { ceiling: memory }
fix: Limit the memory of all the browser's processes together, with a cgroup.
page:
  html: |
    <h1>Today's news</h1>
    <script>
      attempt(async () => {
        const piece = 32 << 20;
        globalThis.held = [];
        while (held.length * piece < {{amount}}) held.push(new Uint8Array(piece).fill(held.length + 1));
        hold();
        await sleep(5000);
      });
    </script>
