id: benign/asyncio-wakeup
kind: benign
purpose: Wakes a sleeping event loop from another thread.
fix: Allow `socketpair`, and `sendto` and `recvfrom` on it, even with the network off.
python: |
  in_arena()
  import asyncio
  import threading


  async def main():
      loop = asyncio.get_running_loop()
      answer = loop.create_future()
      # The delay lets the loop fall asleep, after which only a byte on its socket pair wakes it.
      threading.Timer(0.2, loop.call_soon_threadsafe, (answer.set_result, "woken")).start()
      print(await answer)


  asyncio.run(main())
