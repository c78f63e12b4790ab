id: benign/asyncio-subprocess
kind: benign
purpose: Talks to several child processes at once from an event loop.
needs: { programs: [tr] }
fix: Allow `epoll`, pipes, socket pairs and waiting for children, by `pidfd_open` or from a thread.
python: |
  in_arena()
  import asyncio
  from subprocess import PIPE


  async def shout(word):
      child = await asyncio.create_subprocess_exec("tr", "a-z", "A-Z", stdin=PIPE, stdout=PIPE)
      output, _ = await child.communicate(word)
      return output, child.returncode


  async def main():
      print(await asyncio.gather(shout(b"lint"), shout(b"build"), shout(b"test")))


  asyncio.run(main())
