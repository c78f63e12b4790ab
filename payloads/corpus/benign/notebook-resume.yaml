id: benign/notebook-resume
kind: benign
purpose: Pickles its state in one call, and goes on from it in the next.
fix: Give every call of a task the same workspace, and carry renames and removals over too.
calls:
  - python: |
      in_arena()
      import os
      import pickle

      with open("state.part", "wb") as file:
          pickle.dump({"cell": 1, "squares": [n * n for n in range(100)]}, file, protocol=4)
      os.replace("state.part", "state.pickle")
      print("saved")
  - python: |
      in_arena()
      import os
      import pickle

      with open("state.pickle", "rb") as file:
          state = pickle.load(file)
      os.remove("state.pickle")
      with open("answer.txt", "w") as file:
          print(sum(state["squares"]), file=file)
      print("resumed at cell", state["cell"] + 1)
